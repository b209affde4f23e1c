"""A session as one file, for the shell and the viewer alike. Nothing in it loads anything."""

import base64
import hashlib
import re
from collections.abc import Iterator
from typing import Literal

import msgspec
from markdown_it import MarkdownIt
from markupsafe import Markup
from msgspec.structs import replace

from pondpool.contract.layouts import calls
from pondpool.contract.layouts.escape import ACTIVE, one_line, spelled_out
from pondpool.contract.notes import with_notes
from pondpool.contract.views import Passage, PassageRequest
from pondpool.policy.anonymity import Anonymizer
from pondpool.recall import shapes
from pondpool.recall.masking import redact_row
from pondpool.web import templating, transcript
from pondpool.web.transcript import Ask, Piece

Format = Literal["md", "html", "json"]

MEDIA_TYPES = {"md": "text/markdown", "html": "text/html", "json": "application/json"}

_MESSAGES_AT_ONCE = 1000
_AS_OTHERS_READ = MarkdownIt("commonmark").enable("table")
_LIVE = {"html_block", "html_inline", "image", "link_open"}
_OPENING = re.compile(r"(`[^`]+`|\\.)|([<\[]|&(?=#?\w+;))")


async def whole_session(ask: Ask, given: str, *, is_builtin: bool) -> Passage:
    """Read it piece by piece, so that no one call holds up a worker. A message names it too."""
    request = PassageRequest(given, limit=_MESSAGES_AT_ONCE, uncut=True)
    whole = piece = await transcript.read(ask, request, is_builtin=is_builtin)
    if whole.focus:
        return await whole_session(
            ask, whole.qualified_id or whole.session.session_id, is_builtin=is_builtin
        )
    entries = list(whole.entries)
    while piece.has_later:
        following = replace(request, message_id=piece.last, side="after")
        piece = await transcript.read(ask, following, is_builtin=is_builtin)
        entries += piece.entries
        whole = with_notes(whole, *piece.notes)
    return replace(whole, entries=tuple(entries), has_later=False)


def anonymized(passage: Passage, own_home: str) -> Passage:
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    redact_row(passage, collect)
    people = [entry.sender for entry in passage.entries if entry.sender]
    return redact_row(passage, Anonymizer(own_home, texts, people, passage.session.machine))


def document(passage: Passage, form: Format) -> str:
    match form:
        case "json":
            text = msgspec.json.format(msgspec.json.encode(shapes.passage(passage))).decode()
            return ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"
        case "html":
            style = templating.static("viewer.css")
            digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
            return templating.render(
                "export.html", passage=passage, style=Markup(style), digest=digest
            )
    return "\n\n".join(_markdown(passage)) + "\n"


def _markdown(passage: Passage) -> Iterator[str]:
    session = passage.session
    yield f"# {_inline(session.title or session.session_id)}"
    facts = session.source_agent, session.project, session.branch, session.session_id
    yield " · ".join(_inline(fact) for fact in facts if fact)
    yield from (f"Note: {_inline(note)}" for note in passage.notes)
    for block in transcript.blocks(passage):
        if block.is_speech:
            entry = block.entry
            facts_ = entry.sender or entry.role, templating.local(entry.timestamp), *entry.labels
            yield f"## {' · '.join(map(_inline, facts_))}"
        for piece in block.pieces:
            yield from _piece(piece)
    for kind, kin in (("Subagent", passage.subagents), ("Fork", passage.forks)):
        yield from (f"{kind}: {_inline(each.session_id)}" for each in kin)


def _piece(piece: Piece) -> Iterator[str]:
    part, call = piece.part, piece.call
    if part.kind == "text":
        yield _quoted(part.text)
        return
    remarks = [calls.outcome(call)] if call else []
    remarks += [label for label in piece.entry.labels if label == "rewound"]
    heading = f"**{_inline(part.tool_name or part.kind)}**"
    yield f"{heading} ({', '.join(remarks)})" if remarks else heading
    if part.kind in ("reasoning", "summary"):
        yield _quoted(part.text)
        return
    if call and (call.is_command or not part.text):
        yield _fenced(call.subject, "sh" if call.is_command else "")
    if part.text:
        yield _fenced(part.text)
    for edit in call.edits if call else ():
        yield _fenced(f"--- {edit.path}\n+++ {edit.path}\n{edit.diff}", "diff")
    if call and call.output:
        yield _fenced(call.output)


def _inline(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#|~$]", r"\\\g<0>", one_line(spelled_out(text)))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{spelled_out(text).rstrip()}\n{fence}"


def _quoted(text: str) -> str:
    """Speech keeps its Markdown, less tags, entities and links. A quote ends what is left open."""
    quoted = [f"> {line}" if line else ">" for line in spelled_out(text).strip("\n").split("\n")]
    in_code = {
        number
        for token in _AS_OTHERS_READ.parse("\n".join(quoted))
        if token.type in ("fence", "code_block") and token.map
        for number in range(*token.map)
    }
    tamed = "\n".join(
        line if number in in_code else _OPENING.sub(lambda found: found[1] or f"\\{found[2]}", line)
        for number, line in enumerate(quoted)
    )
    return _fenced(text) if _is_live(tamed) else tamed


def _is_live(markdown: str) -> bool:
    found: dict[str, object] = {}
    tokens = _AS_OTHERS_READ.parse(markdown, found)
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    return bool(kinds & _LIVE or found.get("references"))
