"""The settings of config.yaml, one module per section."""

import re
from collections.abc import Hashable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import Field, ValidationError, model_validator

from connectors.errors import InputError
from connectors.plugins import SourceSettings
from connectors.settings import Section
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.config.cluster import ClusterSettings
from rca_agent.config.daemon import DaemonSettings
from rca_agent.config.notifications import NotificationSettings


class Config(Section):
    sources: tuple[SourceSettings, ...] = ()
    """Where the metrics come from. --prometheus URL is short for one source with that url."""

    analysis: AnalysisSettings = Field(default_factory=AnalysisSettings)
    """How graphs are learned and causes are ranked."""

    daemon: DaemonSettings = Field(default_factory=DaemonSettings)
    """What `rca-agent serve` does."""

    notifications: NotificationSettings = Field(default_factory=NotificationSettings)
    """Where the daemon sends its answers."""

    cluster: ClusterSettings = Field(default_factory=ClusterSettings)
    """Where heavy work runs."""

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_sections(cls, data: object) -> object:
        """YAML reads a section whose lines are all commented out as null."""
        if isinstance(data, dict):
            return {
                key: value for key, value in data.items() if value is not None or key not in cls.model_fields
            }
        return data


def load_config(path: Path | str | None = None, prometheus: str | None = None, **daemon: object) -> Config:
    """The file's settings, or the defaults. `prometheus` and `daemon` are options that override them."""
    data = _read(Path(path)) if path else {}
    overrides = {key: value for key, value in daemon.items() if value is not None}
    if overrides and isinstance(data.get("daemon") or {}, dict):
        data["daemon"] = {**(data.get("daemon") or {}), **overrides}
    if prometheus is not None:
        # Credentials written for one server must not follow the option to another.
        listed = data.get("sources") if isinstance(data.get("sources"), list) else []
        entries = [entry for entry in listed or () if isinstance(entry, dict) and "options" not in entry]
        fitting = (
            entry
            for entry in entries
            if str(entry.get("url", "")).rstrip("/") in ("", prometheus.rstrip("/"))
        )
        data["sources"] = [{**next(fitting, {}), "url": prometheus}]
    return _validate(data, str(path) if path else "the command line")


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


def _read(path: Path) -> dict[str, Any]:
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


def _validate(data: dict[str, Any], source: str) -> Config:
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        problems = "; ".join(_explain(problem) for problem in error.errors()[:5])
        raise InputError(f"wrong setting in {source}: {problems}") from None


def _explain(problem: Mapping[str, Any]) -> str:
    location = problem["loc"]
    if location[:1] == ("sources",):
        location = location[:2] + location[3:]  # without the tag of the source's type
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    key = key if key.isprintable() else repr(key)
    if problem["type"] == "extra_forbidden":
        known = _keys_at(location[:-1])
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


def _keys_at(location: tuple[int | str, ...]) -> list[str]:
    section: type[Section] = Config
    for part in location:
        if part in section.model_fields:
            section = section_in(section.model_fields[str(part)].annotation) or section
    return [field.alias or name for name, field in section.model_fields.items()]


def section_in(annotation: object) -> type[Section] | None:
    """The section that a field holds, alone, optionally or in a list."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)
