"""The templates, and the words and figures that they may use."""

import re
import shlex
import time
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup
from msgspec.structs import replace

from pondpool.contract.layouts import calls, money
from pondpool.contract.layouts.escape import spelled_out
from pondpool.contract.layouts.search import absence
from pondpool.contract.rows import Session
from pondpool.health import figures
from pondpool.recall.shapes import resume_command
from pondpool.web import links, markup, transcript

_LAST_SECOND = 253_370_764_800  # of the year 9998


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def static(name: str) -> str:
    return files("pondpool.web").joinpath("static", name).read_text(encoding="utf-8")


def local(milliseconds: int | None, form: str = "%Y-%m-%d %H:%M") -> str:
    seconds = min(max((milliseconds or 0) // 1000, 0), _LAST_SECOND)
    return time.strftime(form, time.localtime(seconds))


def _when(milliseconds: int | None) -> str:
    """A time as briefly as will tell it from now."""
    now = time.time_ns() // 10**6
    if local(milliseconds, "%F") == local(now, "%F"):
        return local(milliseconds, "today %H:%M")
    is_this_year = local(milliseconds, "%Y") == local(now, "%Y")
    return local(milliseconds, "%-d %b %H:%M" if is_this_year else "%-d %b %Y")


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _place(of: Session | str) -> str:
    """A repository or a folder by its name. A session key stays whole."""
    place = of if isinstance(of, str) else of.repo or of.project
    if place.startswith("agent:"):
        return place
    return re.split(r"[/\\]", place.rstrip("/\\"))[-1] or place or "no folder"


def _above(folder: str) -> str:
    """What tells apart two folders of one name."""
    return folder.rstrip("/\\").removesuffix(_place(folder)).rstrip("/\\")


def _resume(session: Session) -> str | None:
    """pondpool's own command puts back a session that its harness no longer has."""
    if session.gone and resume_command(replace(session, gone=False)):
        return shlex.join(["pondpool", "resume", session.session_id])
    return resume_command(session)


def _finalize(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return spelled_out(str(value)) if is_text else "" if value is None else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pondpool.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"links": links, "url": links.url}
    environment.filters |= {
        "markdown": markup.markdown,
        "plain": markup.plain,
        "code": markup.code,
        "diff_lines": markup.diff_lines,
        "marked": markup.marked,
        "blocks": transcript.blocks,
        "tally": calls.tally,
        "cost": money.cost,
        "tokens": money.tokens,
        "size": figures.size,
        "span": figures.span,
        "ago": figures.ago,
        "absence": absence,
        "resume": _resume,
        "local": local,
        "when": _when,
        "counted": _counted,
        "place": _place,
        "above": _above,
    }
    return environment
