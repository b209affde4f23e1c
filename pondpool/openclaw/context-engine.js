import { dirname, isAbsolute, join } from "node:path";

import { readHistory } from "./history.js";

/** @import { AssembleParams, CompactParams, EngineSession, Logger, Message } from "./host.js" */
/** @import { Link } from "./link.js" */

/**
 * @typedef {object} Compacted
 * @property {Message | null} summary
 * @property {number} cut
 * @property {number | null} prompt
 * @property {number} tokens_before
 * @property {number} estimated_tokens
 * @property {string | null} problem
 * @property {string | null} file
 */

const TURN_PATIENCE_MS = 5000;
const UNKNOWN_BUDGET = 128_000;

/** The host makes one for each turn. No method throws: newer hosts would set the engine aside. */
export class ContextEngine {
  info = {
    id: "pondpool",
    name: "pondpool",
    ownsCompaction: true,
    transcriptSemantics: {
      currentTurnFence: "before-current-turn-entry-v1",
      turnAdvancementIdempotency: "atomic-idempotent-v1",
    },
  };

  #link;
  #logger;
  #folder;
  /** The least of this turn: on newer hosts, only the first leaves out the system prompt. */
  #budget = Infinity;
  /** @type {Map<string | undefined, { replaced: Message[], shown: number }>} By summary. */
  #behind = new Map();

  /**
   * @param {Link} link
   * @param {Logger} logger
   * @param {string} [agentDir]
   */
  constructor(link, logger, agentDir) {
    this.#link = link;
    this.#logger = logger;
    this.#folder = agentDir && join(dirname(agentDir), "sessions");
  }

  /** @param {EngineSession} session */
  bootstrap = async ({ sessionFile }) => {
    if (sessionFile && isAbsolute(sessionFile)) this.#folder = dirname(sessionFile);
    this.#budget = Infinity;
    return { bootstrapped: true };
  };

  // Every `assemble` brings the whole history, so there is nothing to take in or to commit.
  ingest = async () => ({ ingested: false });
  commitTurn = async () => ({ status: "committed" });

  /** @param {AssembleParams} params */
  assemble = async (params) => {
    try {
      const history = this.#expand(params.messages);
      // The host appends a pending prompt itself, but it needs its room.
      const pending = params.prompt ? [{ role: "user", content: params.prompt }] : [];
      const result = await this.#ask(params, [...history, ...pending], {}, TURN_PATIENCE_MS);
      if (result.problem) this.#logger.warn(`compaction ${result.problem}`);
      return { messages: this.#apply(result, history), estimatedTokens: result.estimated_tokens };
    } catch (error) {
      this.#logger.warn(`compaction skipped, messages unchanged: ${error}`);
      return { messages: params.messages, estimatedTokens: roughTokens(params.messages) };
    }
  };

  /**
   * pondpool saves the new cut, and the next `assemble` goes on from it.
   *
   * @param {CompactParams} params
   */
  compact = async (params) => {
    try {
      await this.bootstrap(params);
      const overflowed = Boolean(params.force) && params.compactionTarget === "budget";
      const history = await readHistory(params);
      const result = await this.#ask(params, history, { force: true, overflowed });
      const { tokens_before: tokensBefore, estimated_tokens: tokensAfter } = result;
      if (tokensAfter >= tokensBefore) {
        const reason = result.problem ?? "already compacted: a summary would save nothing";
        return { ok: true, compacted: false, reason };
      }
      if (!result.file) return { ok: false, compacted: false, reason: "the cut cannot be saved" };
      const details = { summaryFile: result.file, summarizedMessages: result.cut };
      const summary = result.summary?.summary;
      return { ok: true, compacted: true, result: { summary, tokensBefore, tokensAfter, details } };
    } catch (error) {
      return { ok: false, compacted: false, reason: String(error) };
    }
  };

  /**
   * @param {EngineSession} session
   * @param {Message[]} messages
   * @param {object} options
   * @param {number} [timeoutMs]
   * @returns {Promise<Compacted>}
   */
  async #ask({ sessionId, sessionKey, tokenBudget }, messages, options, timeoutMs) {
    this.#budget = Math.min(this.#budget, Math.ceil(tokenBudget || UNKNOWN_BUDGET));
    const args = {
      messages: JSON.stringify(messages.map(withoutBulk)),
      budget: this.#budget,
      session_id: sessionId,
      folder: this.#folder,
      save: !/:incognito-/.test(sessionKey ?? ""),
      ...options,
    };
    const ctx = { sessionId, sessionKey };
    return JSON.parse(await this.#link.call("pondpool_compact", args, { ctx, timeoutMs }));
  }

  /**
   * @param {Compacted} result
   * @param {Message[]} history
   */
  #apply({ summary, cut, prompt }, history) {
    if (!summary) return history;
    const head = prompt === null ? [summary] : [summary, ...history.slice(prompt, prompt + 1)];
    this.#behind.set(summary.summary, { replaced: history.slice(0, cut), shown: head.length });
    return [...head, ...history.slice(cut)];
  }

  /**
   * Within a turn, the host hands back what it was given. A summary of that would lose detail.
   *
   * @param {Message[]} messages
   */
  #expand(messages) {
    const behind = this.#behind.get(messages[0]?.summary);
    return behind ? [...behind.replaced, ...messages.slice(behind.shown)] : messages;
  }
}

/**
 * Images, signatures and `details` can be most of a message's bytes, and pondpool reads none.
 *
 * @param {Message} message
 */
function withoutBulk({ details, usage, content, ...rest }) {
  if (!Array.isArray(content)) return { ...rest, content };
  return { ...rest, content: content.map(({ data, thinkingSignature, ...block }) => block) };
}

/** @param {Message[]} messages */
function roughTokens(messages) {
  try {
    return Math.ceil(JSON.stringify(messages.map(withoutBulk)).length / 4);
  } catch {
    return 0;
  }
}
