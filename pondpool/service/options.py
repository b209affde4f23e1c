"""The flags of `pondpool mcp` that limit its client, whether it is bridged or not."""

from pathlib import Path

from msgspec import Struct

from pondpool.config import ConfigError
from pondpool.config.repos import presumed_repo, repo_on_disk
from pondpool.contract.scope import NO_CHATS, Scope
from pondpool.policy import keys
from pondpool.policy.scope import narrow, operator_reach


class Flags(Struct, frozen=True, forbid_unknown_fields=True):
    """The flags as given, which a bridge sends on to its service."""

    agent: str | None = None
    project: str | None = None
    sources: tuple[str, ...] = ()
    this_repo: bool = False
    chats: bool = False

    def scope(self, folder: str) -> Scope:
        scope = self._named(folder)
        return scope if self.reaches_chats else narrow(scope, NO_CHATS)

    @property
    def reaches_chats(self) -> bool:
        """A flag that names an agent, a session key or a harness asks for its chats too."""
        is_key = self.project == keys.GLOBAL or keys.agent_of(self.project or "")
        return bool(self.chats or self.agent or is_key or set(self.sources) - {"*"})

    def _named(self, folder: str) -> Scope:
        project = self.project
        if project and (project == "." or project.startswith(("./", "../"))):
            project = str((Path(folder) / project).resolve())
        scope = operator_reach(agent=self.agent, project=project, sources=self.sources or None)
        if not self.this_repo:
            return scope
        if repo := repo_on_disk(folder):
            return narrow(scope, operator_reach(repo=repo))
        if Path.home().is_relative_to(folder):  # where some clients start all their servers
            raise ConfigError(
                f"--this-repo would limit nothing, as the current folder is {folder}; "
                "name the repository with --project"
            )
        return narrow(scope, operator_reach(project=presumed_repo(folder)))
