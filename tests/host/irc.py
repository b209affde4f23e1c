"""As much of an IRC server, on loopback, as a bot needs: a second channel beside Telegram."""

import contextlib
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

BOT = "pondbot"


class Irc(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.bots, self.sent = set(), []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def settings(self):
        place = {"host": "127.0.0.1", "port": self.server_address[1], "tls": False}
        return {"enabled": True, "nick": BOT, "dmPolicy": "open", "allowFrom": ["*"], **place}

    def write(self, nick, text):
        for bot in list(self.bots):  # the host's health check connects too
            bot.write(f":{nick}!{nick}@pond.test PRIVMSG {BOT} :{text}\r\n".encode())


class Handler(StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):  # a gateway that was stopped
            for line in self.rfile:
                command, _, rest = line.decode().strip().partition(" ")
                if command == "USER":
                    self.wfile.write(f":pond.test 001 {BOT} :Welcome\r\n".encode())
                    self.server.bots.add(self.wfile)
                elif command == "PRIVMSG":
                    self.server.sent.append(rest)
        self.server.bots.discard(self.wfile)
