"""The HTTP front: MCP behind a token, metrics, health, and the viewer.

`server` is the ASGI host, `access` says who may ask, and `routes` has the service's paths. All
other paths are the `viewer`'s, which loads when it is first asked for. A page is a module in
`pages` and a template. `export` shares those templates, and needs no server.
"""
