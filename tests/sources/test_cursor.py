"""The older forms of Cursor's stores."""

import json
from contextlib import closing

import apsw

from pondpool.engine.upkeep.restore import restore
from tests.sources import homes
from tests.store.histories import traces
from tests.support.recall import LocalRecall

TEXT = """user:
<user_query>
Fire it
</user_query>

assistant:
[Thinking] Is there clay?
I will look.
[Tool call] Write
  path: /srv/kiln/made.txt
[Tool result] Write

It is lit.
"""


def test_a_text_transcript_is_told_apart_and_restores(home, config, tmp_path):
    path = home / ".cursor/projects/srv-kiln/agent-transcripts/chat.txt"
    homes.put(path, TEXT.replace("\n", "\r\n"))
    recall = LocalRecall(config)
    assert recall.rows("SELECT role, search_text FROM messages") == [
        ("user", "Fire it"),
        ("assistant", "I will look.\nIt is lit."),
    ]
    assert recall.rows("SELECT path FROM files") == [("/srv/kiln/made.txt",)]
    restore(config, "chat", tmp_path / "back", all_generations=False)
    assert next((tmp_path / "back").rglob("chat.txt")).read_bytes() == path.read_bytes()


def test_a_chat_that_names_no_folder_has_that_of_the_workspace_that_lists_it(home, config):
    path = homes.cursor(home)
    with closing(apsw.Connection(str(path))) as db:
        db.execute("UPDATE cursorDiskKV SET value = replace(value, 'workspaceIdentifier', 'x')")
    workspace = path.parents[1] / "workspaceStorage/1f"
    homes.put(workspace / "workspace.json", {"folder": "file:///srv/old%20kiln"})
    listed = json.dumps({"allComposers": [{"composerId": homes.ID}]})
    rows = [{"key": "composer.composerData", "value": listed}, {"key": "a", "value": homes.SECRET}]
    homes.tables(workspace / "state.vscdb", ItemTable=rows)
    assert LocalRecall(config).rows("SELECT project FROM sessions") == [("/srv/old kiln",)]
    assert traces(config, homes.SECRET) == []
