// Call each tool with the official TypeScript client: over HTTP given a URL, else over stdio.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [calls, target, ...args] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${process.env.PONDPOOL_TOKEN}` };
const transport = target.startsWith("http://")
  ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
  : new StdioClientTransport({ command: target, args, env: process.env });

const client = new Client({ name: "test", version: "1" });
await client.connect(transport);
const answers = {};
for (const { name } of (await client.listTools()).tools) {
  const result = await client.callTool({ name, arguments: JSON.parse(calls)[name] });
  answers[name] = result.content[0].text;
}
await client.close();
console.log(JSON.stringify(answers));
