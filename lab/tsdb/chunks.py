"""Prometheus's XOR chunks, which store times as deltas of deltas and values as the bits that changed.

A value is the 64 bits of a float, so that a stale marker stays distinct from other NaNs. Encoding and
decoding are cached, since most series of a target are constant and have the same chunks.
"""

from collections.abc import Sequence
from functools import lru_cache

from lab.tsdb.wire import Reader, uvarint, varint

_WIDTHS = {"10": 14, "110": 17, "1110": 20, "1111": 64}  # of a delta of deltas, by its prefix


@lru_cache(maxsize=4096)
def decode(chunk: bytes) -> tuple[Sequence[int], Sequence[int]]:
    """Return a chunk's times and values."""
    head = Reader(chunk)
    count, time, value = head.fixed(2), head.varint(), head.fixed(8)
    step = head.uvarint() if count > 1 else 0
    rest = head.read()
    bits = f"{int.from_bytes(rest):0{8 * len(rest)}b}"
    times, values = [time], [value]
    at = leading = size = 0
    for number in range(1, count):
        if number > 1:
            if bits[at] == "0":
                at += 1
            else:
                prefix = next(prefix for prefix in _WIDTHS if bits.startswith(prefix, at))
                width = _WIDTHS[prefix]
                at += len(prefix) + width
                change = int(bits[at - width : at], 2)
                step += change - (1 << width) if change > 1 << width - 1 else change
        if bits[at] == "0":
            at += 1
        else:
            if bits[at + 1] == "1":  # otherwise the same bits change as last time
                leading, size = int(bits[at + 2 : at + 7], 2), int(bits[at + 7 : at + 13], 2) or 64
                at += 11
            at += 2 + size
            value ^= int(bits[at - size : at], 2) << 64 - leading - size
        time += step
        times.append(time)
        values.append(value)
    return times, values


@lru_cache(maxsize=4096)
def encode(times: tuple[int, ...], values: tuple[int, ...]) -> bytes:
    head = len(times).to_bytes(2) + varint(times[0]) + values[0].to_bytes(8)
    if len(times) == 1:
        return head
    parts = [_changed_bits(values[0] ^ values[1])]
    for number in range(2, len(times)):
        change = times[number] - 2 * times[number - 1] + times[number - 2]
        parts.append(_delta_of_delta(change) + _changed_bits(values[number] ^ values[number - 1]))
    bits = "".join(parts)
    bits += "0" * (-len(bits) % 8)
    return head + uvarint(times[1] - times[0]) + int(bits, 2).to_bytes(len(bits) // 8)


@lru_cache(maxsize=4096)
def _delta_of_delta(change: int) -> str:
    if not change:
        return "0"
    prefix, width = next(pair for pair in _WIDTHS.items() if change.bit_length() < pair[1])
    return f"{prefix}{change % (1 << width):0{width}b}"


def _changed_bits(xor: int) -> str:
    if not xor:
        return "0"
    leading = min(64 - xor.bit_length(), 31)
    middle = f"{xor:064b}"[leading:].rstrip("0")
    return f"11{leading:05b}{len(middle) % 64:06b}{middle}"
