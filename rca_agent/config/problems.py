"""Turns Pydantic's validation errors into messages for someone who is editing config.yaml.

One missing space or quote turns a password into a key. So a key is quoted only if it cannot be a secret or
part of one. Any other key is identified by its position in the file.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import reduce
from itertools import takewhile
from operator import getitem
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from connectors.settings import Section
from rca_agent.config.file import place_of

Location = Sequence[int | str]

_MAX_ERRORS = 5
_SECRETS = ("password", "bearer_token", "token", "url", "secret_key")
_MESSAGES = {
    "model_type": "must hold `key: value` lines",
    "tuple_type": "must be a list",
    "missing": "must be set",
    "byte_size_unit": "write a size such as 512MiB",  # pydantic's words quote the value
}


def explain(error: ValidationError, root: type[Section], data: object, path: Path | None) -> str:
    names = set(_names_in(root))

    def describe(problem: Mapping[str, Any]) -> str:
        location = problem["loc"]
        if location[:1] == ("sources",):
            location = location[:2] + location[3:]  # without the tag of the source's type
        place = place_of(path, location) if path else None
        at = f" in {place}" if place else ""
        if problem["type"] in ("extra_forbidden", "invalid_key"):
            section, known = _dotted_path(location[:-1], data, names), _keys_at(root, location[:-1])
            key = str(location[-1])
            advice = _advice(key, known)
            if key in names or (problem["input"] is not None and _is_safe_to_quote(location, data, names)):
                return f"{section}{'.' if section else ''}{key} is unknown ({advice})"
            return f"the key{at}{f' of {section}' if section else ''} is unknown ({advice})"
        message = _MESSAGES.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        setting = _dotted_path(location, data, names)
        return f"{setting}{at if '…' in setting else ''}: {message}"

    return "; ".join(map(describe, error.errors()[:_MAX_ERRORS]))


def _dotted_path(location: Location, data: Any, names: set[str]) -> str:
    """Writes a location as a path, such as `sources[0].headers.…`. Keys that are not settings become `…`."""
    text = ""
    for part in location:
        if isinstance(data, list) and isinstance(part, int):
            text, data = f"{text}[{part}]", data[part]
        else:
            text += f".{part if part in names else '…'}"
            data = data.get(part) if isinstance(data, dict) else None
    return text.removeprefix(".")


def _is_safe_to_quote(location: Location, data: Any, names: set[str]) -> bool:
    """Whether an unknown key is safe to quote.

    It is if it looks like a misspelt setting, or is a plain word that does not follow a secret. After a
    secret, it could be the rest of that secret, cut off by a comma.
    """
    key, section = str(location[-1]), reduce(getitem, location[:-1], data)
    if not re.fullmatch("[a-z_-]+", key):
        return False
    if get_close_matches(key, [name for name in names if abs(len(name) - len(key)) <= 2], cutoff=0.75):
        return True
    before = list(takewhile(lambda other: other != key, section))
    return set(before) <= names and not any(name.startswith(_SECRETS) for name in (*before, key))


def _advice(key: str, known: list[str]) -> str:
    start = re.split(r"[:=\s]", key)[0]
    if start in known:
        return f"write `{start}: `, with a colon and a space"
    guess = get_close_matches(key.lower(), known, n=1)
    return f"did you mean {guess[0]}?" if guess else f"known: {', '.join(known)}"


def _keys_at(section: type[Section], location: Location) -> list[str]:
    for part in location:
        if part in section.model_fields:
            section = section_in(section.model_fields[str(part)].annotation) or section
    return [field.alias or name for name, field in section.model_fields.items()]


def _names_in(annotation: object) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from _names_in(field.annotation)
    for inner in get_args(annotation):
        yield from _names_in(inner)


def section_in(annotation: object) -> type[Section] | None:
    """The section class in a field's annotation, which may be optional or a list."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)
