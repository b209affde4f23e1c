"""`pondpool atoms`."""

from collections.abc import Sequence
from contextlib import closing

import click

from pondpool.atoms import Atom, Store, erase
from pondpool.atoms.answers import show_atoms, show_extraction
from pondpool.atoms.extraction import Extracted, extract, extract_listed
from pondpool.cli.common import echo, echo_json, json_option
from pondpool.cli.sync import bring_up_to_date
from pondpool.config import Config, load_config
from pondpool.contract.errors import RecallError
from pondpool.contract.jobs import Transcribe
from pondpool.contract.layouts.escape import counted
from pondpool.contract.requests import EVERY, SearchRequest
from pondpool.contract.rows import SessionList
from pondpool.contract.scope import EVERYTHING, Scope
from pondpool.oneshot import run_once
from pondpool.policy.scope import operator_scope
from pondpool.recall import Pipeline

_ATOM_ID = click.IntRange(-(2**63), 2**63 - 1)

agent_option = click.option("--agent", metavar="ID", help="Only this OpenClaw agent's atoms.")


@click.group()
def command() -> None:
    """Mine past sessions for what worked, and look it up."""


@command.command("extract")
@click.argument("session_ids", metavar="[SESSION_ID]...", nargs=-1)
@click.option("--score", type=float, help="From 0 to 1, in place of the derived score.")
@json_option
def extract_command(session_ids: Sequence[str], score: float | None, as_json: bool) -> None:
    """Mine these sessions, or else all of them."""
    if score is not None and not 0 <= score <= 1:
        raise click.BadParameter("must be from 0 to 1", param_hint="--score")
    config = load_config()

    async def mine(pipeline: Pipeline) -> list[Extracted]:
        done = []
        for session_id in session_ids or await _every_session(pipeline):
            try:
                done.append(await _extract(config, store, pipeline, session_id, score))
            except RecallError as error:
                if session_ids or error.code not in ("invalid", "not_found"):
                    raise
                echo(f"warning: {error.message}", err=True)
        return done

    bring_up_to_date(config)
    with closing(Store(config)) as store:
        done = run_once(config, mine)
    if as_json:
        echo_json({"sessions": done})
    elif session_ids:
        echo("\n".join(show_extraction(each, config.atoms.min_session_score) for each in done))
    else:
        atoms = {atom.id for each in done for atom in each.atoms}
        echo(
            f"{counted(len(atoms), 'atom')} from {counted(len(done), 'session')}; "
            f"{sum(not each.accepted for each in done)} scored below "
            f"{config.atoms.min_session_score:g}."
        )


@command.command(short_help="Find the atoms nearest to an error or a goal.")
@click.argument("query", nargs=-1, required=True)
@click.option("-k", "--limit", type=click.IntRange(1, EVERY), help="Default: atoms.top_k.")
@agent_option
@json_option
def search(query: Sequence[str], limit: int | None, agent: str | None, as_json: bool) -> None:
    """Find the atoms whose words overlap most with QUERY: an error, or a goal."""
    config, scope = load_config(), operator_scope(agent=agent)
    with closing(Store(config)) as store:
        _show(store.search(" ".join(query), limit or config.atoms.top_k, scope), scope, as_json)


@command.command("list")
@click.option("--session", metavar="ID", help="Only those from this session.")
@click.option("--limit", type=click.IntRange(1, EVERY), help="Default: all.")
@agent_option
@json_option
def list_command(session: str | None, limit: int | None, agent: str | None, as_json: bool) -> None:
    """List atoms, newest first."""
    scope = operator_scope(agent=agent)
    with closing(Store(load_config())) as store:
        session = session and store.spelled_out(session)
        _show(store.newest(limit, scope, session), scope, as_json)


@command.command(short_help="Give an agent the atoms that have no owner.")
@click.argument("agent")
@click.argument("ids", metavar="[ATOM_ID]...", nargs=-1, type=_ATOM_ID)
@json_option
def assign(agent: str, ids: Sequence[int], as_json: bool) -> None:
    """Give an OpenClaw agent the atoms that have no owner: these, or else all."""
    if not agent.strip() or ":" in agent:
        raise click.BadParameter("must be an agent's id, such as main", param_hint="AGENT")
    with closing(Store(load_config())) as store:
        assigned = store.assign(agent.strip().lower(), ids or None)
    _report("assigned", assigned, as_json)


@command.command()
@click.argument("ids", metavar="[ATOM_ID]...", nargs=-1, type=_ATOM_ID)
@click.option("--session", "sessions", metavar="ID", multiple=True, help="All from this session.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
def forget(ids: Sequence[int], sessions: Sequence[str], yes: bool, as_json: bool) -> None:
    """Erase atoms. Their sessions stay; `pondpool forget` erases both."""
    if not ids and not sessions:
        raise click.UsageError("give atom ids, or --session")
    if not yes:
        click.confirm("Erase these atoms?", abort=True, err=True)
    config = load_config()
    with closing(Store(config)) as store:
        sessions = [store.spelled_out(session) for session in sessions]
        erased = store.forget(ids) if ids else 0
    erased += erase(config, sessions) if sessions else 0
    if not erased:
        raise RecallError("not_found", "no such atoms; `pondpool atoms list` shows them")
    _report("erased", erased, as_json)


def _show(atoms: Sequence[Atom], scope: Scope, as_json: bool) -> None:
    if as_json:
        echo_json({"atoms": atoms})
    else:
        echo(show_atoms(atoms, scope.label))


def _report(deed: str, atoms: int, as_json: bool) -> None:
    if as_json:
        echo_json({deed: atoms})
    else:
        echo(f"{deed.capitalize()} {counted(atoms, 'atom')}.")


async def _every_session(pipeline: Pipeline) -> list[str]:
    listed = await pipeline.rows(SearchRequest(sort_by="recency", limit=EVERY, whole=True))
    assert isinstance(listed, SessionList)
    return list(dict.fromkeys(session.session_id for session in reversed(listed.sessions)))


async def _extract(
    config: Config, store: Store, pipeline: Pipeline, session_id: str, score: float | None
) -> Extracted:
    try:
        transcript = await pipeline.backend.run(Transcribe(session_id))
    except RecallError as error:
        listed = error.code == "not_found" and extract_listed(config, store, session_id, score)
        if not listed:
            raise
        return listed
    return extract(config, store, transcript, EVERYTHING, score=score)
