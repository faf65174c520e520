"""Loads the built-in profiles, and applies the user's files to them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from connectors.errors import InputError
from connectors.prometheus.profiles.model import Profile

_BUILT_IN = Path(__file__).with_name("builtin")


def load_profiles(files: Sequence[Path]) -> dict[str, Profile]:
    """Return the profiles in order of precedence: the user's new ones, then the built-in ones with the user's
    changes.
    """
    merged, profiles = _built_in_data(), dict(_built_in())
    for path in files:
        changes = _read(path)
        merged = _merge(merged, changes)
        for name in changes:
            profiles.pop(name, None)
            if name in merged:
                profiles[name] = _validate(name, merged[name], path)
    order = [name for name in profiles if name not in _built_in()] + list(_built_in())
    return {name: profiles[name] for name in order if name in profiles}


@cache
def _built_in() -> dict[str, Profile]:
    return {name: _validate(name, data, _BUILT_IN) for name, data in _built_in_data().items()}


@cache
def _built_in_data() -> dict[str, Any]:
    """Parse all files as one document, so that a file can use the anchors of those before it."""
    return dict(
        yaml.load(b"".join(path.read_bytes() for path in sorted(_BUILT_IN.glob("*.yaml"))), yaml.CSafeLoader)
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        data = yaml.load(path.read_bytes(), yaml.CSafeLoader) or {}
    except OSError as error:
        raise InputError(f"cannot read the profiles in {path}: {error.strerror}. Check the path.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(data, dict):
        raise InputError(
            f"{path} must map the names of profiles to their settings; see docs/reference/profiles.md."
        )
    return {str(name): profile for name, profile in data.items()}


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge nested mappings. A null value removes its key."""
    merged = dict(base)
    for key, value in changes.items():
        both_maps = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_maps else value
    return {key: value for key, value in merged.items() if value is not None}


def _validate(name: str, data: object, path: Path) -> Profile:
    try:
        return Profile.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, (name, *problem["loc"])))
        raise InputError(
            f"{path}: {key}: {problem['msg']}. See docs/reference/profiles.md for the keys."
        ) from None
