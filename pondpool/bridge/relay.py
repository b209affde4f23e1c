"""Copy lines between stdio and a socket, and carry the session over when the socket is lost."""

import json
import os
import select
import socket
import time

from pondpool.bridge import sockets
from pondpool.bridge.upstream import dial_service, is_frozen, start_own

MAX_LINE_BYTES = 4 << 20
RESTART_SECONDS = 5.0  # how long a call waits for the service to come back
MAX_LOSSES = 3  # with no answer between them: the call itself may be what ends the service
SILENCE_SECONDS = 5.0  # how long a call waits before the service is asked for a sign of life
FROZEN_SECONDS = 10.0  # how long it has to give one

_STDIN, _STDOUT = 0, 1
_CHUNK_BYTES = 1 << 16
_TAIL_BYTES = 256
_REPLAYED = "pondpool-bridge-replay"

RequestId = int | str


class Relay:
    """Every tool is safe to repeat, so what a lost service left unanswered is sent again."""

    def __init__(
        self, peer: socket.socket, path: str, flags: dict[str, object], arguments: list[str]
    ) -> None:
        self._peer: socket.socket | None = peer
        self._service_path: str | None = path  # None once the peer is a child of our own
        self._heard_at = time.monotonic()
        self._flags = flags
        self._arguments = arguments
        self._from_client = bytearray()
        self._from_peer = b""
        self._to_peer = bytearray()
        self._handshake = b""
        self._unanswered: dict[RequestId, bytes] = {}
        self._client_done = False
        self._losses = 0
        peer.setblocking(False)

    def run(self) -> int:
        """Return the exit code."""
        try:
            while not self._client_done or self._peer or self._unanswered:
                if self._peer is None and self._service_path is None:
                    return 1  # it has said why on stderr
                if self._peer is None and (self._unanswered or self._to_peer):
                    self._reconnect()
                self._step()
                self._check_service()
        except (BrokenPipeError, ConnectionResetError):
            pass  # the client is gone
        return 0

    def _step(self) -> None:
        poll = select.poll()
        poll.register(_STDOUT, 0)  # errors alone
        if not self._client_done and len(self._to_peer) < MAX_LINE_BYTES:
            poll.register(_STDIN, select.POLLIN)
        if self._peer:
            poll.register(self._peer, select.POLLIN | (select.POLLOUT if self._to_peer else 0))
        for fd, events in poll.poll(1000 if self._unanswered else None):
            if fd == _STDOUT:
                raise BrokenPipeError
            if fd == _STDIN:
                self._read_client()
            elif self._peer and events != select.POLLOUT:
                self._read_peer(self._peer)
        if self._peer:
            self._write_peer(self._peer)

    def _check_service(self) -> None:
        """End the calls that a frozen service holds. The next call finds another peer."""
        if not (self._peer and self._service_path and self._unanswered):
            return
        if time.monotonic() < self._heard_at + SILENCE_SECONDS:
            return
        if is_frozen(self._service_path, FROZEN_SECONDS):
            _, pid = sockets.owner(self._service_path)
            for request_id, line in list(self._unanswered.items()):
                if _parse(line).get("method") == "tools/call":
                    self._settle(request_id)
                    _write_out(_timed_out(request_id, pid))
            self._drop(self._peer)
        self._heard_at = time.monotonic()

    def _read_client(self) -> None:
        data = os.read(_STDIN, _CHUNK_BYTES)
        self._client_done = not data
        *ends, rest = (data or b"\n").split(b"\n")
        for end in ends:
            self._forward(bytes(self._from_client + end + b"\n"))
            self._from_client.clear()
        self._from_client += rest
        # Enough is kept for the service to see that it is too long, and to find its id.
        del self._from_client[MAX_LINE_BYTES + 1 : -_TAIL_BYTES]

    def _forward(self, line: bytes) -> None:
        if line.isspace():
            return
        self._to_peer += line
        message = _parse(line) if len(line) <= MAX_LINE_BYTES else {}
        method, params = message.get("method"), message.get("params")
        if method == "notifications/cancelled" and isinstance(params, dict):
            self._settle(params.get("requestId"))
        elif method == "notifications/initialized" and self._handshake.count(b"\n") == 1:
            self._handshake += line
        elif isinstance(method, str) and (request_id := _as_id(message.get("id"))) is not None:
            if not self._unanswered:
                self._heard_at = time.monotonic()
            self._unanswered[request_id] = line
            if method == "initialize":
                self._handshake = json.dumps(message | {"id": _REPLAYED}).encode() + b"\n"

    def _write_peer(self, peer: socket.socket) -> None:
        try:
            if self._to_peer:
                del self._to_peer[: peer.send(self._to_peer)]
            if self._client_done and not self._to_peer:
                peer.shutdown(socket.SHUT_WR)
        except BlockingIOError:
            pass
        except OSError:
            self._to_peer.clear()  # reading finds the end, after any answers that did come

    def _read_peer(self, peer: socket.socket) -> None:
        try:
            data = peer.recv(_CHUNK_BYTES)
        except OSError:
            data = b""
        if not data:
            self._drop(peer)
            return
        self._heard_at = time.monotonic()
        *lines, self._from_peer = (self._from_peer + data).split(b"\n")
        for line in lines:
            if (request_id := _parse(line).get("id")) != _REPLAYED:
                self._settle(request_id)
                self._losses = 0
                _write_out(line + b"\n")

    def _drop(self, peer: socket.socket) -> None:
        peer.close()
        self._peer, self._from_peer = None, b""
        self._to_peer.clear()
        self._losses += 1

    def _reconnect(self) -> None:
        service = None
        deadline = time.monotonic() + RESTART_SECONDS
        while self._losses < MAX_LOSSES and time.monotonic() < deadline:
            if service := dial_service(self._flags):
                break
            time.sleep(0.1)
        self._peer, self._service_path = service or (start_own(self._arguments), None)
        self._peer.setblocking(False)
        fresh = bytes(self._to_peer)
        again = (line for line in self._unanswered.values() if line not in fresh)
        self._to_peer = bytearray().join([self._handshake, *again, fresh])

    def _settle(self, request_id: object) -> None:
        if (known := _as_id(request_id)) is not None:
            self._unanswered.pop(known, None)


def _timed_out(request_id: RequestId, pid: int) -> bytes:
    text = f"timeout: the pondpool service (pid {pid}) does not respond; try again"
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "result": result}).encode() + b"\n"


def _write_out(data: bytes) -> None:
    while data:
        try:
            data = data[os.write(_STDOUT, data) :]
        except BlockingIOError:
            select.select([], [_STDOUT], [])


def _parse(line: bytes) -> dict[str, object]:
    try:
        message = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def _as_id(value: object) -> RequestId | None:
    """Only ids that come back as they went: no other could ever be settled."""
    if isinstance(value, str):
        return value if value.isprintable() else None
    return value if type(value) is int else None
