"""Reads a YAML settings file. Any text in it may be a secret, so errors give positions and never quote it."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml

from connectors.errors import InputError

# Without the space after its colon, YAML reads a secret's line as more of the value before it.
_SWALLOWED_SECRET = re.compile(r"\s(password|bearer_token|token|secret_key)[:=]")
# Replacements for PyYAML's messages, which quote characters, anchors and tags of the file.
_PROBLEMS = {
    "found character '\\t'": "a tab cannot indent; use spaces",
    "found unexpected end of stream": "a quote is not closed",
    "mapping values are not allowed": "a colon is out of place; check the indentation, or quote the value",
    "expected <block end>": "the indentation is wrong, or text follows a quote",
    "expected ',' or": "a comma or a closing bracket is missing",
    "could not find expected ':'": "a colon and a space must follow each key",
    "found unknown escape": "a backslash needs single quotes around its value",
}


class _SafeYamlError(yaml.MarkedYAMLError):
    """A YAML error whose message was written here, and so is safe to show."""


class _StrictLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """PyYAML lets a repeated key silently replace the first, which would drop a whole section."""
        seen: dict[str, int] = {}
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"this key is set twice, first in line {seen[key.value]}"
                    raise _SafeYamlError(problem=problem, problem_mark=key.start_mark)
                seen[key.value] = key.start_mark.line + 1
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> Any:
        text = super().construct_scalar(node)
        unquoted = isinstance(node, yaml.ScalarNode) and node.style is None
        if unquoted and (swallowed := _SWALLOWED_SECRET.search(text)):
            problem = f"`{swallowed[1]}` runs into the value before it; write `{swallowed[1]}: ` as a key"
            raise _SafeYamlError(problem=problem, problem_mark=node.end_mark)
        return text


def read_settings(path: Path) -> dict[str, Any]:
    try:
        data = yaml.load(path.read_bytes(), _StrictLoader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check --config.") from None
    except yaml.MarkedYAMLError as error:
        where = f"{path}, {_place(error.problem_mark)}" if error.problem_mark else path
        raise InputError(f"{where}: {_safe_message(error)}. Correct the YAML.") from None
    except Exception:  # its constructors let the errors of int(), date() and others through
        raise InputError(f"{path} is not valid YAML. Save it as UTF-8, and quote unusual values.") from None
    if data is not None and not isinstance(data, dict):
        raise InputError(f"{path} must hold sections such as `sources:` and `daemon:`; see config.yaml.")
    return data or {}


def place_of(path: Path, location: Sequence[int | str]) -> str | None:
    """The line and column of a setting, given as the keys and indexes that lead to it."""
    node, mark = yaml.compose(path.read_bytes(), yaml.SafeLoader), None
    for part in location:
        if isinstance(node, yaml.MappingNode):
            children = {str(key.value): (key.start_mark, value) for key, value in node.value}
        elif isinstance(node, yaml.SequenceNode):
            children = {str(index): (item.start_mark, item) for index, item in enumerate(node.value)}
        else:
            return None
        mark, node = children.get(str(part), (None, None))
    return _place(mark) if mark else None


def _place(mark: yaml.Mark) -> str:
    return f"line {mark.line + 1}, column {mark.column + 1}"


def _safe_message(error: yaml.MarkedYAMLError) -> str:
    problem = str(error.problem)
    if isinstance(error, _SafeYamlError):
        return problem
    known = (ours for theirs, ours in _PROBLEMS.items() if problem.startswith(theirs))
    return next(known, "this cannot be read; put a value with special characters in single quotes")
