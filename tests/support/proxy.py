"""A go-between that makes a daemon look older, or its connections unreliable."""

import contextlib
import socket
import socketserver
import threading

import msgpack


def messages(connection):
    unpacker = msgpack.Unpacker(strict_map_key=False, max_buffer_size=0)
    with contextlib.suppress(OSError):
        while data := connection.recv(1 << 18):
            unpacker.feed(data)
            yield from unpacker


class Proxy(socketserver.ThreadingUnixStreamServer):
    """Offers only `features`, which cannot be those that pass descriptors.

    `respond(request, response)` gives the bytes to send for a response, or None to hang up.
    `seen` lists every request and notification as (method, params).
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, daemon, features=(), respond=lambda _, response: msgpack.packb(response)):
        self.address = f"{daemon.address}-proxy"
        self.upstream, self.features, self.respond = daemon.address, list(features), respond
        self.seen = []
        super().__init__(self.address, None)
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        with socket.socket(socket.AF_UNIX) as upstream, contextlib.suppress(OSError):
            upstream.connect(self.upstream)
            responses = messages(upstream)
            for message in messages(request):
                if not self.relay(message, request, upstream, responses):
                    return

    def relay(self, message, client, upstream, responses):
        method, params = message[-2:]
        self.seen.append((method, params))
        if method == "hello" and params:
            known = {"token", "writer"} if "resume" in self.features else {"token"}
            message[-1] = [{key: value for key, value in params[0].items() if key in known}]
        upstream.sendall(msgpack.packb(message))
        if message[0] == 2:
            return True
        response = next(responses, None)
        if response and method == "hello":
            response[3]["features"] = self.features
        data = response and self.respond((method, params), response)
        client.sendall(data or b"")
        return bool(data)
