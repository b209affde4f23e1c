import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";

import { FAKE, PLUGIN, isAlive, load, openJournal, until } from "./support.js";

async function started(t, settings = {}, config = {}) {
  const { file, seen } = openJournal();
  const pluginConfig = { command: FAKE, journal: file, ...settings };
  const host = await load(pluginConfig, config);
  t.after(() => host.service.stop());
  const caller = () => seen("tools/call").at(-1).params._meta["pondpool/caller"];
  return { host, seen, pluginConfig, caller };
}

test("it registers the manifest's tools, and by default no more than four and no hook", async () => {
  const manifest = JSON.parse(fs.readFileSync(new URL("openclaw.plugin.json", PLUGIN), "utf8"));
  const whole = await load({ atoms: { enabled: true } });
  assert.deepEqual(Object.keys(whole.factories), manifest.contracts.tools);
  const plain = await load(undefined);
  assert.deepEqual(Object.keys(plain.factories), manifest.contracts.tools.slice(0, 4));
  assert.deepEqual(plain.hooks, []);
  assert.equal(globalThis[Symbol.for("pondpool.supervisor")], undefined, "register started it");
});

test("a subagent gets no tool", async () => {
  const { factories } = await load({ atoms: { enabled: true } });
  for (const factory of Object.values(factories)) {
    assert.equal(factory({ sessionKey: "agent:main:subagent:1" }), null);
  }
});

test("registrations share one process, which no call revives after a stop", async (t) => {
  const { host, seen, pluginConfig } = await started(t);
  const again = await load(pluginConfig);
  host.service.start();
  await Promise.all([host.search({}), again.search({})]);
  await Promise.all([host.service.stop(), host.service.stop()]);
  assert.equal(isAlive(seen("spawn")[0].pid), false);
  assert.match((await host.search({})).details.error, /has been stopped/);
  assert.equal(seen("spawn").length, 1);
  host.service.start();
  assert.equal((await again.search({})).details.status, "ok");
});

test("a reload with new settings replaces the process, whichever service goes first", async (t) => {
  const { host, seen, pluginConfig } = await started(t);
  await host.search({});
  const reloaded = await load({ ...pluginConfig, sources: ["*"] });
  t.after(() => reloaded.service.stop());
  reloaded.service.start();
  await host.service.stop();
  await reloaded.search({});
  const [old, current, ...others] = seen("spawn");
  await until(() => !isAlive(old.pid));
  assert.deepEqual([current.env.PONDPOOL_SOURCES, others], ['["*"]', []]);
});

test("its settings become pondpool's variables", async (t) => {
  const pond = { binaryPath: "/opt/a b", syncIntervalMinutes: 7, headers: { "X-Key": "k" } };
  const { host, seen } = await started(t, { pond, metricsPort: 0, atoms: { topK: 3 } });
  await host.search({});
  const { env } = seen("spawn")[0];
  assert.equal(env.PONDPOOL_SOURCES, '["openclaw"]');
  assert.equal(env.PONDPOOL_POND_BINARY_PATH, "/opt/a b");
  assert.equal(env.PONDPOOL_POND_SYNC_INTERVAL_MINUTES, "7");
  assert.equal(env.PONDPOOL_POND_HEADERS, '{"X-Key":"k"}');
  assert.equal(env.PONDPOOL_METRICS_PORT, "0");
  assert.equal(env.PONDPOOL_ATOMS_TOP_K, "3");
});

test("each call carries the caller and the host's settings of that moment", async (t) => {
  const { host, caller } = await started(t, {
    groupSessions: "inherit",
    sharedDirectChats: "inherit",
  });
  let config = {};
  const ctx = {
    sessionKey: "agent:a:main",
    sessionId: "s1",
    requesterSenderId: "501",
    messageChannel: "telegram",
    getRuntimeConfig: () => config,
  };
  const known = {
    session_key: "agent:a:main",
    session_id: "s1",
    sender_id: "501",
    channel: "telegram",
    group_sessions: "inherit",
    shared_direct_chats: "inherit",
    answer_bytes: 15_000,
  };
  await host.search({}, ctx);
  assert.deepEqual(caller(), { ...known, sandboxed: false, agent_to_agent: {} });

  const agentToAgent = { enabled: true, allow: ["a*"] };
  config = { tools: { sessions: { visibility: "all" }, agentToAgent } };
  await host.search({}, { ...ctx, sandboxed: true });
  assert.deepEqual(caller(), {
    ...known,
    sandboxed: true,
    visibility: "all",
    agent_to_agent: agentToAgent,
  });
});

test("where the host does not say whether a session is sandboxed, its config does", async (t) => {
  const agents = {
    defaults: { sandbox: { mode: "non-main" } },
    list: [{ id: "Old", sandbox: { mode: "all" } }],
    entries: { free: { sandbox: { mode: "off" } } },
  };
  const { host, caller } = await started(t, {}, { agents });
  const expected = { "a:main": false, "a:cron:1": true, "old:main": true, "free:cron:1": false };
  for (const [key, sandboxed] of Object.entries(expected)) {
    await host.search({}, { sessionKey: `agent:${key}` });
    assert.equal(caller().sandboxed, sandboxed, key);
  }
});

test("answers and errors pass through the host's redactor, and an abort is thrown", async (t) => {
  const { host } = await started(t);
  assert.deepEqual(await host.search({ text: "open sesame" }), {
    content: [{ type: "text", text: "open ***" }],
    details: { status: "ok" },
  });
  assert.deepEqual(await host.search({ text: "forbidden: sesame", isError: true }), {
    content: [{ type: "text", text: "forbidden: ***" }],
    details: { status: "forbidden", error: "forbidden: ***" },
  });
  await assert.rejects(host.search({}, undefined, AbortSignal.abort()), { name: "AbortError" });
});

test("a one-shot host gets its answer, and exits without stopping the service", async () => {
  const { file } = openJournal();
  const script = `
    import { load } from ${JSON.stringify(new URL("support.js", import.meta.url))};
    const host = await load(${JSON.stringify({ command: FAKE, journal: file })});
    console.log((await host.search({ text: "once", delay: 100 })).content[0].text);`;
  const run = promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], {
    timeout: 60_000,
  });
  assert.equal((await run).stdout, "once\n");
});
