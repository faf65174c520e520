"""Reports and graphs as compressed MessagePack, which unlike JSON keeps infinities and NaN."""

import zlib
from typing import TypeVar

import msgspec

from rca_agent.daemon.store.integrity import Damaged

T = TypeVar("T")


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), level=1)


def unpack(blob: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(zlib.decompress(blob), type=kind)
    except (zlib.error, msgspec.DecodeError) as error:
        raise Damaged(
            "a stored record cannot be read. Check the disk, and restore the store from a backup."
        ) from error
