"""A `Context` as JSON, with the same field names."""

from dataclasses import fields
from pathlib import Path

import msgspec

from connectors.context import Context
from connectors.errors import InputError
from connectors.files.content import about, as_text, read_bytes

_FIELDS = [field.name for field in fields(Context)]


def read_context(path: Path | str) -> Context:
    with about(Path(path)):
        try:
            content = msgspec.json.decode(as_text(read_bytes(Path(path))).read(), type=dict[str, object])
            # Ignoring a misspelled key would drop evidence without a word.
            if unknown := [key for key in content if key not in _FIELDS]:
                raise InputError(f"a context has no key {unknown[0]!r}. Its keys are {', '.join(_FIELDS)}.")
            given = {key: value for key, value in content.items() if value is not None}
            return msgspec.convert(given, Context, strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{error}. Write it as `rca-agent export` does; see docs/files.md.") from error


def write_context(path: Path, context: Context) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(context, enc_hook=float)) + b"\n")
