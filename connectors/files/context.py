"""Reads and writes a `Context` as JSON with the same field names."""

import math
from pathlib import Path

import msgspec

from connectors.context import Context, as_context
from connectors.errors import InputError
from connectors.files.content import about, as_text, read_bytes
from connectors.files.times import read_time

_TIME_FIELDS = {"changes": "time", "alerting": "since", "faults": "onset"}


def read_context(path: Path | str) -> Context:
    with about(Path(path)):
        try:
            content = msgspec.json.decode(as_text(read_bytes(Path(path))).read(), type=dict[str, object])
            for key, field in _TIME_FIELDS.items():
                events = msgspec.convert(content.get(key) or [], list[dict[str, object]])
                content[key] = [_event(event, field) for event in events]
            return as_context(content)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(
                f"{error}. Write it as `rca-agent export` does; see docs/reference/files.md."
            ) from error


def _event(event: dict[str, object], field: str) -> dict[str, object]:
    """Normalises an event's time and kind, which deployment logs and pagers write in many ways."""
    time = event.get(field)
    if isinstance(time, str) or (isinstance(time, int | float) and time >= 1e11):
        event[field] = seconds = read_time(str(time))
        if math.isnan(seconds):
            raise InputError(f"{time!r} is not a time. Write Unix seconds or 2027-01-31T04:05:00Z.")
    if isinstance(kind := event.get("kind"), str):
        event["kind"] = kind.strip().lower()
    return event


def write_context(path: Path, context: Context) -> None:
    stated = {name: info.stated() for name, info in context.series.items()}
    content = msgspec.json.encode(vars(context) | {"series": stated}, enc_hook=float)
    path.write_bytes(msgspec.json.format(content) + b"\n")
