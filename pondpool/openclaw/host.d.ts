// The part of OpenClaw's plugin interface that is used here, as both supported releases have it.

export interface Logger {
  info(message: string): void;
  warn(message: string): void;
}

interface Sandbox {
  mode?: string;
  sessionToolsVisibility?: string;
}

export interface HostConfig {
  tools?: {
    sessions?: { visibility?: string };
    agentToAgent?: { enabled?: boolean; allow?: string[] };
  };
  agents?: {
    defaults?: { sandbox?: Sandbox };
    list?: { id: string; sandbox?: Sandbox }[];
    entries?: Record<string, { sandbox?: Sandbox }>;
  };
}

export interface PluginConfig {
  command?: string;
  sources?: string[];
  groupSessions?: string;
  sharedDirectChats?: string;
  atoms?: { enabled?: boolean };
}

export interface ToolContext {
  sessionKey?: string;
  sessionId?: string;
  agentId?: string;
  requesterSenderId?: string;
  messageChannel?: string;
  sandboxed?: boolean;
  config?: HostConfig;
  getRuntimeConfig?(): HostConfig | undefined;
}

export interface ToolDefinition {
  name: string;
  description: string;
  parameters: object;
}

export interface ToolResult {
  content: { type: "text"; text: string }[];
  details: { status: string; error?: string };
}

export interface Tool extends ToolDefinition {
  label: string;
  catalogMode: "direct-only";
  execute(id: string, args: Record<string, unknown>, signal?: AbortSignal): Promise<ToolResult>;
}

export interface Message {
  role: string;
  content?: string | Record<string, unknown>[];
  summary?: string;
  details?: unknown;
  usage?: unknown;
}

export interface EngineSession {
  sessionId: string;
  sessionKey?: string;
  /** A path on older hosts; on newer ones, the session key. */
  sessionFile?: string;
  tokenBudget?: number;
}

export interface AssembleParams extends EngineSession {
  messages: Message[];
  prompt?: string;
}

export interface CompactParams extends EngineSession {
  agentId?: string;
  sessionTarget?: object;
  force?: boolean;
  compactionTarget?: "budget" | "threshold";
}

export interface AgentEnd {
  success?: boolean;
  inspector?: { score?: unknown };
}

export interface Api {
  registerContextEngine(id: string, factory: (ctx?: { agentDir?: string }) => object): void;
  on(name: "agent_end", hook: (event: AgentEnd, ctx: ToolContext & { trigger?: string }) => Promise<void>): void;
  config: HostConfig;
  pluginConfig?: PluginConfig;
  logger: Logger;
  runtime?: { config?: { current?(): HostConfig } };
  registerTool(factory: (ctx: ToolContext) => Tool | null, options: { name: string }): void;
  registerService(service: { id: string; start(): void; stop(): Promise<void> }): void;
}
