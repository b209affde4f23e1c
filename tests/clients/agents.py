"""Each real client: its settings for the scripted model, its commands, and its tools' names."""

import json
import re
import shutil
import uuid

from tests.clients.protocols import Step

KEY = "dummy-key"


class Agent:
    """Making one sets the client up in a lab. `start` and `fork` give the new session's id."""

    host: str
    """Its name in `pondpool install`."""
    source: str
    root: str
    """Where `restore` puts its sessions, below the home."""
    history: tuple[str, ...] = ()
    """What it keeps of sessions, below the root. By default, all that is there."""
    unrecorded: tuple[str, ...] = ()
    """The kinds of request whose tokens it writes nowhere."""
    keeps_long_output = True
    fork = compact = delegate = None

    def __init__(self, lab):
        self.lab = lab
        self.url = lab.model.url
        lab.environment |= self.set_up()

    def delete_history(self):
        root = self.lab.home / self.root
        found = [path for pattern in self.history or ["*"] for path in root.glob(pattern)]
        assert found
        for path in found:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def restore(self, session):
        self.lab.pondpool("restore", session, "--to", self.lab.home / self.root)

    def recall(self, tool, **arguments):
        """The steps by which the model calls one of pondpool's tools."""
        return [Step(tool=f"mcp__pondpool__{tool}", arguments=arguments)]

    def _path(self, file):
        return str(self.lab.project / file)


def _first(key, printed):
    return re.search(rf'"{key}": ?"([^"]+)"', printed)[1]


class Claude(Agent):
    host, source, root, history = "claude", "claude-code", ".claude", ("projects",)

    def set_up(self):
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def start(self, prompt, *flags):
        allowed = ["--permission-mode", "default", "--allowedTools", "Bash,Read,Write,Agent"]
        printed = self.lab.run("claude", "-p", prompt, "--output-format", "json", *flags, *allowed)
        return _first("session_id", printed)

    def resume(self, session, prompt):
        self.start(prompt, "--resume", session)

    def fork(self, session, prompt):
        return self.start(prompt, "--resume", session, "--fork-session")

    def compact(self, session):
        self.resume(session, "/compact")

    def shell(self, command):
        return Step(tool="Bash", arguments={"command": command})

    def write(self, file, content):
        return Step(tool="Write", arguments={"file_path": self._path(file), "content": content})

    def delegate(self, task, answer):
        given = {"description": "Count", "prompt": task, "subagent_type": "general-purpose"}
        return [Step(tool="Agent", arguments=given)], Step(answer)


class Codex(Agent):
    host, source, root = "codex", "codex", ".codex"
    history = ("sessions", "*.sqlite*", "*.jsonl")
    keeps_long_output = False

    def set_up(self):
        self.lab.write(
            ".codex/config.toml",
            f"""
            model_provider = "mock"
            check_for_update_on_startup = false
            sandbox_mode = "danger-full-access"  # its commands are the tests' own
            analytics.enabled = false
            features.plugins = false

            [model_providers.mock]
            name = "mock"
            base_url = "{self.url}/v1"
            env_key = "MOCK_KEY"
            wire_api = "responses"
            """,
        )
        return {"MOCK_KEY": KEY}

    def start(self, *arguments):
        return _first("thread_id", self.lab.run("codex", "exec", "--json", *arguments))

    def resume(self, session, prompt):
        self.start("resume", session, prompt)

    def fork(self, session, prompt):
        return self.start("fork", session, prompt)

    def compact(self, session):
        self.start("-c", "model_auto_compact_token_limit=1000", "resume", session, "Go on")

    def shell(self, command):
        return self._script("exec_command", {"cmd": command})

    def write(self, file, content):
        patch = f"*** Begin Patch\n*** Add File: {file}\n+{content}\n*** End Patch\n"
        return self._script("apply_patch", patch)

    def delegate(self, task, answer):
        spawn = Step(
            tool="collaboration.spawn_agent", arguments={"task_name": "a", "message": task}
        )
        return [spawn, Step(tool="collaboration.wait_agent")], Step(answer)

    def recall(self, tool, **arguments):
        return [self._script(f"mcp__pondpool__{tool}", arguments)]

    def _script(self, tool, arguments):
        """Its default model calls every tool from a script."""
        return Step(tool="exec", arguments=f"text(await tools.{tool}({json.dumps(arguments)}));")


class OpenCode(Agent):
    host, source, root = "opencode", "opencode", ".local/share/opencode"
    unrecorded = ("title",)

    def set_up(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": KEY},
            "models": {"m1": {"limit": {"context": 200_000, "output": 8000}}},
        }
        settings = {"share": "disabled", "model": "mock/m1", "enabled_providers": ["mock"]}
        self.lab.write(
            ".config/opencode/opencode.json", settings | {"provider": {"mock": provider}}
        )
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        return {f"OPENCODE_DISABLE_{each}": "1" for each in off}

    def start(self, *arguments):
        return _first("sessionID", self.lab.run("opencode", "run", "--format", "json", *arguments))

    def resume(self, session, prompt):
        self.start("--session", session, "--model", "mock/m1", prompt)

    def fork(self, session, prompt):
        return self.start("--session", session, "--fork", prompt)

    def restore(self, session):
        super().restore(session)
        [file] = (self.lab.home / self.root).rglob(f"{session}.json")
        self.lab.run("opencode", "import", file)

    def shell(self, command):
        return Step(tool="bash", arguments={"command": command, "description": "Run it"})

    def write(self, file, content):
        return Step(tool="write", arguments={"filePath": self._path(file), "content": content})

    def delegate(self, task, answer):
        given = {"description": "Count", "prompt": task, "subagent_type": "general"}
        return [Step(tool="task", arguments=given)], Step(answer)

    def recall(self, tool, **arguments):
        return [Step(tool=f"pondpool_{tool}", arguments=arguments)]


