// What the plugin imports from its host. tests/host shows that both releases provide it.

declare module "openclaw/plugin-sdk/logging-core" {
  export function redactToolPayloadText(text: string): string;
}
