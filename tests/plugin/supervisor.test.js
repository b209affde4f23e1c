import assert from "node:assert/strict";
import { test } from "node:test";

import { Supervisor } from "../../pondpool/openclaw/supervisor.js";
import { FAKE, isAlive, openJournal, until } from "./support.js";

function supervise(t, { fault = "", command = FAKE, ...timing } = {}) {
  const { file, seen } = openJournal();
  const warnings = [];
  const supervisor = new Supervisor(
    { command, variables: { PONDPOOL_JOURNAL: file, PONDPOOL_FAULT: fault } },
    { info() {}, warn: (line) => warnings.push(line) },
    { firstRetry: 10, ...timing },
  );
  t.after(() => supervisor.stop());
  const call = async (args, { timeoutMs = 60_000, signal } = {}) =>
    (await supervisor.call({ name: "echo", arguments: args }, timeoutMs, signal)).content[0].text;
  return { supervisor, call, seen, warnings };
}

test("the first calls start one process, and each gets its own answer", async (t) => {
  const { call, seen } = supervise(t);
  const long = "池🐸\u2028".repeat(300_000);
  const answers = await Promise.all([call({ text: "slow", delay: 100 }), call({ text: long })]);
  assert.ok(answers[0] === "slow" && answers[1] === long);
  assert.deepEqual(
    seen("spawn").map(({ argv }) => argv),
    [["mcp", "--gateway"]],
  );
});

test("a killed process is replaced, and the call that it held is sent again", async (t) => {
  const { call, seen } = supervise(t);
  await call({});
  const held = call({ text: "kept", delay: 1500 });
  await until(() => seen("tools/call").length === 2);
  process.kill(seen("spawn")[0].pid, "SIGKILL");
  assert.equal(await held, "kept");
  assert.equal(seen("spawn").length, 2);
});

test("a call that kills its process twice fails, and the next is answered", async (t) => {
  const { call, seen } = supervise(t);
  await assert.rejects(call({ exit: true }), /unavailable: pondpool exited \(3\)/);
  assert.equal(seen("tools/call").length, 2);
  assert.equal(await call({ text: "back" }), "back");
});

test("failed starts back off up to a limit, and calls are told the cause", async (t) => {
  const timing = { firstRetry: 200, lastRetry: 800, worthWaiting: 0 };
  const { call, warnings } = supervise(t, { fault: "crash", ...timing });
  await assert.rejects(call({}), /unavailable: pondpool exited \(1\)\n.*not valid TOML/);
  await until(() => warnings.length >= 4);
  const delays = warnings.map((line) => Number(/in ([\d.]+) s/.exec(line)[1]));
  assert.ok(
    delays[0] <= 0.2 && delays[1] >= 0.3 && delays[2] >= 0.6 && delays[3] <= 0.8,
    `${delays}`,
  );
  await assert.rejects(call({}), /not valid TOML/);
});

for (const command of ["/no/such/pondpool", "/dev/null", "/dev/null/pondpool", "a\0b"]) {
  test(`the error for the command ${JSON.stringify(command)} names the fix`, async (t) => {
    const { call, warnings } = supervise(t, { command });
    await assert.rejects(call({}), /unavailable: cannot start .*`pondpool install openclaw`/s);
    await until(() => warnings.length >= 2);
  });
}

test("a process that never finishes its handshake is killed", async (t) => {
  const { call, warnings } = supervise(t, { fault: "mute", handshake: 300 });
  await assert.rejects(call({}), /unavailable: pondpool did not finish starting/);
  assert.match(warnings[0], /SIGKILL/);
});

test("an abort reaches pondpool, and leaves other calls alone", async (t) => {
  const { call, seen } = supervise(t);
  const controller = new AbortController();
  const aborted = call({ delay: "for ever" }, { signal: controller.signal });
  const other = call({ text: "other", delay: 200 });
  await until(() => seen("tools/call").length === 2);
  controller.abort();
  await assert.rejects(aborted, { name: "AbortError" });
  assert.equal(await other, "other");
  await until(() => seen("notifications/cancelled").length);
  assert.equal(seen("notifications/cancelled")[0].params.requestId, seen("tools/call")[0].id);
});

test("after a timeout, a process that answers a ping is kept", async (t) => {
  const { call, seen } = supervise(t);
  await call({});
  await assert.rejects(call({ delay: "for ever" }, { timeoutMs: 50 }), /timeout: /);
  await until(() => seen("ping").length);
  await call({});
  assert.equal(seen("spawn").length, 1);
});

test("after a timeout, a frozen process is replaced", async (t) => {
  const { call, seen } = supervise(t, { ping: 50 });
  await call({});
  process.kill(seen("spawn")[0].pid, "SIGSTOP");
  await assert.rejects(call({}, { timeoutMs: 50 }), /timeout: /);
  assert.equal(await call({ text: "back" }), "back");
  assert.equal(seen("spawn").length, 2);
});

test("stop ends even a process that ignores its stdin and TERM", async (t) => {
  const { supervisor, call, seen } = supervise(t, { fault: "stubborn", grace: 700 });
  await call({});
  const held = assert.rejects(call({ delay: "for ever" }), /has been stopped/);
  await Promise.all([supervisor.stop(), supervisor.stop(), held]);
  assert.equal(isAlive(seen("spawn")[0].pid), false);
  assert.equal(seen("SIGTERM").length, 1);
});

test("stop is final before a start, during a handshake and during a backoff", async (t) => {
  const unstarted = supervise(t);
  await unstarted.supervisor.stop();
  await assert.rejects(unstarted.call({}), /has been stopped/);
  assert.equal(unstarted.seen("spawn").length, 0);

  const starting = supervise(t, { fault: "mute" });
  const early = assert.rejects(starting.call({}), /unavailable: /);
  await until(() => starting.seen("initialize").length);
  await Promise.all([starting.supervisor.stop(), early]);
  assert.equal(isAlive(starting.seen("spawn")[0].pid), false);
  assert.deepEqual(starting.warnings, []);

  const waiting = supervise(t, { fault: "crash", firstRetry: 30_000, worthWaiting: 60_000 });
  await assert.rejects(waiting.call({}), /exited/);
  const queued = assert.rejects(waiting.call({}), /has been stopped/);
  await Promise.all([waiting.supervisor.stop(), queued]);
  assert.equal(waiting.seen("spawn").length, 1);
});
