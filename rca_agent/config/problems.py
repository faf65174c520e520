"""Pydantic's findings, in the words of someone who is editing config.yaml."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, get_args

from connectors.settings import Section


def explain(problem: Mapping[str, Any], root: type[Section]) -> str:
    location = problem["loc"]
    if location[:1] == ("sources",):
        location = location[:2] + location[3:]  # without the tag of the source's type
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    key = key if key.isprintable() else repr(key)
    if problem["type"] == "extra_forbidden":
        known = _keys_at(root, location[:-1])
        guess = get_close_matches(str(location[-1]), known, n=1)
        return f"{key} is unknown (" + (
            f"did you mean {guess[0]}?)" if guess else f"known: {', '.join(known)})"
        )
    plain = {
        "model_type": "must hold `key: value` lines",
        "tuple_type": "must be a list",
        "missing": "must be set",
    }
    return f"{key}: {plain.get(problem['type'], problem['msg'].removeprefix('Value error, '))}"


def _keys_at(section: type[Section], location: tuple[int | str, ...]) -> list[str]:
    for part in location:
        if part in section.model_fields:
            section = section_in(section.model_fields[str(part)].annotation) or section
    return [field.alias or name for name, field in section.model_fields.items()]


def section_in(annotation: object) -> type[Section] | None:
    """The section that a field holds, alone, optionally or in a list."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)
