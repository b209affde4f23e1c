"""Who sees what. docs/scope.md gives these rules as a table."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from pondpool.config import ConfigError
from pondpool.config.repos import presumed_repo, repo_on_disk
from pondpool.contract.errors import RecallError
from pondpool.contract.scope import (
    CALLER_META,
    EVERYTHING,
    NO_CHATS,
    RELAY_META,
    Caller,
    Condition,
    Guest,
    Owner,
    Relay,
    Scope,
    SessionSet,
    Share,
)
from pondpool.policy import keys, senders
from pondpool.registry import ALIASES, CHATS

_OWN_TREE = "this chat and the sessions it spawned"
_OWN_CHATS = (
    "this sender's own sessions, as others may write under this key; the operator can separate "
    'them with session.dmScope, or lift this with sharedDirectChats "inherit"'
)


def parse_caller(value: object) -> Caller:
    if value is None:
        raise _unidentified(f'the call has no _meta["{CALLER_META}"]')
    try:
        caller = value if isinstance(value, Caller) else msgspec.convert(value, Caller)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _unidentified(f'_meta["{CALLER_META}"] is unreadable: {error}') from None
    if not (caller.session_key or caller.session_id):
        raise _unidentified("it has neither session_key nor session_id")
    return caller


def parse_relay(value: object) -> Relay:
    try:
        return msgspec.convert(value, Relay)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RecallError("forbidden", f'_meta["{RELAY_META}"] is unreadable: {error}') from None


def resolve(caller: Caller, stored_key: str | None) -> Scope:
    """`stored_key` is the key under which the host keeps `caller.session_id`, if known.

    Labels name no key and no agent: they show in answers, and an id may be anyone's.
    """
    names = _names(caller, stored_key)
    agent = _agent(caller, names)
    groups = tuple(filter(keys.is_group, names)) if caller.group_sessions == "clamp" else ()
    sandboxed = caller.sandboxed and caller.sandbox_visibility == "spawned"
    # Where only one of its names is a group's, the other must not lead it into a direct chat.
    names = groups or names

    sessions, label = _by_visibility(caller, agent, names)
    conditions = [Condition(caller.sources, sessions)]
    clamped = bool(groups) or sandboxed
    if clamped and caller.visibility != "self":
        conditions.append(
            Condition(sessions=SessionSet(agent, names[0], names), direct_chats=not groups)
        )
        label = f"{_OWN_TREE}, as it is {'a group' if groups else 'sandboxed'}"
    else:
        label = f"{label}, by visibility {caller.visibility}"
    if "*" not in caller.sources:
        label += f"; sources: {', '.join(caller.sources) or 'none'}"
    return Scope(tuple(conditions), sql=caller.visibility == "all" and not clamped, label=label)


def as_guest(caller: Caller, stored_key: str | None) -> Guest | None:
    """The caller, if its scope depends on who else has written under its key."""
    names = _names(caller, stored_key)
    sender = senders.sender_of(caller)
    if sender is None or caller.shared_direct_chats == "inherit":
        return None
    if any(map(keys.is_group, names)) or keys.peer_of(names[0]):
        return None
    return Guest(_agent(caller, names), names[0], sender, caller.session_id)


def keep_to(scope: Scope, share: Share) -> Scope:
    """A guest's scope, once its key has turned out to be shared."""
    conditions = (*scope.conditions, Condition(("openclaw",), share=share))
    return Scope(conditions, sql=False, label=_OWN_CHATS)


def admits(scope: Scope, owner: Owner, session_id: str | None = None) -> bool:
    """Whether the whole session is in scope. A share admits none without its id."""
    return all(
        _passes(condition, owner)
        and (condition.share is None or session_id in condition.share.session_ids)
        for condition in scope.conditions
    )


