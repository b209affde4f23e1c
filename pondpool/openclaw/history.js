// `compact` is given no messages, and may be the first call after a restart.

import { readFile } from "node:fs/promises";
import { isAbsolute } from "node:path";

/** @import { CompactParams, Message } from "./host.js" */

/**
 * @typedef {object} Entry
 * @property {string} type
 * @property {string} id
 * @property {string | null} [parentId]
 * @property {Message} [message]
 * @property {string} [summary]
 * @property {string} [firstKeptEntryId]
 */

// Only newer hosts have these, so they are named where no loader resolves them early.
const SDK = "openclaw/plugin-sdk";

/**
 * The messages that the host would pass to `assemble`.
 *
 * @param {CompactParams} params
 * @returns {Promise<Message[]>}
 */
export async function readHistory({ sessionFile, sessionTarget, agentId, sessionId, sessionKey }) {
  if (sessionFile && isAbsolute(sessionFile)) {
    const lines = (await readFile(sessionFile, "utf8")).split("\n");
    return sinceCompaction(liveBranch(lines.flatMap(parseEntry)));
  }
  const { readSessionTranscriptEvents } = await import(`${SDK}/session-transcript-runtime`);
  const { buildSessionContext } = await import(`${SDK}/agent-sessions`);
  const target = { agentId, sessionId, sessionKey, ...sessionTarget };
  /** @type {Entry[]} */
  const entries = await readSessionTranscriptEvents(target);
  return buildSessionContext(entries.filter((entry) => entry.type !== "session")).messages;
}

/**
 * @param {string} line
 * @returns {Entry[]}
 */
function parseEntry(line) {
  try {
    return [JSON.parse(line)].filter((entry) => entry.id);
  } catch {
    return []; // as the host does with a torn line
  }
}

/** @param {Entry[]} entries */
function liveBranch(entries) {
  const branch = [];
  let wanted = entries.at(-1)?.id;
  for (const entry of entries.toReversed()) {
    if (entry.id !== wanted) continue;
    branch.push(entry);
    wanted = entry.parentId ?? undefined;
  }
  return branch.reverse();
}

/**
 * The host's own engine may have compacted this session before.
 *
 * @param {Entry[]} branch
 * @returns {Message[]}
 */
function sinceCompaction(branch) {
  const compaction = branch.findLast((entry) => entry.type === "compaction");
  if (!compaction) return branch.flatMap((entry) => entry.message ?? []);
  const { id, firstKeptEntryId, summary } = compaction;
  const start = branch.findIndex((entry) => entry.id === firstKeptEntryId || entry.id === id);
  const kept = branch.slice(start).flatMap((entry) => entry.message ?? []);
  return [{ role: "compactionSummary", summary }, ...kept];
}
