"""The HTTP front: MCP behind a token, metrics, health and pages.

`server` is the ASGI host, `access` says who may ask, and `routes` has the table of paths.
"""
