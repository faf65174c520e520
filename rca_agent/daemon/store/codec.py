"""Reports and graphs as compressed MessagePack, which unlike JSON keeps infinities and NaN."""

import zlib
from typing import TypeVar

import msgspec

T = TypeVar("T")


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), level=1)


def unpack(blob: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(zlib.decompress(blob), type=kind)
