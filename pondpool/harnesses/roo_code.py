"""Roo Code: a fork of Cline's editor extension."""

from pondpool.harnesses.task_folders import TaskFolders


class RooCode(TaskFolders):
    """Finds Roo Code's tasks."""

    name = "roo-code"


HARNESS = RooCode()
