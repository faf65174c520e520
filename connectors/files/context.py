"""A `Context` as JSON, with the same field names."""

from pathlib import Path

import msgspec

from connectors.context import Context


def read_context(path: Path) -> Context:
    return msgspec.json.decode(Path(path).read_bytes(), type=Context)


def write_context(path: Path, context: Context) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(context)) + b"\n")
