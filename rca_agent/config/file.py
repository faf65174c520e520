"""Reads the YAML of a settings file."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from connectors.errors import InputError


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first, which would drop a whole section."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is set twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_settings(path: Path) -> dict[str, Any]:
    try:
        data = yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check --config.") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a secret.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r"(alias|tag|handle) '.*", r"\1 (put the value in quotes)", str(error.problem))
        raise InputError(f"{path}{line}: {problem}. Correct the YAML.") from None
    except Exception:  # its constructors let the errors of int(), date() and others through
        raise InputError(f"{path} is not valid YAML. Save it as UTF-8, and quote unusual values.") from None
    if data is not None and not isinstance(data, dict):
        raise InputError(f"{path} must hold sections such as `sources:` and `daemon:`; see config.yaml.")
    return data or {}
