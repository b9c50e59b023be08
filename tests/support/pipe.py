"""A link to one NATS server, which loses what it is told to and can be slow."""

import socket
import threading
import time
from contextlib import suppress

from support.nats import publication

ACK = b'{"stream":"any","seq":1}'


class Pipe:
    """`fate(payload)` says what becomes of each message for a stream, and of each receipt: "drop",
    "repeat", "swap" with the next, or None. Its sender is told that it was stored all the same."""

    def __init__(self, server, fate=lambda payload: None, bytes_a_second=None):
        self.port, self.fate, self.rate = server.port, fate, bytes_a_second
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"nats://127.0.0.1:{self.listener.getsockname()[1]}"
        self.heard = bytearray()  # all that clients have said, apart from payloads

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as far:
            for end in (client, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=self._answer, args=[far, client], daemon=True)
            answers.start()
            with suppress(OSError), client.makefile("rb") as lines:
                self._ask(lines, far)
            far.shutdown(socket.SHUT_WR)
            answers.join()

    def _send(self, end, data):
        time.sleep(len(data) / self.rate if self.rate else 0)
        end.sendall(data)

    def _answer(self, far, client):
        with suppress(OSError):
            while data := far.recv(1 << 16):
                self._send(client, data)

    def _ask(self, lines, far):
        held = b""
        for line in lines:
            self.heard += line
            if not line.startswith(b"PUB "):
                far.sendall(line)
                continue
            _, subject, *reply, size = line.decode().split()
            payload = lines.read(int(size) + 2)[:-2]
            ours = subject.startswith(("tensord.", "_INBOX.tensord.")) and payload
            fate = self.fate(payload) if ours else None
            said = b"".join(publication(inbox, ACK) for inbox in reply)
            if fate not in ("drop", "swap"):
                said = line + payload + b"\r\n"
            if ours:
                copy = publication(subject, payload)
                said += held + (copy if fate == "repeat" else b"")
                held = copy if fate == "swap" else b""
            self._send(far, said)
