"""`pondpool serve`"""

from functools import partial

import click

from pondpool.config import load_config


@click.command("serve")
@click.option("--host", metavar="H", help="The address to listen on.  [default: 127.0.0.1]")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="0 picks a free one.  [default: 9798]",
)
def command(**address: str | int | None) -> None:
    """Serve /mcp, /metrics, /healthz and /readyz over HTTP.

    /mcp needs a bearer token: PONDPOOL_TOKEN, or the generated one whose file the log names.
    Beyond loopback, /metrics needs one too. SIGTERM drains, and SIGHUP reloads the config.
    """
    given = {key: value for key, value in address.items() if value is not None}
    load = partial(load_config, {"serve": given})
    config = load()

    import trio

    from pondpool.service.lifecycle import run_service
    from pondpool.web.routes import serve_web
    from pondpool.web.server import listen

    async def serve() -> None:
        listeners = await listen(config.serve.host, config.serve.port)
        await run_service("serve", config, load, partial(serve_web, listeners))

    trio.run(serve)
