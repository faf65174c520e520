"""A block's index, in format 2: each series' labels, and where its chunks are."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lab.tsdb.wire import Reader, checked, uvarint, varint

_HEADER = bytes.fromhex("baaad70002")
_CONTENTS = struct.Struct(">6Q")  # where the sections begin; it ends the file, with its checksum
_ALIGNMENT = 16  # a series is known by its offset, divided by this


class Chunk(NamedTuple):
    first: int
    last: int
    place: int  # its file's number from 0 in the upper 32 bits, and its offset in the lower


Entry = tuple[Mapping[str, str], Sequence[Chunk]]


def decode(index: bytes) -> Iterator[Entry]:
    symbols_at, at, series_end, *_ = _CONTENTS.unpack(index[-_CONTENTS.size - 4 : -4])
    reader = Reader(index)
    reader.seek(symbols_at + 4)
    symbols = [reader.read(reader.uvarint()).decode() for _ in range(reader.fixed(4))]
    while (at := at + -at % _ALIGNMENT) < series_end:
        reader.seek(at)
        at = reader.uvarint() + reader.tell() + 4
        labels = {symbols[reader.uvarint()]: symbols[reader.uvarint()] for _ in range(reader.uvarint())}
        chunks: list[Chunk] = []
        for _ in range(reader.uvarint()):
            first = chunks[-1].last + reader.uvarint() if chunks else reader.varint()
            last = first + reader.uvarint()
            place = chunks[-1].place + reader.varint() if chunks else reader.uvarint()
            chunks.append(Chunk(first, last, place))
        yield labels, chunks


def encode(entries: Sequence[Entry]) -> bytes:
    """Encode an index. Series and labels must be in the order in which `decode` yields them."""
    symbols = sorted({text for labels, _ in entries for pair in labels.items() for text in pair})
    numbers = {symbol: uvarint(number) for number, symbol in enumerate(symbols)}
    index = bytearray(_HEADER + _section([_text(symbol) for symbol in symbols]))
    series_at, postings = len(index), defaultdict(list)
    for labels, chunks in entries:
        index += bytes(-len(index) % _ALIGNMENT)
        for pair in (("", ""), *labels.items()):  # the empty pair lists all series
            postings[pair].append((len(index) // _ALIGNMENT).to_bytes(4))
        pairs = b"".join(numbers[name] + numbers[value] for name, value in labels.items())
        entry = uvarint(len(labels)) + pairs + uvarint(len(chunks)) + b"".join(_places(chunks))
        index += uvarint(len(entry)) + checked(entry)
    postings_at, offsets = len(index), []
    for name, value in sorted(postings):
        offsets.append(uvarint(2) + _text(name) + _text(value) + uvarint(len(index)))
        index += _section(postings[name, value])
    # The two sections of label indices stay empty, since Prometheus does not read them.
    contents = _CONTENTS.pack(len(_HEADER), series_at, postings_at, postings_at, postings_at, len(index))
    return bytes(index + _section(offsets) + checked(contents))


def _places(chunks: Sequence[Chunk]) -> Iterator[bytes]:
    before = None
    for chunk in chunks:
        yield uvarint(chunk.first - before.last) if before else varint(chunk.first)
        yield uvarint(chunk.last - chunk.first)
        yield varint(chunk.place - before.place) if before else uvarint(chunk.place)
        before = chunk


def _section(items: Sequence[bytes]) -> bytes:
    content = len(items).to_bytes(4) + b"".join(items)
    return len(content).to_bytes(4) + checked(content)


def _text(text: str) -> bytes:
    return uvarint(len(text.encode())) + text.encode()
