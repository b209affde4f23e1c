"""The `pondpool` command. Subcommands load on demand, so each pays only for its own imports."""

import gc
import importlib
import os
import sys
from typing import Any

import click

from pondpool import __version__
from pondpool.cli.common import for_terminal
from pondpool.config import ConfigError
from pondpool.contract.errors import RecallError
from pondpool.files import is_utf8

# name: (module, summary), in the order that `--help` shows them.
COMMANDS = {
    "search": ("search", "Search past sessions."),
    "session": ("session", "List recent sessions, or read one."),
    "brief": ("brief", "Show where a session's work stood."),
    "report": ("report", "Show what was done, by day, repository and branch."),
    "why": ("why", "Find the session behind a line or a commit."),
    "resume": ("resume", "Carry on with a session, in its own client or another."),
    "message": ("message", "Show one message whole, with its tool bodies."),
    "sql": ("sql", "Run read-only SQL over the archive."),
    "usage": ("usage", "Sum tokens and cost."),
    "web": ("web", "Search and read the archive in a browser."),
    "export": ("export", "Write a session as Markdown, HTML or JSON."),
    "sync": ("sync", "Import what is new."),
    "import": ("import_", "Add a chat export, a backup or a pond's history."),
    "restore": ("restore", "Write a session back in its harness's own form."),
    "forget": ("forget", "Erase history for good."),
    "backup": ("backup", "Copy the archive, even while it is in use."),
    "verify": ("verify", "Check the archive, and repair what derives from it."),
    "mcp": ("mcp", "Serve MCP on stdin and stdout."),
    "serve": ("serve", "Serve MCP, metrics and the viewer over HTTP."),
    "demo": ("demo", "Run a first search, then serve until Ctrl-C."),
    "status": ("status", "Show the archive and every running pondpool."),
    "top": ("top", "Watch running pondpools live."),
    "doctor": ("doctor", "Find faults, and print the fix for each."),
    "install": ("install", "Wire pondpool into a host."),
    "uninstall": ("uninstall", "Take pondpool out of a host."),
    "model": ("model", "Get the model for search by meaning."),
    "compact": ("compact", "Fit a list of OpenClaw messages into a token budget."),
    "atoms": ("atoms", "Mine and search atoms of what worked."),
}
_SCOPED = ("search", "session", "brief", "report", "why", "resume", "message", "sql", "usage",
           "web", "export")  # fmt: skip


class Commands(click.Group):
    """The group of all commands. It turns their failures into one line each."""

    def __call__(self, *args: Any, **options: Any) -> Any:
        """Run as the whole process."""
        _open_closed_streams()
        if sys.getfilesystemencoding() != "utf-8":  # harnesses write UTF-8 in any locale
            os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
        try:
            return super().__call__(*args, **options)
        finally:
            gc.freeze()  # or Python walks every object once more on its way out

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"pondpool.cli.{COMMANDS[cmd_name][0]}")
        command: click.Command = module.command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            for near in get_close_matches(args[0], COMMANDS, 1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {near!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as a pipe into `head` expects
        except UnicodeEncodeError:
            if not (odd := [word for word in sys.argv if not is_utf8(word)]):
                raise
            raise click.UsageError(f"{for_terminal(odd[0])} is not UTF-8") from None
        except MemoryError:
            raise click.ClickException("out of memory; allow this process more") from None
        except (RecallError, ConfigError, OSError) as error:
            raise click.ClickException(for_terminal(_explain(error))) from None


def _explain(error: Exception) -> str:
    if isinstance(error, RecallError) and error.code == "not_found":
        return str(error).replace("; pond_search gives", "; `pondpool search` gives")
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def _open_closed_streams() -> None:
    """Otherwise a file that we open could take the place of one, and get our output."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
            os.set_inheritable(getattr(sys, name).fileno(), True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="pondpool", message="%(prog)s %(version)s")
@click.option("--no-chats", is_flag=True, help="Let commands that read reach only coding sessions.")
@click.pass_context
def cli(context: click.Context, no_chats: bool) -> None:
    """Keep every past agent session, and get it back."""
    if no_chats and context.invoked_subcommand not in _SCOPED:
        raise click.UsageError(f"--no-chats limits only {', '.join(_SCOPED)}")
