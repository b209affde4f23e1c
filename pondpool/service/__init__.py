"""The nursery, the MCP fronts, HTTP, the source watch and metrics."""
