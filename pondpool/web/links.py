"""The viewer's addresses. Stored text enters them only encoded."""

from urllib.parse import quote, urlencode

from pondpool.contract.rows import Session
from pondpool.contract.views import Tally


def url(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def session(of: Session | str, /, **query: object) -> str:
    name = of if isinstance(of, str) else of.session_id
    return url(f"/sessions/{quote(name, safe='')}", **query)


def message(of: Session, message_id: str) -> str:
    return url("/message", session_id=of.session_id, id=message_id)


def file(of: Session, path: str) -> str:
    """By its path within the session's folder, so that edits in other work trees count too."""
    within = relative(of, path)
    is_outside = within.startswith("/")
    return url("/file", path=within, project=None if is_outside else of.repo or of.project)


def project(of: Session | Tally) -> str:
    if isinstance(of, Tally):
        return url("/search", **{"repo" if of.is_repo else "project": of.name})
    return url("/search", repo=of.repo) if of.repo else url("/search", project=of.project)


def relative(of: Session, path: str) -> str:
    return path.removeprefix(f"{of.cwd}/").removeprefix(f"{of.cwd}\\") if of.cwd else path
