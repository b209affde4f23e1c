"""The corners of the scope rules that a store cannot easily be made to show."""

import pytest

from pondpool.contract.errors import RecallError
from pondpool.contract.scope import EVERYTHING, AgentToAgent, Caller, Owner
from pondpool.policy.scope import (
    admits,
    narrow,
    operator_scope,
    parse_caller,
    resolve,
    source_matches,
)

GROUP = "agent:main:discord:channel:5:thread:9"


@pytest.mark.parametrize("value", [None, "agent:main:main", [], 7, {"session_key": None}])
def test_what_is_no_caller_is_forbidden(value):
    with pytest.raises(RecallError, match="forbidden: cannot tell who is calling"):
        parse_caller(value)


def test_a_key_and_an_id_of_different_agents_are_forbidden():
    with pytest.raises(RecallError, match="forbidden"):
        resolve(Caller("agent:main:main", "s1"), "agent:ops:main")


@pytest.mark.parametrize("key", ["agent:main:main", "agent:main:slack:direct:u1", "agent:main"])
def test_a_group_gets_no_direct_chat_and_no_keyless_session_even_as_its_child(key):
    assert not admits(resolve(Caller(GROUP), None), Owner("openclaw", key, "main", GROUP))


def test_the_global_key_belongs_to_one_agent():
    scope = resolve(Caller("global", agent_id="main", sandboxed=True), None)
    assert admits(scope, Owner("openclaw", "global", "main"))
    assert not admits(scope, Owner("openclaw", "global", "ops"))
    assert not admits(scope, Owner("openclaw/subagent", "agent:ops:subagent:1", "ops", "global"))


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("o*s", True),
        (" ops ", True),
        ("*P*", True),
        ("o?s*", False),
        ("[o]*", False),
        ("op", False),
    ],
)
def test_a_star_is_the_only_wildcard(pattern, matches):
    allowed = AgentToAgent(True, ("main", pattern))
    scope = resolve(Caller("agent:main:main", visibility="all", agent_to_agent=allowed), None)
    assert admits(scope, Owner("openclaw", "agent:ops:main")) == matches


def test_sources_match_whole_names_in_either_spelling():
    assert source_matches(["codex-cli"], "codex/subagent")
    assert source_matches(["pi"], "pi-coding-agent")
    assert not source_matches(["open", "openclaw/cron"], "openclaw")
    assert not source_matches([""], "openclaw")


def test_an_operators_flags_match_exactly_and_take_in_subfolders():
    scope = operator_scope(project="/work/pond/")
    assert admits(scope, Owner("codex", "/work/pond"))
    assert admits(scope, Owner("codex", "/work/pond/docs"))
    assert not admits(scope, Owner("codex", "/work/pondpool"))
    assert not admits(operator_scope(agent="main"), Owner("openclaw", "agent:main2:main"))
    assert not admits(operator_scope(repo="/work/pond"), Owner("codex", "/work/pond"))
    assert not admits(operator_scope(sources=[]), Owner("codex", "/work/pond"))
    assert operator_scope(sources=["*"]) == EVERYTHING


def test_a_caller_only_narrows_a_token():
    caller = Caller("agent:ops:main", visibility="all", agent_to_agent=AgentToAgent(True))
    scope = narrow(operator_scope(agent="main"), resolve(caller, None))
    assert admits(scope, Owner("openclaw", "agent:main:main"))
    assert not admits(scope, Owner("openclaw", "agent:ops:main"))
    assert not narrow(operator_scope(agent="main"), resolve(Caller(GROUP), None)).sql
