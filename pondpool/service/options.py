"""The flags of `pondpool mcp` that limit its client, whether it is bridged or not."""

from pathlib import Path

from msgspec import Struct

from pondpool.config.repos import presumed_repo, repo_on_disk
from pondpool.contract.scope import Reach
from pondpool.policy.scope import narrow, operator_reach


class Flags(Struct, frozen=True, forbid_unknown_fields=True):
    agent: str | None = None
    project: str | None = None
    sources: tuple[str, ...] = ()
    this_repo: bool = False

    def reach(self, folder: str) -> Reach:
        project = self.project
        if project and (project == "." or project.startswith(("./", "../"))):
            project = str((Path(folder) / project).resolve())
        reach = operator_reach(agent=self.agent, project=project, sources=self.sources or None)
        if not self.this_repo:
            return reach
        repo = repo_on_disk(folder)
        here = operator_reach(repo=repo) if repo else operator_reach(project=presumed_repo(folder))
        return narrow(reach, here)
