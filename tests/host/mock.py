"""One loopback server that plays a scripted model and as much of Telegram as a bot needs."""

import contextlib
import itertools
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


class Script:
    """What the model answers once a user's message holds `cue`.

    A step is a text, a (tool, arguments) pair, or a function from the request to either.
    """

    def __init__(self, cue, steps):
        self.cue, self.steps, self.requests = cue, list(steps), []

    @property
    def results(self):
        """What the model was given for each of its tool calls."""
        return [
            next(text_of(m) for m in reversed(request["messages"]) if m["role"] == "tool")
            for request in self.requests[1:]
        ]

    @property
    def tools(self):
        return {tool["function"]["name"] for tool in self.requests[0]["tools"]}


class Mock(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.requests, self.updates, self.sent = [], [], [], []
        self.summary = "A plain summary."
        self.polled = False
        self.serial = itertools.count(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, cue, *steps):
        self.scripts.append(Script(cue, steps))
        return self.scripts[-1]

    def next_step(self, request):
        self.requests.append(request)
        if not request.get("tools"):  # a title or a summary, which must use up no step
            return self.summary
        said = "\n".join(text_of(m) for m in request["messages"] if m["role"] == "user")
        for script in reversed(self.scripts):
            if script.steps and script.cue in said:
                script.requests.append(request)
                step = script.steps.pop(0)
                return step(request) if callable(step) else step
        return "NO_REPLY"

    def telegram(self, method, body):
        match method:
            case "getMe":
                return {"id": 4242, "is_bot": True, "first_name": "Bot", "username": "test_bot"}
            case "getWebhookInfo":
                return {"url": "", "pending_update_count": 0}
            case "getChat":
                return {"id": body.get("chat_id"), "type": "supergroup"}
            case "getUpdates":
                self.polled = True
                for _ in range(10):
                    fresh = [u for u in self.updates if u["update_id"] >= body.get("offset", 0)]
                    if fresh:
                        break
                    time.sleep(0.1)
                return fresh
            case "sendMessage" | "editMessageText":
                self.sent.append(body["text"])
                chat = {"id": body["chat_id"]}
                return {"message_id": next(self.serial), "date": int(time.time()), "chat": chat}
        return True


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = json.loads(data) if data.startswith(b"{") else {}
        if self.path.endswith("/chat/completions"):
            self.complete(body)
        else:
            result = self.server.telegram(self.path.split("?")[0].rpartition("/")[2], body)
            self.reply("application/json", json.dumps({"ok": True, "result": result}))

    def do_GET(self):
        self.do_POST()

    def complete(self, request):
        step, serial = self.server.next_step(request), next(self.server.serial)
        message, finish = {"role": "assistant", "content": step}, "stop"
        if not isinstance(step, str):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            call = {"index": 0, "id": f"call{serial}", "type": "function", "function": function}
            message, finish = message | {"content": None, "tool_calls": [call]}, "tool_calls"

        def answer(**choice):
            usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
            head = {"id": f"chat{serial}", "created": 1, "model": request["model"]}
            return json.dumps(head | {"choices": [{"index": 0, **choice}], "usage": usage})

        if request.get("stream"):
            events = [answer(delta=message), answer(delta={}, finish_reason=finish), "[DONE]"]
            self.reply("text/event-stream", "".join(f"data: {event}\n\n" for event in events))
        else:
            self.reply("application/json", answer(message=message, finish_reason=finish))

    def reply(self, kind, text):
        with contextlib.suppress(ConnectionError):  # a gateway that was killed
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