def stretches_in(scope: Scope) -> dict[str, set[int]]:
    """The stretches that shares give of sessions that are not whole in scope, by session id."""
    shares = [condition.share for condition in scope.conditions if condition.share]
    found: dict[str, set[int]] = {}
    for session_id, number in (stretch for share in shares for stretch in share.stretches):
        if all(session_id in s.session_ids or (session_id, number) in s.stretches for s in shares):
            found.setdefault(session_id, set()).add(number)
    return found


def may_admit(scope: Scope, owner: Owner) -> bool:
    """Whether any session of this owner could be in scope."""
    return all(_passes(condition, owner) for condition in scope.conditions)


def is_chat(owner: Owner) -> bool:
    if owner.source_agent.partition("/")[0] in CHATS:
        return True
    if owner.chat is not None or _agent_of(owner) is None:
        return bool(owner.chat)
    # The main key, a lost one or a client's own could be anyone's.
    return owner.source_agent == "openclaw" or keys.is_chat(owner.project, owner.parent_key)


def operator_scope(
    *,
    agent: str | None = None,
    project: str | None = None,
    repo: str | None = None,
    sources: Sequence[str] | None = None,
) -> Scope:
    """Names match exactly, and a folder includes its subfolders."""
    entries = ("*",) if sources is None else tuple(sources)
    condition = Condition(entries, agent=agent, project=project, repo=repo)
    if condition == Condition():
        return EVERYTHING
    named = {"agent": agent, "project": project, "repo": repo}
    if "*" not in entries:
        named["sources"] = ", ".join(entries) or "none"
    label = "; ".join(f"{name}: {value}" for name, value in named.items() if value is not None)
    return Scope((condition,), label=label or EVERYTHING.label)


