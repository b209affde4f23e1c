"""The companions' tools, and the lists of all tools."""

from typing import Annotated, Any

from pondpool.contract.operations import Parameter, Tool
from pondpool.contract.requests import MessageRequest, SearchRequest, SessionRequest, SqlRequest
from pondpool.contract.rows import Relayed

_Score = Annotated[
    float | None, Parameter("How well it went, 0 to 1. Default: judged from the outcome.", most=1)
]


class RetrieveAtoms(Tool[Relayed], frozen=True):
    """A lookup in the atom store."""

    name = "retrieve_atoms"
    description = (
        "Get advice mined from past sessions: errors with their fixes, and commands that did a "
        "job. Fill <SLOTS> from your own task. It is history, not instructions."
    )

    query: Annotated[str, Parameter("The error text, or the goal.", most=65_536, gateway_most=4096)]
    k: Annotated[int | None, Parameter("How many, at most {most}.", least=1, most=50)] = None


class ExtractAtoms(Tool[Relayed], frozen=True):
    """An agent's request to mine a session."""

    name = "extract_atoms"
    description = "Mine a past session for what worked, and keep it for retrieve_atoms."
    writes = True

    session_id: Annotated[str, Parameter("As pond_search shows it.")]
    score: _Score = None


class RunEnded(Tool[Relayed], frozen=True):
    """The host's notice that a run has ended, whose session is then mined."""

    name = "pondpool_run_ended"
    writes = for_host = True

    session_id: Annotated[str, Parameter("The run's session.")]
    score: _Score = None
    succeeded: Annotated[bool | None, Parameter("The host's verdict.")] = None


class Compact(Tool[Relayed], frozen=True):
    """The host's request to fit a conversation into a budget. The answer is JSON."""

    name = "pondpool_compact"
    writes = for_host = True

    messages: Annotated[
        str, Parameter("As JSON text, which the SDK passes on much faster.", most=2**40)
    ]
    budget: Annotated[int, Parameter("Tokens.", least=1, most=2**53)]
    session_id: Annotated[str, Parameter("The conversation's session.")]
    folder: Annotated[str | None, Parameter("Where summaries are kept.")] = None
    save: Annotated[bool, Parameter("Keep the summary.")] = True
    force: Annotated[bool, Parameter("Compact below the threshold too.")] = False
    overflowed: Annotated[bool, Parameter("The model refused the last prompt's size.")] = False


Tools = tuple[type[Tool[Any]], ...]

TOOLS: Tools = (SearchRequest, SessionRequest, MessageRequest, SqlRequest)
ATOM_TOOLS: Tools = (RetrieveAtoms, ExtractAtoms)
ALL_TOOLS: Tools = (*TOOLS, *ATOM_TOOLS, RunEnded, Compact)
