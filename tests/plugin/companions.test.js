import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { PLUGIN, openJournal } from "./support.js";

const { registerCompanions } = await import(new URL("companions.js", PLUGIN));

const SESSION = { sessionId: "s1", sessionKey: "agent:main:main", tokenBudget: 9000 };
const SUMMARY = { role: "compactionSummary", summary: "in short" };
const CUT = { summary: SUMMARY, cut: 3, prompt: null, tokens_before: 9, estimated_tokens: 5 };
const said = (content) => ({ role: "user", content });
const HISTORY = ["a", "b", "c", "d"].map(said);

/** The companions, with a pondpool whose every answer is `answer`, or who fails with it. */
function register(answer) {
  const host = { asked: [], warnings: [] };
  const call = async (_name, args) => {
    host.asked.push({ ...args, messages: args.messages && JSON.parse(args.messages) });
    if (answer instanceof Error) throw answer;
    return JSON.stringify(answer);
  };
  const api = {
    pluginConfig: { atoms: { enabled: true } },
    logger: { warn: (line) => host.warnings.push(line) },
    registerTool() {},
    registerContextEngine: (_id, make) => (host.engine = make({ agentDir: "/state/main/agent" })),
    on: (_name, hook) => (host.runEnded = hook),
  };
  registerCompanions(api, { call });
  return host;
}

function sessionFile(entries) {
  const { file } = openJournal();
  fs.writeFileSync(file, `${entries.map((entry) => JSON.stringify(entry)).join("\n")}\n{"torn`);
  return file;
}

test("the tail is the host's own objects, and pondpool is sent no bulk", async () => {
  const { engine, asked } = register(CUT);
  const picture = { ...said([{ type: "image", data: "AAAA" }]), details: { big: true } };
  const messages = [...HISTORY, picture];
  const assembled = await engine.assemble({ ...SESSION, messages, prompt: "next" });
  assert.deepEqual(assembled, { messages: [SUMMARY, HISTORY[3], picture], estimatedTokens: 5 });
  assert.equal(assembled.messages[2], picture);
  assert.deepEqual(asked[0].messages.slice(4), [said([{ type: "image" }]), said("next")]);
  assert.equal(asked[0].folder, "/state/main/sessions");
});

test("what the host hands back within a turn is compacted from the originals", async () => {
  const { engine, asked } = register({ ...CUT, prompt: 1 });
  const { messages } = await engine.assemble({ ...SESSION, messages: HISTORY });
  assert.deepEqual(messages, [SUMMARY, HISTORY[1], HISTORY[3]]);
  await engine.assemble({ ...SESSION, messages: structuredClone([...messages, said("e")]) });
  assert.deepEqual(asked[1].messages, [...HISTORY, said("e")]);
});

test("a budget does not grow within a turn", async () => {
  const { engine, asked } = register(CUT);
  const assemble = (tokenBudget) => engine.assemble({ ...SESSION, messages: HISTORY, tokenBudget });
  await assemble(4000);
  await assemble(32_000);
  await engine.bootstrap(SESSION);
  await assemble(5000);
  const budgets = asked.map(({ budget }) => budget);
  assert.deepEqual(budgets, [4000, 4000, 5000]);
});

test("when pondpool is down, a turn goes on and nothing throws", async () => {
  const { engine, runEnded, warnings } = register(new Error("unavailable: it exited"));
  assert.equal((await engine.assemble({ ...SESSION, messages: HISTORY })).messages, HISTORY);
  const compacted = await engine.compact({ ...SESSION, sessionFile: sessionFile([]) });
  assert.deepEqual([compacted.ok, compacted.compacted], [false, false]);
  await runEnded({ success: true }, SESSION);
  assert.equal(warnings.filter((line) => line.includes("it exited")).length, 2);
});

test("an incognito session is not saved", async () => {
  const { engine, asked } = register(CUT);
  const sessionKey = "agent:main:dashboard:incognito-1";
  await engine.assemble({ ...SESSION, sessionKey, messages: HISTORY });
  assert.equal(asked[0].save, false);
});

test("compact reads the live branch, from the host's last compaction on", async () => {
  const { engine, asked } = register({ ...CUT, file: "/s1.clawmind.md" });
  const entry = (id, parentId) => ({ type: "message", id, parentId, message: said(id) });
  const file = sessionFile([
    { type: "session", id: "s1" },
    ...[entry("a", null), entry("b", "a"), entry("abandoned", "b")],
    { type: "compaction", id: "c", parentId: "b", summary: "in short", firstKeptEntryId: "b" },
    entry("d", "c"),
  ]);
  const { compacted, result } = await engine.compact({ ...SESSION, sessionFile: file });
  assert.deepEqual(asked[0].messages, [SUMMARY, said("b"), said("d")]);
  assert.deepEqual([compacted, result.tokensBefore, result.tokensAfter], [true, 9, 5]);
});

test("compact claims success only if tokens fell and the cut was saved", async () => {
  for (const answer of [{ ...CUT, file: "/s1.clawmind.md", estimated_tokens: 9 }, CUT]) {
    const { engine } = register(answer);
    const result = await engine.compact({ ...SESSION, sessionFile: sessionFile([]) });
    assert.equal(result.compacted, false);
  }
});

test("a run's end passes on the outcome, and an inspector's score where there is one", async () => {
  const { runEnded, asked } = register("ok");
  await runEnded({ success: false }, SESSION);
  await runEnded({ success: true, inspector: { score: 0.85 } }, SESSION);
  await runEnded({ success: true }, { ...SESSION, trigger: "heartbeat" });
  const passed = asked.map(({ succeeded, score }) => [succeeded, score]);
  assert.deepEqual(passed, [
    [false, undefined],
    [true, 0.85],
  ]);
});