class Pi(Agent):
    host, source, root = "pi", "pi", ".pi/agent/sessions"
    keeps_long_output = False

    def set_up(self):
        model = {"id": "m1", "reasoning": True, "contextWindow": 200_000, "maxTokens": 8000}
        provider = {"baseUrl": f"{self.url}/v1", "api": "openai-completions", "apiKey": KEY}
        self.lab.write(
            ".pi/agent/models.json", {"providers": {"mock": provider | {"models": [model]}}}
        )
        self.lab.write(".pi/agent/settings.json", {"defaultProvider": "mock", "defaultModel": "m1"})
        return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}

    def start(self, prompt, *flags):
        return _first("id", self.lab.run("pi", *flags, "--mode", "json", "-p", prompt))

    def resume(self, session, prompt):
        self.start(prompt, "--session", session)

    def fork(self, session, prompt):
        return self.start(prompt, "--fork", session)

    def shell(self, command):
        return Step(tool="bash", arguments={"command": command})

    def write(self, file, content):
        return Step(tool="write", arguments={"path": file, "content": content})

    def recall(self, tool, query):
        """It has no MCP client, so the model runs the command that the skill teaches."""
        skill = (self.lab.home / ".pi/agent/skills/pondpool/SKILL.md").read_text()
        command = re.search(rf"(?m)^.* --no-chats {tool.removeprefix('pond_')} ", skill)[0]
        return [self.shell(command + query)]


class Gemini(Agent):
    host, source, root, history = "gemini", "gemini-cli", ".gemini", ("tmp/*/chats",)

    def set_up(self):
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        self.lab.write(".gemini/settings.json", settings)
        return {
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_MODEL": "gemini-2.5-pro",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def start(self, prompt):
        session = str(uuid.uuid4())
        self.lab.run(self.host, "--yolo", "-p", prompt, "--session-id", session)
        return session

    def resume(self, session, prompt):
        self.lab.run(self.host, "-p", prompt, "--resume", session)

    def shell(self, command):
        return Step(tool="run_shell_command", arguments={"command": command})

    def write(self, file, content):
        return Step(
            tool="write_file", arguments={"file_path": self._path(file), "content": content}
        )

    def delegate(self, task, answer):
        call = Step(tool="invoke_agent", arguments={"agent_name": "generalist", "prompt": task})
        return [call], Step(tool="complete_task", arguments={"result": {"response": answer}})

    def recall(self, tool, **arguments):
        return [Step(tool=f"mcp_pondpool_{tool}", arguments=arguments)]


class Qwen(Gemini):
    host, source, root, history = "qwen", "qwen-code", ".qwen", ("projects", "tmp")
    recall = Agent.recall

    def set_up(self):
        settings = {
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "openai"}},
            "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
        }
        self.lab.write(".qwen/settings.json", settings)
        return {
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_MODEL": "qwen3-vl-plus",
        }

    def delegate(self, task, answer):
        given = {"description": "Count", "prompt": task, "subagent_type": "general-purpose"}
        return [Step(tool="agent", arguments=given)], Step(answer)


class Copilot(Agent):
    host, source, root = "copilot", "copilot-cli", ".copilot"
    history = ("session-state", "session-store.db*")
    keeps_long_output = False

    def set_up(self):
        return {
            "COPILOT_PROVIDER_BASE_URL": f"{self.url}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "claude-sonnet-4",
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
        }

    def start(self, prompt):
        session = str(uuid.uuid4())
        self.lab.run("copilot", "--allow-all-tools", "-p", prompt, "--session-id", session)
        return session

    def resume(self, session, prompt):
        self.lab.run("copilot", "-p", prompt, f"--resume={session}")

    def shell(self, command):
        return Step(tool="bash", arguments={"command": command, "description": "Run it"})

    def write(self, file, content):
        return Step(tool="create", arguments={"path": self._path(file), "file_text": content})

    def delegate(self, task, answer):
        given = {
            "name": "a",
            "description": "Count",
            "prompt": task,
            "agent_type": "general-purpose",
        }
        return [Step(tool="task", arguments=given)], Step(answer)

    def recall(self, tool, **arguments):
        return [Step(tool=f"pondpool-{tool}", arguments=arguments)]


AGENTS = {kind.host: kind for kind in (Gemini, Qwen, OpenCode, Copilot, Claude, Codex, Pi)}
"""The slowest come first, so that the tests' processes end together."""
