"""A `Context` as JSON, with the same field names."""

import math
from pathlib import Path

import msgspec

from connectors.context import Context, as_context
from connectors.errors import InputError
from connectors.files.content import about, as_text, read_bytes
from connectors.files.times import read_time


def read_context(path: Path | str) -> Context:
    with about(Path(path)):
        try:
            content = msgspec.json.decode(as_text(read_bytes(Path(path))).read(), type=dict[str, object])
            changes = msgspec.convert(content.get("changes") or [], list[dict[str, object]])
            return as_context(content | {"changes": list(map(_change, changes))})
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{error}. Write it as `rca-agent export` does; see docs/files.md.") from error


def _change(change: dict[str, object]) -> dict[str, object]:
    """Changes come from deployment logs, which have their own ways to write a time."""
    time = change.get("time")
    if isinstance(time, str) or (isinstance(time, int | float) and time >= 1e11):
        change["time"] = seconds = read_time(str(time))
        if math.isnan(seconds):
            raise InputError(f"{time!r} is not a time. Write Unix seconds or 2027-01-31T04:05:00Z.")
    if isinstance(kind := change.get("kind"), str):
        change["kind"] = kind.strip().lower()
    return change


def write_context(path: Path, context: Context) -> None:
    stated = {
        name: {key: value for key, value in vars(info).items() if value is not None}
        for name, info in context.series.items()
    }
    content = msgspec.json.encode(vars(context) | {"series": stated}, enc_hook=float)
    path.write_bytes(msgspec.json.format(content) + b"\n")
