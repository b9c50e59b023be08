"""Feed records and a write ring, written from the protocol's description alone."""

import fcntl
import mmap
import os
import struct

import msgpack

HEADER_SIZE = 4096
HEAD, TAIL, ASLEEP, REFUSED = 0, 128, 256, 260
SEALS = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL


def record(kind, key, body):
    key = b"" if key is None else msgpack.packb(key)
    whole = struct.pack("<IHH", len(body), len(key), kind) + key + body
    return whole + bytes(-len(whole) % 8)


def message_record(method, *params):
    return record(1, None, msgpack.packb([2, method, params]))


def row_record(name, row, create=True):
    return record(2, [name, row.dtype.name, list(row.shape), create], row.tobytes())


def fields_record(name, row, create=True):
    fields = [[key, array.dtype.name, list(array.shape)] for key, array in row.items()]
    return record(5, [name, fields, create], b"".join(array.tobytes() for array in row.values()))


def scalars_record(run, values, step=None, time=1.0, **options):
    body = struct.pack(f"<qd{len(values)}d", step or 0, time, *values.values())
    return record(4 if step is None else 3, [run, list(values), options], body)


def sealed_memfd(size, seals=SEALS):
    fd = os.memfd_create("test", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, seals)
    return fd


class Ring:
    def __init__(self, writer=1, size=1 << 16):
        self.writer, self.size = writer, size
        self.fd = sealed_memfd(HEADER_SIZE + size)
        self.memory = mmap.mmap(self.fd, HEADER_SIZE + size)
        self.words = memoryview(self.memory).cast("Q")  # so that an index is stored in one piece

    def attach(self, wire):
        wire.call("open_feed", self.writer, ring=True, fds=[self.fd])
        return self

    @property
    def head(self):
        return self.words[HEAD // 8]

    @head.setter
    def head(self, position):
        self.words[HEAD // 8] = position

    @property
    def tail(self):
        return self.words[TAIL // 8]

    @property
    def room(self):
        return self.size - (self.head - self.tail)

    def flag(self, offset):
        return bool(self.memory[offset])

    def write(self, records):
        assert len(records) <= self.room
        at = self.head % self.size
        first, rest = records[: self.size - at], records[self.size - at :]
        self.memory[HEADER_SIZE + at : HEADER_SIZE + at + len(first)] = first
        self.memory[HEADER_SIZE : HEADER_SIZE + len(rest)] = rest
        self.head += len(records)
