import { redactToolPayloadText } from "openclaw/plugin-sdk/logging-core";

/** @import { Api, ToolDefinition, ToolResult } from "./host.js" */

const MAX_SQL_SECONDS = 600;
const PATIENCE_SECONDS = 120;

/**
 * Offer one of pondpool's tools to agents. pondpool alone decides what a call may see; it also
 * refuses a subagent, to which a host's cache may have shown the tool.
 *
 * @param {Api} api
 * @param {import("./link.js").Link} link
 * @param {ToolDefinition} definition
 */
export function registerTool(api, link, definition) {
  const { name } = definition;
  api.registerTool(
    (ctx) => {
      if (/(^|:)subagent:/i.test(ctx.sessionKey ?? "")) return null;
      return {
        ...definition,
        label: name,
        catalogMode: "direct-only", // or newer hosts hide it behind their own `tool_call`
        execute: (_id, args, signal) =>
          link
            .call(name, args, { ctx, signal, timeoutMs: timeoutMs(args) })
            .then(answer, (error) => {
              signal?.throwIfAborted();
              return failure(error.message);
            }),
      };
    },
    { name },
  );
}

/**
 * pondpool keeps its own deadlines. This one only ends the wait for a pondpool that hangs.
 *
 * @param {Record<string, unknown>} args
 */
function timeoutMs(args) {
  const asked = Math.min(Math.max(Number(args?.timeout_seconds) || 0, 0), MAX_SQL_SECONDS);
  return (asked + PATIENCE_SECONDS) * 1000;
}

/**
 * `details` goes into the transcript, so it does not repeat the text.
 *
 * @param {string} text
 * @returns {ToolResult}
 */
function answer(text) {
  return {
    content: [{ type: "text", text: redactToolPayloadText(text) }],
    details: { status: "ok" },
  };
}

/**
 * Returned, not thrown: over HTTP, the host hides what a tool throws.
 *
 * @param {string} message
 * @returns {ToolResult}
 */
function failure(message) {
  const text = redactToolPayloadText(message);
  const status = text.startsWith("forbidden:") ? "forbidden" : "error";
  return { content: [{ type: "text", text }], details: { status, error: text } };
}
