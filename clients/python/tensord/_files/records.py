"""The framing of TensorBoard's event files: a length, its checksum, an event, and its checksum."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import google_crc32c
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event

from tensord._errors import InvalidError

_HEADER = struct.Struct("<QI")
_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")


def _checksum(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def framed(event: Any) -> bytes:
    data: bytes = event.SerializeToString()
    header = _HEADER.pack(len(data), _checksum(_LENGTH.pack(len(data))))
    return header + data + _CHECKSUM.pack(_checksum(data))


def read(file: Path, size: int, holding: bytes = b"") -> Iterator[tuple[Any, int]]:
    """Each event, with the offset after it, up to a record that is cut short.

    The file counts as `size` bytes long. Records without the bytes `holding` are passed over.
    """
    with file.open("rb") as raw:
        offset = 0
        # Most records are of a few lengths, so most headers have been checked before.
        lengths: dict[bytes, int] = {}
        while len(header := raw.read(_HEADER.size)) == _HEADER.size:
            if (length := lengths.get(header)) is None:
                # A crash may leave zeros where the next record was to go.
                if offset and not any(header):
                    return
                length, checksum = _HEADER.unpack(header)
                if checksum != _checksum(header[: _LENGTH.size]):
                    raise _damaged(file, offset, "fails its checksum")
                lengths[header] = length
            if (end := offset + _HEADER.size + length + _CHECKSUM.size) > size:
                return
            data, stored = raw.read(length), raw.read(_CHECKSUM.size)
            if holding in data:
                if stored != _CHECKSUM.pack(_checksum(data)):
                    raise _damaged(file, offset, "fails its checksum")
                try:
                    event = Event.FromString(data)
                except DecodeError:
                    raise _damaged(file, offset, "is not an event") from None
                yield event, end
            offset = end


def _damaged(file: Path, offset: int, how: str) -> InvalidError:
    return InvalidError(
        f"{file.name} is damaged, or not an event file: the record at byte {offset} {how}"
    )
