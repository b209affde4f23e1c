import { spawn } from "node:child_process";
import { Socket } from "node:net";

import { VERSION } from "./definitions.js";
import { readLines } from "./lines.js";

/**
 * @typedef {{ command: string, variables: Record<string, string> }} Launch
 * @typedef {{ resolve(result: any): void, reject(error: unknown): void }} Waiter
 */

const STDERR_LINES = 5;

/** The process ended before it answered. */
export class Lost extends Error {}

export class Overdue extends Error {}

/** One pondpool process from spawn to exit, and JSON-RPC over its pipes. */
export class Connection {
  #child;
  #nextId = 1;
  /** @type {Map<number, Waiter>} */
  #waiters = new Map();
  /** @type {string[]} */
  #stderr = [];
  /** @type {Lost | undefined} */
  #lost;

  /**
   * @param {Launch} launch
   * @param {import("./host.js").Logger} logger
   */
  constructor({ command, variables }, logger) {
    const child = spawn(command, ["mcp", "--gateway"], { env: { ...process.env, ...variables } });
    this.#child = child;
    /** @type {Promise<Lost>} Settles, never with an error, once the process is gone. */
    this.ended = new Promise((resolve) => {
      /** @param {string} cause */
      const end = (cause) => resolve(this.#lose(cause));
      child.on("error", (error) => child.pid === undefined && end(explain(command, error)));
      child.on("exit", (code, signal) => {
        const exited = () =>
          end([`pondpool exited (${signal ?? code})`, ...this.#stderr].join("\n"));
        // Its last words may still be in a pipe, but a process that it left may hold that open.
        child.on("close", exited);
        setTimeout(exited, 250).unref();
      });
    });
    if (child.pid === undefined) return;

    child.stdin.on("error", () => {}); // a broken pipe is reported as the exit that broke it
    readLines(child.stdout, (line) => this.#receive(line));
    readLines(child.stderr, (line) => {
      this.#stderr = [...this.#stderr, line.slice(0, 500)].slice(-STDERR_LINES);
      logger.info(`pondpool: ${line}`);
    });
    // A one-shot host must be free to exit. pondpool then ends, as its stdin closes.
    child.unref();
    for (const pipe of child.stdio) if (pipe instanceof Socket) pipe.unref();
  }

  /** @param {number} timeoutMs */
  async initialize(timeoutMs) {
    const clientInfo = { name: "pondpool-openclaw", version: VERSION };
    const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo };
    await this.request("initialize", hello, timeoutMs);
    this.#send({ method: "notifications/initialized" });
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {number} timeoutMs
   * @param {AbortSignal} [signal]
   * @returns {Promise<any>}
   */
  async request(method, params, timeoutMs, signal) {
    if (this.#lost) throw this.#lost;
    signal?.throwIfAborted();
    const id = this.#nextId++;
    const answer = new Promise((resolve, reject) => this.#waiters.set(id, { resolve, reject }));
    try {
      this.#send({ id, method, params });
      return await within(answer, timeoutMs, signal);
    } finally {
      if (this.#waiters.delete(id)) {
        this.#send({ method: "notifications/cancelled", params: { requestId: id } });
      }
    }
  }

  /**
   * Close stdin, then TERM, then KILL.
   *
   * @param {number} graceMs How long each step may take.
   */
  async close(graceMs) {
    this.#child.stdin?.end();
    for (const signal of /** @type {const} */ (["SIGTERM", "SIGKILL", undefined])) {
      try {
        await within(this.ended, graceMs);
        return;
      } catch {
        if (signal) this.#child.kill(signal);
      }
    }
  }

  kill() {
    this.#child.kill("SIGKILL");
  }

  /** @param {object} message */
  #send(message) {
    this.#child.stdin?.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  /** @param {string} line */
  #receive(line) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      return; // a banner, as from a wrapper script
    }
    const waiter = this.#waiters.get(message?.id);
    if (!waiter || message.method) return;
    this.#waiters.delete(message.id);
    if (message.error) waiter.reject(new Error(`internal: ${message.error.message}`));
    else waiter.resolve(message.result);
  }

  /** @param {string} cause */
  #lose(cause) {
    this.#lost ??= new Lost(`unavailable: ${cause}`);
    for (const waiter of this.#waiters.values()) waiter.reject(this.#lost);
    this.#waiters.clear();
    for (const pipe of this.#child.stdio ?? []) pipe?.destroy();
    return this.#lost;
  }
}

/**
 * Wait for a promise until a deadline or an abort. The timer keeps the host alive meanwhile.
 *
 * @template T
 * @param {Promise<T>} promise
 * @param {number} timeoutMs
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export function within(promise, timeoutMs, signal) {
  return new Promise((resolve, reject) => {
    /** @param {unknown} error */
    const fail = (error) => (release(), reject(error));
    const abort = () => fail(signal?.reason);
    const expire = () => fail(new Overdue("timeout: pondpool did not answer in time; try again"));
    const timer = setTimeout(expire, timeoutMs);
    const release = () => (clearTimeout(timer), signal?.removeEventListener("abort", abort));
    promise.then((value) => (release(), resolve(value)), fail);
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort);
  });
}

/**
 * @param {string} command
 * @param {NodeJS.ErrnoException} error
 */
export function explain(command, error) {
  const cause = error.code === "ENOENT" ? "it was not found" : error.message;
  return (
    `cannot start ${command}: ${cause}. Install the pondpool package, then run ` +
    "`pondpool install openclaw`, which sets plugins.entries.pondpool.config.command to its path"
  );
}
