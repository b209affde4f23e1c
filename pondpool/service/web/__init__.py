"""HTTP: MCP behind a token, metrics and health."""
