import { Connection, Lost, Overdue, explain, within } from "./connection.js";

/** @typedef {{ content: { text?: string }[], isError?: boolean }} CallResult */

/** In milliseconds. */
const TIMING = {
  handshake: 60_000,
  ping: 10_000,
  grace: 3_000,
  firstRetry: 250,
  lastRetry: 30_000,
  /** A call waits for a restart that is due this soon, and otherwise fails at once. */
  worthWaiting: 2_000,
  /** A process that lasts this long, or answers a call, was no failed start. */
  healthy: 120_000,
};

/** Keeps one pondpool running from `start`, or the first call, until `stop`. */
export class Supervisor {
  #logger;
  #timing;
  /** @type {Connection | undefined} The process, whether or not it is ready. */
  #connection;
  /** @type {Promise<Connection> | undefined} Its handshake, or that of the next process. */
  #ready;
  /** @type {{ due: number, cause: Lost, cancel(): void } | undefined} */
  #retry;
  #failures = 0;
  /** @type {Promise<void> | undefined} */
  #stopping;

  /**
   * @param {import("./connection.js").Launch} launch
   * @param {import("./host.js").Logger} logger
   * @param {Partial<typeof TIMING>} [timing]
   */
  constructor(launch, logger, timing) {
    this.launch = launch;
    this.#logger = logger;
    this.#timing = { ...TIMING, ...timing };
  }

  start() {
    if (!this.#ready && !this.#stopping) this.#expect(this.#open());
  }

  stop() {
    this.#retry?.cancel();
    return (this.#stopping ??= this.#connection?.close(this.#timing.grace) ?? Promise.resolve());
  }

  /**
   * Every tool is safe to repeat, so a call that loses its process is sent once more.
   *
   * @param {object} params
   * @param {number} timeoutMs
   * @param {AbortSignal} [signal]
   * @returns {Promise<CallResult>}
   */
  async call(params, timeoutMs, signal) {
    const deadline = performance.now() + timeoutMs;
    for (let sent = 1; ; sent++) {
      const connection = await within(this.#whenReady(), deadline - performance.now(), signal);
      try {
        const left = deadline - performance.now();
        const result = await connection.request("tools/call", params, left, signal);
        this.#failures = 0;
        return result;
      } catch (error) {
        if (error instanceof Overdue) this.#killIfHung(connection);
        if (!(error instanceof Lost) || sent === 2) throw error;
        await connection.ended;
      }
    }
  }

  async #whenReady() {
    this.start();
    if (this.#stopping || !this.#ready) throw stopped();
    if (this.#retry && this.#retry.due - performance.now() > this.#timing.worthWaiting) {
      throw this.#retry.cause;
    }
    return this.#ready;
  }

  /** @param {Promise<Connection>} ready */
  #expect(ready) {
    this.#ready = ready;
    ready.catch(() => {}); // no call need be waiting, and the failure is logged
  }

  async #open() {
    const born = performance.now();
    const connection = await this.#spawn();
    connection.ended.then((cause) => {
      if (performance.now() - born > this.#timing.healthy) this.#failures = 0;
      this.#restartLater(cause);
    });
    try {
      await connection.initialize(this.#timing.handshake);
      return connection;
    } catch (error) {
      connection.kill();
      const cause = await within(connection.ended, this.#timing.grace);
      if (error instanceof Lost) throw cause;
      throw new Lost("unavailable: pondpool did not finish starting; run `pondpool doctor`");
    }
  }

  async #spawn() {
    try {
      return (this.#connection = new Connection(this.launch, this.#logger));
    } catch (error) {
      // Node reports some failures to spawn by an event, and throws others.
      const cause = new Lost(
        `unavailable: ${explain(this.launch.command, /** @type {Error} */ (error))}`,
      );
      queueMicrotask(() => this.#restartLater(cause));
      throw cause;
    }
  }

  /** @param {Lost} cause */
  #restartLater(cause) {
    if (this.#stopping) return;
    const { firstRetry, lastRetry } = this.#timing;
    const delay = Math.min(lastRetry, firstRetry * 2 ** this.#failures++) * (1 - Math.random() / 4);
    this.#logger.warn(`pondpool: restarting in ${(delay / 1000).toFixed(1)} s; ${cause.message}`);
    this.#expect(
      new Promise((resolve, reject) => {
        const timer = setTimeout(() => {
          this.#retry = undefined;
          resolve(this.#open());
        }, delay).unref();
        const cancel = () => (clearTimeout(timer), reject(stopped()));
        this.#retry = { due: performance.now() + delay, cause, cancel };
      }),
    );
  }

  /** @param {Connection} connection */
  #killIfHung(connection) {
    connection.request("ping", {}, this.#timing.ping).catch((error) => {
      if (error instanceof Overdue) connection.kill();
    });
  }
}

function stopped() {
  return new Lost("unavailable: pondpool has been stopped");
}
