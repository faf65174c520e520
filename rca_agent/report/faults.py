"""The kinds of fault that a report can name. faults.toml is their only list."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec


@dataclass(frozen=True)
class Fault:
    kind: str
    odds: float
    shows: list[str]
    summary: str
    checks: list[str]
    may: tuple[str, ...] = ()
    still: tuple[str, ...] = ()


_TABLE = tomllib.loads(Path(__file__).with_name("faults.toml").read_text(encoding="utf-8"))
FAULTS = msgspec.convert(_TABLE["fault"], list[Fault])
RESOURCES: dict[str, str] = _TABLE["resources"]
FAULT_KINDS = tuple(sorted({fault.kind for fault in FAULTS}))
[UNKNOWN_FAULT] = (fault for fault in FAULTS if fault.kind == "unknown")

if TYPE_CHECKING:
    FaultKind = str
else:
    FaultKind = Literal[FAULT_KINDS]  # so that decoders refuse other words, and schemas list these
