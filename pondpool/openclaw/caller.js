/** @import { Api, HostConfig, ToolContext } from "./host.js" */

// Hosts cut a tool's result at as few as 16,000 characters, and a page would lose its paging line.
const ANSWER_BYTES = 15_000;

/**
 * Who is calling, and the host's settings at this moment. What is unset stays unset, so that
 * pondpool's defaults apply on every host.
 *
 * @param {Api} api
 * @param {ToolContext} ctx
 */
export function describeCaller(api, ctx) {
  const config =
    ctx.getRuntimeConfig?.() ?? api.runtime?.config?.current?.() ?? ctx.config ?? api.config;
  const agentToAgent = config?.tools?.agentToAgent;
  return {
    session_key: ctx.sessionKey,
    session_id: ctx.sessionId,
    agent_id: ctx.agentId,
    sender_id: ctx.requesterSenderId,
    channel: ctx.messageChannel,
    sandboxed: ctx.sandboxed ?? isSandboxed(config, ctx),
    sandbox_visibility: config?.agents?.defaults?.sandbox?.sessionToolsVisibility,
    visibility: config?.tools?.sessions?.visibility,
    agent_to_agent: { enabled: agentToAgent?.enabled, allow: agentToAgent?.allow },
    sources: api.pluginConfig?.sources,
    group_sessions: api.pluginConfig?.groupSessions,
    shared_direct_chats: api.pluginConfig?.sharedDirectChats,
    answer_bytes: ANSWER_BYTES,
  };
}

/**
 * Hooks and context engines are not told, and neither are tools that older hosts run over HTTP.
 *
 * @param {HostConfig | undefined} config
 * @param {ToolContext} ctx
 */
function isSandboxed(config, { agentId, sessionKey = "" }) {
  const id = (agentId ?? sessionKey.split(":")[1] ?? "").toLowerCase();
  const agents = config?.agents;
  const own = agents?.entries?.[id] ?? agents?.list?.find((agent) => agent.id.toLowerCase() === id);
  const mode = own?.sandbox?.mode ?? agents?.defaults?.sandbox?.mode ?? "off";
  return mode === "non-main" ? sessionKey !== `agent:${id}:main` : mode !== "off";
}
