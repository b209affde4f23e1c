"""Take a shell script apart, far enough to tell what it does. Nothing here runs anything."""

import re

from msgspec import Struct

_LONGEST_SCRIPT = 20_000
_HERE_DOCUMENT = re.compile(
    r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)(?:\n.*?(?:\n[ \t]*\2\b|\Z))?", re.DOTALL
)
_TOKEN = re.compile(
    r"""(?:"(?:\\.|[^"\\])*+"|'[^']*'|\$\([^()]*\)|\\.|[<>]&|[^\s;&|])+|&&|\|\||[;&|\n]""",
    re.DOTALL,
)
_REDIRECTION = re.compile(r"\d?>+(?:&\d|/dev/null)")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
_PREFIX = re.compile(r"\w+=.*|sudo|time|env|nohup|exec|timeout|\d+s?", re.DOTALL)
_FLOW = re.compile(r"for|while|until|if|case|[({].*")
_LOOKS = re.compile(
    r"(?:cd|pwd|ls|tree|cat|bat|head|tail|less|wc|nl|grep|rg|ag|find|fd|stat|file|du|df|diff|sort"
    r"|uniq|cut|tr|awk|jq|xxd|od|echo|printf|sleep|true|false|test|\[|set|export|which|type|date"
    r"|whoami|command|ps|pgrep|lsof|tee|xargs|exit|open|code|sed(?! -i)"
    r"|git (?:-C \S+ |--no-pager )?(?:status|diff|(?:ref)?log|show|blame|grep|ls-\S+|rev-\S+"
    r"|remote(?: -v)?$|branch(?: -[avr]+| --[lsc]\S+.*)?$|worktree list))(?: |$)"
    r"|.* (?:--help|--version|-h|version|help)$"
)
_CHECKS = re.compile(
    r"\b(?:\w*test\w*|\w*check|\w*lint|build|vet|tsc|mypy|ruff|clippy|jest|rspec|make|verify)\b"
)
_KINDS = {"test": re.compile("test|jest|rspec|verify"), "build": re.compile("build|tsc|make$")}
_PICKS = re.compile(r"^(?:-run|-k|-t|--filter|--grep)\b|(?:/|\w\.)\w")
_HANDLES_FILES = re.compile(r"(?:mkdir|rmdir|rm|mv|cp|ln|touch|chmod|git) ")
_QUERIES = frozenset(
    ("status", "show", "list", "ls", "view", "info", "get", "logs", "ps", "doctor")
)


class Command(Struct, frozen=True):
    """One simple command of a shell script."""

    words: tuple[str, ...]
    name: str
    """The program and its subcommands, such as `npm run build`."""

    @property
    def is_check(self) -> bool:
        return _CHECKS.search(self.name) is not None and not _HANDLES_FILES.match(self.name)

    @property
    def checked(self) -> str:
        """Which kind of check it is."""
        return next((kind for kind, sign in _KINDS.items() if sign.search(self.name)), "lint")

    @property
    def is_narrow(self) -> bool:
        """Whether it picks some files or tests, and not all."""
        return any(map(_PICKS.search, self.words[1:]))

    @property
    def ends_conflict(self) -> bool:
        goes_on = not {"--continue", "--abort", "--skip"}.isdisjoint(self.words)
        return self.name == "git commit" or (self.name.startswith("git ") and goes_on)

    @property
    def is_query(self) -> bool:
        return not _QUERIES.isdisjoint(self.name.split()[1:])

    @property
    def is_edit(self) -> bool:
        return self.words[0] in ("sed", "perl")


class Script(Struct, frozen=True):
    """A shell script, reduced to what it does."""

    commands: tuple[Command, ...] = ()
    """The commands that do something. Those that only look around are left out."""
    is_program: bool = False
    """It has loops or inline code, and so was written for one occasion."""
    hides_status: bool = False
    """A pipe or the like may have hidden a failure."""


def may_check(text: str) -> bool:
    """Rule most scripts out as checks, in far less time than reading them takes."""
    return _CHECKS.search(text, 0, _LONGEST_SCRIPT) is not None


def read_script(text: str) -> Script:
    text = _HERE_DOCUMENT.sub(r"<<EOF\3", text[:_LONGEST_SCRIPT]).replace("\\\n", " ")
    commands: list[Command] = []
    is_program = hides_status = False
    words: list[str] = []
    for token in (*_TOKEN.findall(text), "&&"):
        if token not in ("&&", "||", ";", "&", "|", "\n"):
            if not _REDIRECTION.fullmatch(token):
                words.append(token)
            continue
        if words and not words[0].startswith("#"):
            is_program |= _is_program(words)
            if command := _command(words):
                commands.append(command)
                hides_status |= token != "&&"
        words = []
    return Script(tuple(commands), is_program, hides_status)


def _is_program(words: list[str]) -> bool:
    runs_code = words[0].startswith(("python", "node", "ruby", "perl", "bash", "sh"))
    inline = runs_code and not {"-c", "-e"}.isdisjoint(words)
    return inline or "<<EOF" in words or _FLOW.fullmatch(words[0]) is not None


def _command(words: list[str]) -> Command | None:
    start = next((at for at, word in enumerate(words) if not _PREFIX.fullmatch(word)), None)
    if start is None or _LOOKS.match(" ".join(words[start : start + 8])):
        return None
    name = [words[start].rpartition("/")[2]]
    rest = words[start + 1 :]
    if rest[:1] == ["-m"] and name[0].startswith("python"):
        rest = rest[1:]
    for word in rest[2:4] if rest[:1] == ["-C"] else rest[:2]:
        if not _SUBCOMMAND.fullmatch(word) or (name[0] == "git" and len(name) == 2):
            break
        name.append(word)
    return Command(tuple(words), " ".join(name))


def tries_again(failed: Script, later: Script) -> bool:
    """Whether a script repeats the failed one's last command. Other files prove nothing."""
    purpose = failed.commands[-1]
    for command in later.commands:
        old, new = set(purpose.words), set(command.words)
        if old <= new or "-".join(purpose.words) == "-".join(command.words):
            return True
        dropped_a_target = any("/" in word or "." in word for word in old - new)
        if purpose.is_check and dropped_a_target:
            continue
        respelled = purpose.words[0] in command.words[0] or command.words[0] in purpose.words[0]
        same_arguments = len(purpose.words) > 1 and purpose.words[1:] == command.words[1:]
        if command.name == purpose.name or (same_arguments and (respelled or len(old) > 2)):
            return True
    return False
