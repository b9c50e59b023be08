"""A bare MessagePack-RPC client that shares no code with the product."""

import socket

import msgpack
import numpy as np
import pytest

CODES = [
    "ok", "invalid", "unknown_method", "not_found", "exists", "shape", "dtype", "limit", "timeout",
    "denied", "io", "range", "protocol", "full",
]  # fmt: skip


class Refused(Exception):
    """An error response. Its text is "CODE: message"."""

    def __init__(self, code, message, data=None):
        self.code, self.message, self.data = CODES[code], message, data
        super().__init__(f"{self.code}: {message}")


def tensor(values, dtype=None):
    array = np.asarray(values, dtype)
    return {"dtype": array.dtype.name, "shape": list(array.shape), "data": array.tobytes()}


def array(value):
    flat = np.frombuffer(value["data"], value["dtype"])
    order = value.get("layout", range(len(value["shape"]))[::-1])[::-1]
    return flat.reshape([value["shape"][axis] for axis in order]).transpose(np.argsort(order))


def metric_rows(steps, values, times=0, workers=0):
    """For `log_rows`. One time, or one worker, stands for all."""
    return {
        "step": tensor(steps, "int64"),
        "time": tensor(np.broadcast_to(times, len(steps)), "float64"),
        "worker": tensor(np.broadcast_to(workers, len(steps)), "int32"),
        "value": tensor(values),
    }


def params(arguments, options):
    return [*arguments, options] if options else list(arguments)


class Wire:
    def __init__(self, address, timeout=60, tls=None):
        """`tls` is an SSLContext."""
        self.tls = tls
        if "://" in address:
            host, port = address.partition("://")[2].rsplit(":", 1)
            self.socket = socket.create_connection((host, int(port)))
            if tls:
                self.socket = tls.wrap_socket(self.socket, server_hostname=host)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            try:
                self.socket.connect(address)
            except OSError:
                self.socket.close()
                raise
        self.socket.settimeout(timeout)
        self.unpacker = msgpack.Unpacker(strict_map_key=False, max_buffer_size=0)
        self.descriptors = []
        self.last_id = 0

    def send(self, method, /, *arguments, fds=(), **options):
        self.last_id += 1
        message = msgpack.packb([0, self.last_id, method, params(arguments, options)])
        if fds:
            socket.send_fds(self.socket, [message], fds)
        else:
            self.socket.sendall(message)
        return self.last_id

    def notify(self, method, /, *arguments, **options):
        self.socket.sendall(msgpack.packb([2, method, params(arguments, options)]))

    def response(self):
        while (message := next(self.unpacker, None)) is None:
            if self.tls:
                data, fds = self.socket.recv(1 << 18), []
            else:
                data, fds, _, _ = socket.recv_fds(self.socket, 1 << 18, 253)
            if not data:
                raise ConnectionResetError("the daemon closed the connection")
            self.descriptors += fds
            self.unpacker.feed(data)
        return message

    def result(self):
        _, _, error, result = self.response()
        if error is not None:
            raise Refused(*error)
        return result

    def call(self, method, /, *arguments, **options):
        self.send(method, *arguments, **options)
        return self.result()

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def refusal(wire, /, *arguments, **options):
    with pytest.raises(Refused) as caught:
        wire.call(*arguments, **options)
    return caught.value


def start_waiting(wire, /, *arguments, **options):
    sent = wire.send(*arguments, **options)
    assert "buffers" in wire.call("stats")  # which overtook it
    return sent
