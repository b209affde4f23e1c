"""Turn stored text into HTML in which it stays text: no tag, link or image of its own survives."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from pondpool.contract.layouts.escape import spelled_out

# Past these, text is shown plain: both libraries are slow on long input, and worse on odd input.
_MOST_PARSED = 200_000
_MOST_HIGHLIGHTED = 12_000
_LONGEST_LINE = 400

_FORMATTER = HtmlFormatter[str](nowrap=True)
_SIGNS_OF_MARKDOWN = re.compile(r"`+|(?<!\S)#{2,6} |\*\*(\w[^*\n]*(?<!\s))\*\*")
_SIGNS = {"+": "added", "-": "removed", "@": "hunk"}


def markdown(text: str) -> Markup:
    text = spelled_out(text)
    if len(text) > _MOST_PARSED:
        return Markup("<pre>{}</pre>").format(text)
    return Markup(_MARKDOWN.render(text))


def plain(text: str) -> str:
    """An excerpt of Markdown without its loudest signs, for where there is no room to render it."""
    return _SIGNS_OF_MARKDOWN.sub(lambda found: (found[1] or "").replace("`", ""), text)


def code(text: str, language: str) -> Markup:
    text = spelled_out(text)
    is_tame = len(text) <= _MOST_HIGHLIGHTED and max(map(len, text.split("\n"))) <= _LONGEST_LINE
    lexer = _lexer(language.lower()) if is_tame else None
    if lexer is None:
        return escape(text)
    coloured = highlight(text, lexer, _FORMATTER)
    return Markup(coloured if text.endswith("\n") else coloured.removesuffix("\n"))


def diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each line of an edit's hunks with its kind. Only the breaks between hunks are shown."""
    for line in diff.removeprefix("@@\n").split("\n"):
        kind = _SIGNS.get(line[:1], "same")
        yield kind, "" if kind == "hunk" else line[1:]


def marked(text: str, terms: Iterable[str]) -> Markup:
    words = "|".join(map(re.escape, sorted(filter(None, terms), key=len, reverse=True)))
    pieces = re.split(f"({words})", text, flags=re.IGNORECASE) if words else [text]
    return Markup().join(
        Markup("<mark>{}</mark>").format(piece) if number % 2 else piece
        for number, piece in enumerate(map(spelled_out, pieces))
    )


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False) if language else None
    except ClassNotFound:
        return None


def _fit_into_page(state: StateCore) -> None:
    """Headings go below the page's own, and alignment becomes a class: inline styles are barred."""
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        elif token.type == "table_open":
            token.attrSet("tabindex", "0")  # a wide one scrolls, also by keyboard
        elif style := token.attrs.pop("style", None):
            token.attrSet("class", str(style).removeprefix("text-align:"))


_MARKDOWN = MarkdownIt(
    "js-default",
    {"html": False, "breaks": True, "highlight": lambda text, name, _: str(code(text, name))},
).disable(["link", "image", "autolink", "reference", "entity", "lheading"])
_MARKDOWN.core.ruler.push("fit_into_page", _fit_into_page)
