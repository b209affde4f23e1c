import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { register } from "node:module";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const FAKE = fileURLToPath(new URL("fake-pondpool.js", import.meta.url));
export const PLUGIN = new URL("../../pondpool/openclaw/", import.meta.url);

const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const sdk =
  asModule(`export const redactToolPayloadText = (text) => text.replaceAll("sesame", "***");
  export const delegateCompactionToRuntime = () => {};`);
register(
  asModule(`export const resolve = (name, context, next) =>
    next(name.startsWith("openclaw/") ? ${JSON.stringify(sdk)} : name, context);`),
);

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "pondpool-"));
process.once("exit", () => fs.rmSync(scratch, { recursive: true }));

/** What the fake pondpool has seen, by method. */
export function openJournal() {
  const file = path.join(scratch, randomUUID());
  fs.writeFileSync(file, "");
  const seen = (method) =>
    fs
      .readFileSync(file, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((event) => event.method === method);
  return { file, seen };
}

export async function until(test) {
  for (const deadline = Date.now() + 60_000; !test(); await sleep(10)) {
    if (Date.now() > deadline) throw new Error(`timed out: ${test}`);
  }
}

export function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Register the plugin as a host would. */
export async function load(pluginConfig, config = {}) {
  const { default: plugin } = await import(new URL("index.js", PLUGIN));
  const host = { factories: {}, hooks: [] };
  plugin.register({
    config,
    pluginConfig,
    logger: { info() {}, warn() {} },
    registerTool: (factory, { name }) => (host.factories[name] = factory),
    registerService: (service) => (host.service = service),
    registerContextEngine() {},
    on: (name) => host.hooks.push(name),
  });
  host.search = (args, ctx = { sessionKey: "agent:main:main" }, signal = undefined) =>
    host.factories.pond_search(ctx).execute("call1", args, signal);
  return host;
}
