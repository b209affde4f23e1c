"""What a host's config needs for agents to get the tools. Pure: it only says what to change."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from pondpool.contract.tools import TOOLS
from pondpool.openclaw import PLUGIN_ID
from pondpool.openclaw.host_config import Place, Table, at, list_at, spell, table_at

Changes = dict[Place, Any]
"""New values by their place. None unsets."""

ENTRY: Place = ("plugins", "entries", PLUGIN_ID)
POND_ENTRY: Place = ("plugins", "entries", "pond")
SUBAGENT_DENY: Place = ("tools", "subagents", "tools", "deny")

SHARED_DIRECT_CHATS = (
    "Everyone who chats with an agent directly shares one session key. Once a second person "
    "writes, each recalls only sessions that nobody else spoke in, which may be none."
)
SEPARATE_DIRECT_CHATS = "openclaw config set session.dmScope per-channel-peer"


def entry_changes(config: Table, command: str) -> Changes:
    wanted: Changes = {(*ENTRY, "enabled"): True, (*ENTRY, "config", "command"): command}
    return {place: value for place, value in wanted.items() if at(config, *place) != value} | (
        hook_changes(config)
    )


def hook_changes(config: Table) -> Changes:
    """Atoms are mined when a turn ends, which the host tells only a plugin that it trusts."""
    access = (*ENTRY, "hooks", "allowConversationAccess")
    needed = at(config, *ENTRY, "config", "atoms", "enabled") and not at(config, *access)
    return {access: True} if needed else {}


def takeover_changes(config: Table) -> Changes:
    """Disable pond's plugin, and carry over those of its settings that pondpool's lacks."""
    changes: Changes = {(*POND_ENTRY, "enabled"): False}
    for key in ("pond", "sources", "groupSessions"):
        value = at(config, *POND_ENTRY, "config", key)
        if value is not None and at(config, *ENTRY, "config", key) is None:
            changes[*ENTRY, "config", key] = value
    return changes


def allow_list_changes(config: Table) -> Changes:
    return {
        place: [*list_at(config, *place), PLUGIN_ID]
        for place in _gates(config)
        if not _covers(list_at(config, *place))
    }


def subagent_changes(config: Table) -> Changes:
    """Older hosts cache a plugin's tools across sessions, and would show them to subagents."""
    denied = list_at(config, *SUBAGENT_DENY)
    return {} if PLUGIN_ID in denied else {SUBAGENT_DENY: [*denied, PLUGIN_ID]}


def removal_changes(config: Table) -> Changes:
    scopes = [*_scopes(config), *_sandbox_scopes(config)]
    lists = [(*scope, name) for scope in scopes for name in ("allow", "alsoAllow")]
    changes: Changes = {}
    for place in [*lists, SUBAGENT_DENY]:
        entries = list_at(config, *place)
        others = [entry for entry in entries if entry != PLUGIN_ID]
        # An empty `allow` would allow every tool.
        if others != entries and (others or place[-1] != "allow"):
            changes[place] = others or None
    if at(config, "plugins", "slots", "contextEngine") == PLUGIN_ID:
        changes["plugins", "slots", "contextEngine"] = None
    return changes


def obstacles(config: Table) -> Iterator[tuple[str, str]]:
    """Settings that hide the tools and are the operator's to change: each problem, and its fix."""
    if at(config, "plugins", "enabled") is False:
        yield "All plugins are disabled.", "openclaw config set plugins.enabled true"
    for scope in _scopes(config):
        name = spell(scope)
        if _covers(list_at(config, *scope, "deny")):
            yield f"{name}.deny hides pondpool's tools.", "take them out of that list"
        if _has_narrow_profile(config, scope) and list_at(config, *scope, "allow"):
            fix = f"drop {name}.profile, or turn {name}.allow into {name}.alsoAllow"
            yield f"{name}.profile hides plugins' tools before {name}.allow is read.", fix


def shares_direct_chats(config: Table) -> bool:
    return at(config, "session", "dmScope") in (None, "main")


def _gates(config: Table) -> Iterator[Place]:
    """The lists that must name the plugin."""
    for scope in _scopes(config):
        if list_at(config, *scope, "allow"):
            yield (*scope, "allow")
        elif at(config, *scope, "alsoAllow") is not None:
            if _has_narrow_profile(config, scope) or _has_narrow_profile(config, ("tools",)):
                yield (*scope, "alsoAllow")
        elif _has_narrow_profile(config, scope):
            # A list of the agent's own would displace the common one.
            common = "byProvider" not in scope and not list_at(config, "tools", "allow")
            yield ("tools", "alsoAllow") if common else (*scope, "alsoAllow")
    agents = [("agents", "defaults"), *_agents(config)]
    if any(at(config, *agent, "sandbox", "mode") not in (None, "off") for agent in agents):
        for scope in _sandbox_scopes(config):
            if list_at(config, *scope, "allow"):
                yield (*scope, "allow")
            elif scope[0] == "tools" or at(config, *scope, "alsoAllow") is not None:
                yield (*scope, "alsoAllow")


def _agents(config: Table) -> Iterator[Place]:
    yield from (
        ("agents", "list", index) for index in range(len(list_at(config, "agents", "list")))
    )
    yield from (("agents", "entries", name) for name in table_at(config, "agents", "entries"))


def _scopes(config: Table) -> Iterator[Place]:
    for owner in [(), *_agents(config)]:
        yield (*owner, "tools")
        providers = (*owner, "tools", "byProvider")
        yield from ((*providers, name) for name in table_at(config, *providers))


def _sandbox_scopes(config: Table) -> Iterator[Place]:
    return ((*owner, "tools", "sandbox", "tools") for owner in [(), *_agents(config)])


def _has_narrow_profile(config: Table, scope: Place) -> bool:
    return at(config, *scope, "profile") not in (None, "full")


def _covers(entries: list[Any]) -> bool:
    names = (PLUGIN_ID, "group:plugins", TOOLS[0].name)
    return any(fnmatchcase(name, str(entry).lower()) for entry in entries for name in names)
