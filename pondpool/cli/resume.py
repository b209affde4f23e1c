"""`pondpool resume`"""

import shlex
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from msgspec.structs import replace

from pondpool import registry
from pondpool.backends.choice import require_builtin
from pondpool.cli import clients
from pondpool.cli.common import echo, echo_json, interrupt_on_stop
from pondpool.cli.tools import Ask, shell_scope
from pondpool.config import Config, load_config
from pondpool.contract.errors import RecallError
from pondpool.contract.ids import short_id
from pondpool.contract.jobs import Transcribe
from pondpool.contract.layouts.escape import counted
from pondpool.contract.notes import is_partial
from pondpool.contract.requests import SessionRequest
from pondpool.contract.rows import Brief, Session, Transcript
from pondpool.engine.upkeep.restore import restore
from pondpool.engine.upkeep.whereabouts import Whereabouts, whereabouts
from pondpool.harnesses.writers import HandOff, load_writer
from pondpool.oneshot import run_once
from pondpool.policy.redaction import Redactor
from pondpool.recall import hand_off

_ELSEWHERE = f"carry on with --in {'|'.join(registry.RECEIVERS)}"


@click.command("resume")
@click.argument("session_id", metavar="ID")
@click.argument("extra", metavar="[-- CLIENT_ARGS]", nargs=-1)
@click.option(
    "--in",
    "client",
    type=click.Choice(list(registry.RECEIVERS)),
    help="Carry on in a new session of this client, from a redacted copy.",
)
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Work here, and not in the session's own folder.",
)
@click.option("--print", "only_print", is_flag=True, help="Print the command; do not start it.")
@click.option("--json", "as_json", is_flag=True, help="As --print, in JSON.")
def command(
    session_id: str,
    extra: tuple[str, ...],
    client: str | None,
    folder: Path | None,
    only_print: bool,
    as_json: bool,
) -> None:
    """Carry on with a session: start its client in its folder, or hand it to another.

    A session whose files are gone is restored first. Nothing is overwritten.
    """
    config = load_config()
    require_builtin(config, "resume")
    brief, where = _find(config, session_id, takes_subagents=client is not None)
    session = brief.session
    words = [client] if client else _own_command(session, where)
    if not (only_print or as_json):
        clients.require(words[0], "" if client else f", or {_ELSEWHERE}")
    folder = folder or _own_folder(session)
    interrupt_on_stop()
    harness, resumed = session.source_agent, session.session_id
    if client:
        harness = registry.RECEIVERS[client]
        resumed = _hand_off(config, brief, where, harness, folder)
        words = registry.resume_words(harness, resumed, str(folder))
    elif session.gone:
        _bring_back(config, where, folder)
    words += extra
    if as_json:
        echo_json({"session_id": resumed, "harness": harness, "folder": folder, "command": words})
    elif only_print:
        echo(f"cd {shlex.quote(str(folder))} && {shlex.join(words)}")
    else:
        clients.become(words, folder)


def _find(config: Config, given: str, *, takes_subagents: bool) -> tuple[Brief, Whereabouts]:
    """No client resumes a subagent, so the session that started one stands in for it."""
    ask, met = Ask(), set()
    while True:
        brief = ask(SessionRequest, {"id": given, "brief": True})
        assert isinstance(brief, Brief)
        where = whereabouts(config, brief.session)
        is_subagent = "/" in brief.session.source_agent
        if takes_subagents or not (is_subagent and where.parent) or where.parent in met:
            return brief, where
        echo(f"{given} is a subagent's; resuming the session that started it.", err=True)
        met.add(given := where.parent)


def _own_command(session: Session, where: Whereabouts) -> list[str]:
    harness = session.source_agent
    words = registry.resume_words(harness, session.session_id, session.project)
    if not words:
        raise RecallError("invalid", f"{harness} has no command to resume it; {_ELSEWHERE}")
    # A harness that resumes by a session's key would open whichever session has that key now.
    is_keyed = session.project in words
    if session.gone and (is_keyed or where.root is None):
        cause = f"{harness} no longer has this session, and cannot take it back"
        raise RecallError("invalid", f"{cause}; {_ELSEWHERE}")
    return words


def _own_folder(session: Session) -> Path:
    """A session with no folder, such as a chat, goes on in the current one."""
    folder = Path(session.cwd or Path.cwd())
    if folder.is_absolute() and folder.is_dir():
        return folder
    state = f"is on {session.machine}" if session.machine else "no longer exists"
    fix = "name another with --folder DIR, such as `--folder .`"
    raise RecallError("invalid", f"the session's folder, {folder}, {state}; {fix}")


def _bring_back(config: Config, where: Whereabouts, folder: Path) -> None:
    assert where.root
    with TemporaryDirectory(prefix="pondpool-") as scratch:  # an import leaves no file behind
        target = Path(scratch) if where.is_imported else where.root
        restored = restore(config, next(iter(where.origins)), target)
        for words in restored.commands:
            clients.load(words, folder)
    for gap in restored.missing:
        echo(f"warning: {gap}", err=True)
    echo(f"Restored the session into {where.root}.", err=True)


def _hand_off(config: Config, brief: Brief, where: Whereabouts, harness: str, folder: Path) -> str:
    """Write the copy, and give its id."""
    if is_partial(brief.notes):
        echo("warning: the archive is behind, so the latest turns may be missing", err=True)
    if not (every := _exchanges(config, where)):
        raise RecallError("invalid", "nothing was said in this session, so it cannot be handed off")
    origin = every[-1].origin
    told, left_out = hand_off.fitted(every, brief, origin)
    title = f"Continues {origin.harness} session {short_id(origin.session_id)}"
    copy = HandOff(title, str(folder), int(time.time() * 1000), tuple(hand_off.labelled(told)))
    root = registry.HARNESSES[harness].roots.find(config.environment)[0]
    new_id, written = load_writer(harness)(copy, root, config.environment)
    clients.deliver(config, written, folder)
    copied = counted(len(every) - left_out, "exchange")
    rest = f", with a brief in place of {left_out} more" if left_out else ""
    echo(f"Copied {copied} into the new {harness} session {new_id}{rest}.", err=True)
    return new_id


def _exchanges(config: Config, where: Whereabouts) -> list[hand_off.Exchange]:
    """Retell the session, after what the sessions that it continues held when it began."""
    redact = Redactor(config.redaction.patterns).redact
    found: list[hand_off.Exchange] = []
    until = float("inf")
    for name, origin in where.origins.items():
        transcript = _transcript(config, name)
        messages = [each for each in transcript.messages if each.timestamp < until]
        told = hand_off.exchanges(replace(origin, is_chat=transcript.owner.chat), messages)
        found[:0] = (
            replace(each, prompt=redact(each.prompt), answer=redact(each.answer)) for each in told
        )
        until = min((each.timestamp for each in messages), default=until)
    return found


def _transcript(config: Config, name: str) -> Transcript:
    scope = shell_scope()
    return run_once(config, lambda pipeline: pipeline.backend.run(Transcribe(name), scope))
