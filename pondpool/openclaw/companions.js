// The two opt-in companions. Their logic is in pondpool; these files only forward.

import { ContextEngine } from "./context-engine.js";
import { ATOM_TOOLS } from "./definitions.js";
import { registerTool } from "./register-tool.js";

/** @import { Api } from "./host.js" */
/** @import { Link } from "./link.js" */

/**
 * @param {Api} api
 * @param {Link} link
 */
export function registerCompanions(api, link) {
  // The host builds an engine only once `plugins.slots.contextEngine` names it.
  api.registerContextEngine("pondpool", (ctx) => {
    return new ContextEngine(link, api.logger, ctx?.agentDir);
  });
  if (api.pluginConfig?.atoms?.enabled) registerAtoms(api, link);
}

/**
 * @param {Api} api
 * @param {Link} link
 */
function registerAtoms(api, link) {
  for (const definition of ATOM_TOOLS) registerTool(api, link, definition);
  api.on("agent_end", async (event, ctx) => {
    if (!ctx.sessionId || ctx.trigger === "heartbeat") return;
    const given = event.inspector?.score;
    const score = typeof given === "number" ? Math.min(Math.max(given, 0), 1) : undefined;
    const args = { session_id: ctx.sessionId, succeeded: event.success, score };
    await link.call("pondpool_run_ended", args, { ctx }).catch((error) => {
      // Incognito and excluded sessions are never archived.
      if (!error.message.startsWith("not_found:")) api.logger.warn(`no atoms: ${error.message}`);
    });
  });
}