class Flags(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The flags of `pondpool mcp` that limit its client. A bridge sends them to its service."""

    agent: str | None = None
    project: str | None = None
    sources: tuple[str, ...] = ()
    this_repo: bool = False
    chats: bool = False

    def scope(self, folder: str) -> Scope:
        scope = self._named(folder)
        return scope if self.includes_chats else narrow(scope, NO_CHATS)

    @property
    def includes_chats(self) -> bool:
        """A flag that names an agent, a session key or a harness asks for its chats too."""
        is_key = self.project == keys.GLOBAL or keys.agent_of(self.project or "")
        is_named = self.sources and "*" not in self.sources
        return bool(self.chats or self.agent or is_key or is_named)

    def _named(self, folder: str) -> Scope:
        project = self.project
        if project and (project == "." or project.startswith(("./", "../"))):
            project = str((Path(folder) / project).resolve())
        scope = operator_scope(agent=self.agent, project=project, sources=self.sources or None)
        if not self.this_repo:
            return scope
        if repo := repo_on_disk(folder):
            return narrow(scope, operator_scope(repo=repo))
        if Path.home().is_relative_to(folder):  # where some clients start all their servers
            raise ConfigError(
                f"--this-repo would limit nothing, as the current folder is {folder}; "
                "name the repository with --project"
            )
        return narrow(scope, operator_scope(project=presumed_repo(folder)))


def narrow(a: Scope, b: Scope) -> Scope:
    """What both scopes hold."""
    if EVERYTHING in (a, b):
        return b if a == EVERYTHING else a
    return Scope(a.conditions + b.conditions, sql=a.sql and b.sql, label=f"{a.label}; {b.label}")


def source_matches(entries: Iterable[str], source_agent: str) -> bool:
    path = _source_path(source_agent)
    return any(entry == "*" or path.startswith(_source_path(entry)) for entry in entries)


def sql_refusal(scope: Scope) -> RecallError:
    return RecallError(
        "forbidden",
        'pond_sql needs tools.sessions.visibility "all", outside groups, sandboxes and shared keys '
        f"(scope: {scope.label}); use pond_search instead",
    )


def _source_path(source: str) -> str:
    harness, slash, rest = f"{source}/".partition("/")
    return ALIASES.get(harness, harness) + slash + rest


def _unidentified(cause: str) -> RecallError:
    return RecallError("forbidden", f"cannot tell who is calling: {cause}")


def _names(caller: Caller, stored_key: str | None) -> tuple[str, ...]:
    """The caller's keys, the stored one first. Older hosts give tools an alias of a direct chat's
    key, and record that alias as the parent of what the chat spawns."""
    if caller.session_key and not keys.is_whole(caller.session_key):
        raise _unidentified("session_key is not of the form agent:<agent>:<rest>")
    given = (stored_key, caller.session_key)
    names = tuple(dict.fromkeys(key for key in given if key and keys.is_whole(key)))
    if not names:
        raise _unidentified("session_id leads to no session key; send session_key too")
    if any(map(keys.is_subagent, names)):
        raise RecallError("forbidden", "subagents cannot recall sessions; ask the parent agent")
    return names


def _agent(caller: Caller, names: tuple[str, ...]) -> str:
    agents = {keys.agent_of(name) or (caller.agent_id or "").lower() for name in names}
    if len(agents) > 1 or "" in agents:
        raise _unidentified("its key and its id do not name one agent")
    return agents.pop()


def _by_visibility(
    caller: Caller, agent: str, names: tuple[str, ...]
) -> tuple[SessionSet | None, str]:
    own = names[0]
    match caller.visibility:
        case "self":
            return SessionSet(agent, own), "this chat"
        case "tree" if not keys.is_main(own):
            return SessionSet(agent, own, names), _OWN_TREE
        case "agent":
            return SessionSet(agent, whole_agent=True), "this agent"
        case "all" if caller.agent_to_agent.enabled:
            allow = tuple(pattern.strip() for pattern in caller.agent_to_agent.allow)
            if not allow or "*" in allow:
                return None, "every agent"
            if _is_listed(allow, agent):
                sessions = SessionSet(agent, own, names, whole_agent=True, other_agents=allow)
                return sessions, "this agent and those that agentToAgent allows"
    return SessionSet(agent, own, names, whole_agent=True), "this agent and the sessions it spawned"


def _passes(condition: Condition, owner: Owner) -> bool:
    return (
        source_matches(condition.sources, owner.source_agent)
        and (condition.sessions is None or _is_inside(condition.sessions, owner))
        and (condition.direct_chats or not keys.is_direct(owner.project))
        and (condition.chats or not is_chat(owner))
        and (condition.agent is None or condition.agent.lower() == _agent_of(owner))
        and (condition.project is None or _is_under(condition.project, owner.project))
        and (condition.repo is None or _is_under(condition.repo, owner.repo))
    )


def _is_inside(sessions: SessionSet, owner: Owner) -> bool:
    agent = _agent_of(owner)
    if agent is None:
        return False
    if agent == sessions.agent and (sessions.whole_agent or owner.project == sessions.key):
        return True
    if owner.parent_key in sessions.spawned_by and keys.is_whole(owner.project):
        # Every agent has a `global`, so that key cannot vouch for a child under another agent.
        return agent == sessions.agent or owner.parent_key != keys.GLOBAL
    return _is_listed(sessions.other_agents, agent)


def _agent_of(owner: Owner) -> str | None:
    """None for other harnesses, whose folder may be named like a key."""
    if not source_matches(["openclaw"], owner.source_agent):
        return None
    return keys.agent_of(owner.project) or (owner.agent_id or "").lower() or None


def _is_listed(patterns: Iterable[str], agent: str) -> bool:
    """As the host has it: `*` is the only wildcard, and only patterns with one ignore case."""
    return any(
        fnmatchcase(agent, pattern.lower().replace("[", "[[]").replace("?", "[?]"))
        if "*" in pattern
        else pattern == agent
        for pattern in patterns
    )


def _is_under(wanted: str, found: str | None) -> bool:
    if found is None:
        return False
    return found == wanted or (
        wanted.startswith("/") and f"{found}/".startswith(f"{wanted.rstrip('/')}/")
    )
