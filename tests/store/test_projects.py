"""A project is the whole project, for `forget --project`, exclusions and `--repo`."""

import json

import pytest

from pondpool.config import ConfigError, load_config
from pondpool.config.repos import remote_name
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.forget import ForgetRequest, plan
from tests.sources.samples import meta, says
from tests.store.histories import append, archive_rows, line, transcript
from tests.support.shell import pondpool, pondpool_json

URL = "https://me:token@git.example/ines/client.git"


def claude(home, **folders):
    for name, cwd in folders.items():
        append(transcript(home, name), line(name, "invoice", cwd=str(cwd)))


def codex(home, name, cwd, url=URL):
    header = meta(name)
    header["payload"] |= {"cwd": str(cwd), "git": {"repository_url": url}}
    path = home / ".codex" / "sessions" / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "".join(json.dumps(entry) + "\n" for entry in (header, says("user", "invoice")))
    )


def clone(folder):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/config").write_text('[remote "origin"]\n\turl = git@git.example:ines/client\n')
    return folder


def kept_despite(*entries):
    config = load_config({"archive": {"exclude_projects": list(map(str, entries))}})
    sync(config)
    return {name for (name,) in archive_rows(config, "SELECT session_id FROM session")}


def forgotten_with(config, project):
    sync(config)
    return {
        each.archived.session_id
        for each in plan(config, ForgetRequest(project=str(project))).selections
    }


def in_repo(name):
    return {each["session_id"] for each in pondpool_json("session", "--repo", name)["sessions"]}


@pytest.mark.parametrize("folder", [r"C:\Users\ines\client", "c:/users/INES/client/"])
def test_a_windows_path_in_any_spelling(config, home, folder):
    top = r":\Users\ines\client"
    claude(home, a=f"C{top}", b=f"c{top}", c=rf"C{top}\api", other=f"C{top}2")
    assert kept_despite(folder, r"*\Client") == {"other"}
    assert forgotten_with(config, folder) == in_repo(folder) == in_repo("client") == set("abc")
    assert f"c{top}" not in pondpool("usage", "--by", "project").stdout


@pytest.mark.parametrize("is_on_disk", [True, False])
def test_work_trees_that_are_gone(config, home, is_on_disk):
    main = clone(home / "work/client") if is_on_disk else home / "work/client"
    codex(home, "main", main)
    codex(home, "tree", home / ".codex/worktrees/1a2b/client")
    codex(home, "namesake", home / ".codex/worktrees/3c4d/app", "git@git.example:ines/app")
    codex(home, "clone", clone(home / "second"))
    assert kept_despite(main) == {"namesake", "clone"}
    assert forgotten_with(config, main) == in_repo(main) == {"main", "tree"}
    assert forgotten_with(config, home / "work") == {"main", "tree"}
    assert forgotten_with(config, home / ".codex/worktrees/1a2b") == {"tree"}


def test_a_part_of_a_repository_does_not_take_its_work_trees(config, home):
    part = clone(home / "client") / "api"
    codex(home, "part", part)
    codex(home, "tree", home / ".codex/worktrees/1a2b/client")
    assert forgotten_with(config, part) == {"part"}


def test_a_deleted_work_tree_that_git_remembers_and_a_linked_folder(config, home):
    main = clone(home / "client")
    (main / ".git/worktrees/fix").mkdir(parents=True)
    (main / ".git/worktrees/fix/gitdir").write_text(f"{home}/client-fix/.git\n")
    (home / "link").symlink_to(main)
    claude(home, main=main, tree=home / "client-fix/src", other=home / "notes")
    assert kept_despite(home / "link") == {"other"}
    assert forgotten_with(config, home / "link") == {"main", "tree"}


@pytest.mark.parametrize(
    "entry", ["$HOME/work/client", "${HOME}/work//client/", "~/work/{x,client}", "*/client"]
)
def test_an_exclusion_is_expanded(home, entry):
    claude(home, a=home / "work/client/api", b=home / "work/shop")
    assert kept_despite(entry) == {"b"}


@pytest.mark.parametrize("entry", ["client", "./client", "work/*", "$UNSET/x", "", "~nobody0/x"])
def test_an_exclusion_that_can_match_nothing_is_an_error(entry):
    with pytest.raises(ConfigError, match="exclude_projects"):
        kept_despite(entry)


def test_a_remote_has_one_name():
    urls = (URL, "git@git.example:ines/client.git", "ssh://git@git.example:22/Ines/client/")
    assert set(map(remote_name, urls)) == {"git.example/ines/client"}
