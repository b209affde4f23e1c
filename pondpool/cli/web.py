"""`pondpool web`"""

import threading
import webbrowser
from collections.abc import Callable

import click
from msgspec.structs import replace

from pondpool.cli.common import echo
from pondpool.cli.tools import shell_scope
from pondpool.config import Config, load_config
from pondpool.config.settings import Log
from pondpool.contract.scope import Scope
from pondpool.service.status import viewer_link


@click.command("web")
@click.option("--no-open", is_flag=True, help="Only print the link.")
@click.option("--token", metavar="NAME", help="Show only what this entry of serve.tokens may see.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="Where no service runs, serve on this port.  [default: a free one]",
)
def command(no_open: bool, token: str | None, port: int) -> None:
    """Search and read the archive in a browser.

    It opens the viewer of the running service, or else serves one on loopback until Ctrl-C.
    The link lets one browser in, once.
    """

    def offer(link: str) -> None:
        echo(link)
        if not no_open:  # a browser in the terminal returns only when it is closed
            opening = threading.Thread(target=webbrowser.open, args=[link], daemon=True)
            opening.start()
            opening.join(0 if is_own else None)

    config, scope = load_config(), shell_scope()
    link = viewer_link(config, token, scope)
    is_own = link is None
    if link:
        offer(link)
    else:
        _serve(config, port, token, scope, offer)


def _serve(
    config: Config, port: int, token: str | None, scope: Scope, offer: Callable[[str], None]
) -> None:
    import trio

    from pondpool.service.lifecycle import Service, run_service
    from pondpool.service.tokens import Tokens
    from pondpool.web.routes import serve_viewer
    from pondpool.web.server import listen, url_of

    Tokens.load(config).secret_of(token)  # a wrong name is refused before any worker starts
    if config.log == Log():
        config = replace(config, log=Log(level="warning"))

    async def serve() -> None:
        listeners = await listen("127.0.0.1", port)

        async def front(service: Service) -> None:
            service.url = url_of(listeners)
            offer(service.link(token, scope) or service.url)
            echo("Serving. Ctrl-C stops.", err=True)
            await serve_viewer(listeners, service)

        await run_service("web", config, None, front)

    trio.run(serve)
