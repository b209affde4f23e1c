#!/usr/bin/env node
// Stands in for `pondpool mcp --gateway`, with the faults that the real one does not have on demand.
// It writes what it sees to $PONDPOOL_JOURNAL, and $PONDPOOL_FAULT says how it goes wrong.

import fs from "node:fs";

import { readLines } from "../../pondpool/openclaw/lines.js";

const { PONDPOOL_JOURNAL: journal, PONDPOOL_FAULT: fault } = process.env;
const note = (event) => fs.appendFileSync(journal, `${JSON.stringify(event)}\n`);
const send = (message) =>
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

if (fault === "stubborn") {
  process.on("SIGTERM", () => note({ method: "SIGTERM" }));
  setInterval(() => {}, 1000);
}
note({ method: "spawn", pid: process.pid, argv: process.argv.slice(2), env: process.env });
if (fault === "crash") {
  console.error("Error: config.toml is not valid TOML");
  process.exit(1);
}
process.stdout.write(Buffer.from("a banner\nnull\n\xff\xfe\n", "latin1"));

readLines(process.stdin, (line) => {
  const { id, method, params } = JSON.parse(line);
  note({ id, method, params, pid: process.pid });
  if (id === undefined || fault === "mute") return;
  const { text = "", isError, delay = 0, exit } = params.arguments ?? {};
  if (exit) process.exit(3);
  const result = { content: [{ type: "text", text }], isError };
  if (delay !== "for ever") setTimeout(() => send({ id, result }), delay);
});
