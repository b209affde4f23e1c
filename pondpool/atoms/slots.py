"""Turn what belongs to one occasion into slots, so that advice carries over to the next."""

import re

from pondpool.work.scripts import Command

# Files whose name is the same in every project, and so is part of the advice.
_CONVENTIONAL = re.compile(
    r"package(?:-lock)?\.json|tsconfig\.json|pyproject\.toml|setup\.(?:py|cfg)|requirements\.txt"
    r"|Cargo\.toml|go\.(?:mod|sum)|(?:README|CHANGELOG|AGENTS|CLAUDE)\.md|(?:Make|Docker|Gem)file"
    r"|(?:docker-)?compose\.ya?ml|\.[\w.]+|conftest\.py|__init__\.py|[\w.-]+\.(?:config\.\w+|lock)"
)
_EXTENSIONS = (
    "py|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|c|cc|cpp|h|hpp|cs|php|sh|sql|css|scss|html|vue|md|txt"
    "|jsonl?|ya?ml|toml|ini|conf|xml|csv|log|png|jpe?g|pdf|zip|gz"
)
_PARTICULARS = re.compile(
    r"(?P<URL>\b(?:https?|ssh|git)://[^\s'\"`)>]+)"
    r"|(?P<EMAIL>\b[\w.+-]{1,64}@[a-z][\w-]*\.[\w.]*\w)"
    r"|(?P<ID>\b(?=[a-f-]{0,40}\d)(?=[\d-]{0,40}[a-f])[\da-f]{7,}(?:-[\da-f]{4,})*\b(?![/.]\w))"
    r"|(?P<path>(?<![\w@<.:/\\-])(?:(?:[A-Za-z]:)?[\w@~.*-]*(?:[/\\][\w@.*+-]+)+/?"
    rf"|[\w.*-]+\.(?:{_EXTENSIONS})\b)(?::\d+(?::\d+)?|\(\d+,\d+\))?)"
    r"|(?P<VERSION>(?<![\w.])v?\d+\.\d+\.\d+(?![\w.]))"
    r"|(?P<N>(?<![\w.-])#?\d{4,}\b|#\d+\b)"
)
_PLAIN = re.compile(r"[A-Za-z_:=-]+")
_POSITION = re.compile(r"(?::\d+)+$|\(\d+,\d+\)$")
_TWO_WORDS = re.compile(r"[A-Za-z]+/[A-Za-z]+")
_QUOTED = re.compile(r"(?<!\w)(['\"`])(.+?)\1(?!\w)")
_TAKES_TEXT = ("-m", "-am", "--message", "--title", "--body", "--description", "--notes")
_TAKES_BRANCH = re.compile(r"git (?:checkout|switch|merge|rebase|push|pull|fetch|branch)$")
_COMMON_REFS = re.compile(r"-.*|origin|upstream|(?:origin/)?(?:main|master)|HEAD.*|\.")
_KEYWORDS = re.compile(r"undefined|null|None|string|str|number|int|bool|boolean|any")
_NAME = re.compile(r"[\w.@/-]{3,}")
_SLOT_RUN = re.compile(r"(?:<(?:FILE|PATH)>\S*+ ){1,}<(?:FILE|PATH)>\S*")


def general(text: str) -> str:
    return _PARTICULARS.sub(_slot, " ".join(text.split()))


def general_error(line: str) -> str:
    return general(_QUOTED.sub(lambda found: _unless_long(found[1], found[2]), line))


def general_command(command: Command) -> str:
    words: list[str] = []
    program = command.name.partition(" ")[0]
    for before, word in zip(("", *command.words), command.words, strict=False):
        if word[0] in "'\"" and (before in _TAKES_TEXT or word.count(" ") > 1):
            words.append('"<TEXT>"')
        elif word[0] in "'\"" and word[-1] == word[0]:
            words.append(general(_unless_long(word[0], word[1:-1])))
        elif word.endswith(f"/{program}"):  # which script it is, is the point
            words.append(word if word == f"./{program}" else f"<PATH>/{program}")
        elif _TAKES_BRANCH.match(command.name) and command.name[4:] in words and "--" not in words:
            words.append(word if _COMMON_REFS.fullmatch(word) else "<BRANCH>")
        else:
            words.append(word if _PLAIN.fullmatch(word) else general(_as_path(word)))
    return _SLOT_RUN.sub("<FILES>", " ".join(words))


def general_file(path: str) -> str:
    name = re.split(r"[/\\]", path)[-1]
    if _CONVENTIONAL.fullmatch(name):
        return name
    extension = name.rpartition(".")[2]
    has_extension = "." in name and re.fullmatch(r"[a-zA-Z]\w*", extension)
    return f"<FILE>.{extension}" if has_extension else "<FILE>"


def share_names(error: str, action: str) -> tuple[str, str]:
    """Put a slot for a name that the error quotes and the fix repeats: any other would do."""
    for _, name in _QUOTED.findall(error):
        pattern = re.compile(rf"(?<![\w<-]){re.escape(name)}(?![\w>-])")
        if _NAME.fullmatch(name) and not _KEYWORDS.fullmatch(name) and pattern.search(action):
            return pattern.sub("<NAME>", error), pattern.sub("<NAME>", action)
    return error, action


def _as_path(word: str) -> str:
    """Mark `a/b` as a path, which it is in a command. In prose it may be "and/or"."""
    return f"./{word}" if _TWO_WORDS.fullmatch(word) else word


def _unless_long(quote: str, text: str) -> str:
    is_long = len(text) > 40 and " " in text
    return f"{quote}{'<TEXT>' if is_long else text}{quote}"


def _slot(found: re.Match[str]) -> str:
    if found.lastgroup != "path":
        return f"<{found.lastgroup}>"
    path = _POSITION.sub("", found[0])
    if path == "./..." or path.startswith("/dev/") or _TWO_WORDS.fullmatch(path):
        return path
    if path.endswith("/..."):
        return "<PATH>/..."
    bare = path.rstrip(".")
    name = general_file(bare)
    return ("<PATH>" if name == "<FILE>" else name) + path[len(bare) :]
