import { isDeepStrictEqual } from "node:util";

import { describeCaller } from "./caller.js";
import { Supervisor } from "./supervisor.js";

/** @import { Api, PluginConfig, ToolContext } from "./host.js" */

// Newer hosts load this module afresh for each registration, and all must share one process.
const SHARED = Symbol.for("pondpool.supervisor");
const shared = /** @type {{ [SHARED]?: Supervisor }} */ (globalThis);

/** One registration's way to the gateway's one pondpool. */
export class Link {
  #api;
  #stopped = false;
  #stopping = Promise.resolve();

  /** @param {Api} api */
  constructor(api) {
    this.#api = api;
  }

  /** Only a starting service may replace a running pondpool: it alone surely has the new settings. */
  start() {
    this.#stopped = false;
    if (shared[SHARED] && !this.#isOwn(shared[SHARED])) this.#retire(shared[SHARED]);
    this.#supervisor().start();
  }

  async stop() {
    if (!this.#stopped && shared[SHARED] && this.#isOwn(shared[SHARED]))
      this.#retire(shared[SHARED]);
    this.#stopped = true;
    await this.#stopping;
  }

  /**
   * Starts pondpool if need be, as `openclaw agent --local` starts no services.
   *
   * @param {string} name
   * @param {object} args
   * @param {{ ctx: ToolContext, signal?: AbortSignal, timeoutMs?: number }} options
   * @returns {Promise<string>} The answer. An error's message starts with its code and a colon.
   */
  async call(name, args, { ctx, signal, timeoutMs = 120_000 }) {
    if (this.#stopped && !shared[SHARED]) throw new Error("unavailable: pondpool has been stopped");
    const _meta = { "pondpool/caller": describeCaller(this.#api, ctx) };
    const result = await this.#supervisor().call(
      { name, arguments: args, _meta },
      timeoutMs,
      signal,
    );
    const text = result.content.map((block) => block.text ?? "").join("\n");
    if (result.isError) throw new Error(text);
    return text;
  }

  #supervisor() {
    return (shared[SHARED] ??= new Supervisor(launch(this.#api.pluginConfig), this.#api.logger));
  }

  /** @param {Supervisor} supervisor */
  #isOwn(supervisor) {
    return isDeepStrictEqual(supervisor.launch, launch(this.#api.pluginConfig));
  }

  /** @param {Supervisor} supervisor */
  #retire(supervisor) {
    delete shared[SHARED];
    this.#stopping = supervisor.stop();
  }
}

/**
 * @param {PluginConfig} [config]
 * @returns {import("./connection.js").Launch}
 */
function launch({ command = "pondpool", sources = ["openclaw"], ...settings } = {}) {
  return {
    command,
    variables: Object.fromEntries(variables("PONDPOOL", { sources, ...settings })),
  };
}

/**
 * `pond.binaryPath` becomes `PONDPOOL_POND_BINARY_PATH`. Unlike arguments, variables do not show
 * to other users, and `pond.headers` may hold a token.
 *
 * @param {string} prefix
 * @param {object} table
 * @returns {[string, string][]}
 */
function variables(prefix, table) {
  return Object.entries(table).flatMap(([key, value]) => {
    const name = `${prefix}_${key.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
    if (value === undefined || value === null) return [];
    const isSection = prefix === "PONDPOOL" && typeof value === "object" && !Array.isArray(value);
    if (isSection) return variables(name, value);
    return [[name, typeof value === "string" ? value : JSON.stringify(value)]];
  });
}
