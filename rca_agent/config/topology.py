"""The `topology` section."""

from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, StringConstraints, ValidationError, field_validator, model_validator

from connectors.context import Context, Placement
from connectors.errors import InputError
from connectors.settings import Section
from rca_agent.config.file import read_settings
from rca_agent.config.problems import explain

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class TopologySettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    calls: tuple[tuple[Name, Name], ...] = ()
    """Which service calls which, such as {web: [cart, search], cart: db}, or a list of [caller, callee]."""
    placement: tuple[tuple[Name, Name], ...] = ()
    """The machines that each service runs on, such as {db: node-1, web: [node-1, node-2]}, or a list of
    [entity, node].
    """
    files: tuple[Path, ...] = ()
    """Files with more of the same: CSV with the columns caller,callee or entity,node, or YAML like this
    section. `--topology FILE` adds one.
    """

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, data: object) -> object:
        """A section may be nothing but a file's name, a list of such names, or a list of calls."""
        if isinstance(data, str | Path):
            return {"files": [data]}
        if isinstance(data, list):
            return {"files" if all(isinstance(entry, str) for entry in data) else "calls": data}
        return data

    @field_validator("calls", "placement", mode="before")
    @classmethod
    def _pairs(cls, data: object) -> object:
        if isinstance(data, dict):
            return [(one, other) for one, others in data.items() for other in _listed(others)]
        return list(map(_pair, data)) if isinstance(data, list) else data or ()

    @field_validator("files", mode="before")
    @classmethod
    def _paths(cls, data: object) -> object:
        return _listed(data)

    @cached_property
    def declared(self) -> Context:
        """The calls and placement. The files are read once, so that only a reload changes them."""
        context = Context(self.calls, tuple(Placement(entity, "", node) for entity, node in self.placement))
        for path in self.files:
            context = _read(path).over(context)
        return context

    def loaded(self, file: Path | None = None) -> "TopologySettings":
        """A copy with `file` added. It reads all files now, so that a bad one fails a start or reload."""
        files = (*self.files, file) if file else self.files
        settings = TopologySettings(calls=self.calls, placement=self.placement, files=files)
        _ = settings.declared
        return settings


def _listed(data: object) -> list[object]:
    return list(data) if isinstance(data, list | tuple) else [] if data is None else [data]


def _pair(entry: object) -> object:
    match entry:
        case {"caller": one, "callee": other} | {"entity": one, "node": other}:
            return one, other
        case [_, _]:
            return entry
    raise ValueError("each entry must be a pair of names, like [web, db]")


def _read(path: Path) -> Context:
    from connectors.files.topology import read_declared  # pandas is slow to import

    if path.suffix.lower() not in (".yaml", ".yml", ".json") or not path.exists():
        return read_declared(path)
    content = read_settings(path)
    section = content.get("topology", content)
    try:
        settings = TopologySettings.model_validate(section)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error, TopologySettings, section, None)}") from None
    if settings.files:
        raise InputError(f"{path} names further files. List them all under topology.files instead.")
    return settings.declared
