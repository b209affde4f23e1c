"""Make the files in this folder: a store and a backup, as release 0.1.0 writes them.

python -m tests.store.format_1.make PATH/TO/0.1.0/bin/pondpool /tmp/ines
"""

import shutil
import subprocess
import sys
from pathlib import Path

import zstandard

from tests.store.histories import append, filler, line, uid
from tests.store.sides import session_with_output, side_file, type_prompt
from tests.support.history import write_session

HERE = Path(__file__).parent


def write_sources(home):
    """Release 0.1.0 reads neither the side files nor the prompt history among these."""
    append(session_with_output(home, "kept", "celadon"), filler("kept", range(5, 180), words=8))
    write_session(home, "chat", ["Is the kiln cool?", "It is at ninety degrees."])
    session_with_output(home, "erased", "tenmoku")
    side_file(home, "erased", "session-memory/summary.md", "All about tenmokunotes")
    side_file(home, "erased", "subagents/agent-a1.jsonl", line("task", "Count the shelves"))
    side_file(home, "erased", "subagents/agent-a1.meta.json", '{"description":"tenmokutask"}')
    type_prompt(home, "erased", "Run the suite of erased")
    type_prompt(home, "erased", "/btw what is tenmokuaside", second=1)
    append(
        session_with_output(home, "part", "shino"),
        line("secret", "Look at this\nthe door code is oribecode\nand open up", second=60),
        line("after", "Now fire the raku", second=120),
    )
    paste = {"1": {"id": 1, "type": "text", "content": "the door code is oribecode"}}
    typed = "Look at this [Pasted text #1 +1 lines] and open up"
    type_prompt(home, "part", typed, second=60, pastedContents=paste)
    type_prompt(home, "part", "/btw what is a stoneware", second=100)


def main(program, home):
    home.mkdir()
    write_sources(home)

    def run(*arguments):
        environment = {"HOME": str(home), "PONDPOOL_POND_MODE": "builtin"}
        subprocess.run([program, *arguments], env=environment, check=True)

    run("forget", "erased", "--yes")
    run("forget", "--message", uid("secret"), "--yes")
    run("backup", str(home / "backup.sqlite"))
    for path in (home / "backup.sqlite", home / ".local/share/pondpool/archive.sqlite"):
        (HERE / f"{path.name}.zst").write_bytes(zstandard.compress(path.read_bytes(), 19))
    shutil.rmtree(home)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
