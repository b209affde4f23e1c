"""Write a coding session as Claude Code does: a line for each call, and one for each result."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from hashlib import md5

START = datetime(2026, 3, 2, 12, tzinfo=UTC)


def uuid_of(name):
    return str(uuid.UUID(bytes=md5(name.encode()).digest(), version=4))


class Coding:
    """Each method adds to the file, and returns the id of the first message that it wrote."""

    def __init__(self, home, name, *, cwd="/srv/kiln", branch="main", start=START):
        self.id, self.cwd, self.branch, self.time = uuid_of(name), cwd, branch, start
        self.path = home / ".claude" / "projects" / "kiln" / f"{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.last = None
        self._count = 0

    def user(self, text):
        return self._line("user", text)

    def say(self, text, model="claude-sonnet-4-5", **usage):
        reply = {"id": f"{self.id}-{self._count}", "model": model, "usage": usage}
        return self._line("assistant", [{"type": "text", "text": text}], **reply)

    def think(self, text):
        return self._line("assistant", [{"type": "thinking", "thinking": text}])

    def call(self, tool, arguments, output="", *, failed=False):
        name = f"call{self._count}"
        use = {"type": "tool_use", "id": name, "name": tool, "input": arguments}
        made = self._line("assistant", [use])
        result = {"type": "tool_result", "tool_use_id": name, "content": output, "is_error": failed}
        self._line("user", [result])
        return made

    def run(self, command, output="", *, failed=False):
        return self.call("Bash", {"command": command}, output, failed=failed)

    def edit(self, path, old, new, output="", *, failed=False):
        arguments = {"file_path": f"{self.cwd}/{path}", "old_string": old, "new_string": new}
        return self.call("Edit", arguments, output, failed=failed)

    def _line(self, role, content, **more):
        self._count += 1
        self.time += timedelta(seconds=5)
        record = {
            "type": role,
            "uuid": uuid_of(f"{self.id}/{self._count}"),
            "parentUuid": self.last,
            "sessionId": self.id,
            "cwd": self.cwd,
            "gitBranch": self.branch,
            "timestamp": self.time.isoformat(),
            "message": {"role": role, "content": content, **more},
        }
        with self.path.open("a") as file:
            print(json.dumps(record), file=file)
        self.last = record["uuid"]
        return self.last
