import subprocess
import sys

SCRIPT = """
import sys
import pondpool.pool
assert not {"trio", "mcp"} & set(sys.modules), "naming the pool's types must stay cheap"

from pondpool.pool.sdk import defer_sdk_packages
defer_sdk_packages()
from pondpool.pool import open_pool
unused = {"httpx2", "starlette", "uvicorn", "cryptography"} & set(sys.modules)
assert not unused, unused

from mcp.server.lowlevel import Server
from mcp import Client, ClientSession
from mcp.server import MCPServer
assert ClientSession is pondpool.pool.worker.ClientSession
"""


def test_the_pool_needs_little_of_the_sdk_and_the_rest_still_imports():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
