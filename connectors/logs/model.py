"""The inputs and results of a comparison of logs. Times are Unix seconds."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def __contains__(self, time: float) -> bool:
        return self.start <= time < self.end


@dataclass(frozen=True)
class Subject:
    """The entity whose logs are read, by its bare name."""

    name: str
    namespace: str | None = None
    is_node: bool = False


@dataclass(frozen=True)
class LogEntry:
    time: float
    text: str
    level: str = ""  # where the shipper keeps it apart from the line
    reason: str = ""  # an exception or an error that is kept apart from it


@dataclass(frozen=True)
class LogPattern:
    """Lines that differ only in their variable parts. Its texts come from the logs, and are untrusted."""

    template: str
    level: Level
    count: int
    quiet_count: int
    exact: bool  # false where lines were counted by the pattern's fixed words, without being read
    is_new: bool
    ratio: float | None  # of its rate in the incident to its rate before; None if it was not seen before
    first_time: float
    example: str  # a line as it was written; empty unless raw examples are turned on
    query: str | None = None
    link: str | None = None


@dataclass(frozen=True)
class LogComparison:
    """The patterns that changed. The logs are known to show nothing new only if it has no notes either."""

    patterns: tuple[LogPattern, ...] = ()
    incident_lines: int = 0
    quiet_lines: int = 0
    lines_read: int = 0
    notes: tuple[str, ...] = ()
    query: str | None = None
    link: str | None = None
