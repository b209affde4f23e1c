"""For each backend: which workers it needs, and how it enforces a scope."""
