"""Keep a service's imports to what it uses."""

import sys

from pondpool.pool.sdk import defer_sdk_packages


def trim_imports() -> None:
    """For a program to call before it imports the MCP SDK: this changes the whole process."""
    from pydantic import BaseModel

    defer_sdk_packages()
    # The SDK defines hundreds of models, and a service validates with few of them.
    BaseModel.model_config["defer_build"] = True
    # The SDK's SSE library loads this web server only to patch it, and does well without.
    sys.modules.setdefault("uvicorn", None)  # type: ignore[arg-type]
