"""The integers and checksums of Prometheus's files."""

from functools import reduce
from io import BytesIO

_CASTAGNOLI = 0x82F63B78
_CRC_TABLE = [
    reduce(lambda crc, _: crc >> 1 ^ (_CASTAGNOLI if crc & 1 else 0), range(8), byte) for byte in range(256)
]


def checked(content: bytes) -> bytes:
    """Append the CRC-32C of the content."""
    crc = 0xFFFFFFFF
    for byte in content:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return content + (crc ^ 0xFFFFFFFF).to_bytes(4)


def uvarint(number: int) -> bytes:
    found = bytearray()
    while number > 0x7F:
        found.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*found, number])


def varint(number: int) -> bytes:
    return uvarint(number << 1 ^ number >> 63)


class Reader(BytesIO):
    def fixed(self, size: int) -> int:
        return int.from_bytes(self.read(size))

    def uvarint(self) -> int:
        number = shift = 0
        while (byte := self.read(1)[0]) > 0x7F:
            number |= (byte & 0x7F) << shift
            shift += 7
        return number | byte << shift

    def varint(self) -> int:
        number = self.uvarint()
        return number >> 1 ^ -(number & 1)
