"""Read the kind of signal, the unit and the statistic from the words of a metric's name."""

import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import cast

from connectors.context import Unit as Unit

_VOCABULARY = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_WORD = re.compile(r"\d(?:xx|XX)|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_KINDS = {kind: frozenset(terms) for kind, terms in _VOCABULARY["kinds"].items()}
_HINTS = {name: frozenset(terms) for name, terms in _VOCABULARY["hints"].items()}
_PERCENTILES = {name: frozenset(terms) for name, terms in _VOCABULARY["percentiles"].items()}
_BEFORE_LEVEL = _PERCENTILES["marks"] | _KINDS["latency"] | _HINTS["time"]
_TELLING_LABELS = _PERCENTILES["labels"] | _PERCENTILES["statistics"]
_FRACTION = re.compile(r"(?<!\d)0\.(\d+)")  # 0.9 is the level 90
_MINUTES = re.compile(r"\b(per|last|\d+) min\b")  # and no minimum
_KNOWN = frozenset(_VOCABULARY["fillers"].split()).union(*_KINDS.values())
_MEASURED = _HINTS["use"].union(
    {"rate", "per second"}, *(_KINDS[kind] for kind in ("errors", "restarts", "latency", "traffic"))
)


def words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def is_metric_word(word: str) -> bool:
    return word in _KNOWN or word.isdigit()


@lru_cache(maxsize=4096)
def kind_of(metric: str) -> str:
    parts = words(metric)
    terms = _terms(parts)
    kinds = [kind for kind, entries in _KINDS.items() if terms & entries]
    if "setting" in kinds and _measures(parts):
        kinds.remove("setting")
        kinds = kinds or (["saturation"] if terms & _HINTS["use"] else [])
    if "alive" in kinds and (terms & _HINTS["not_alive"] or _is_counter(parts) or "latency" in kinds):
        kinds.remove("alive")
    if "success" in kinds and "latency" in kinds and terms & _HINTS["time"]:  # of the requests that succeed
        kinds.remove("success")
    kind = kinds[0] if kinds else "unknown"
    if kind in ("disk", "memory") and terms & _HINTS["hits"] and not terms & _KINDS["setting"]:
        return "unknown" if terms & _HINTS["shares"] else "traffic"
    if kind in ("traffic", "network", "saturation", "unknown") and not _is_counter(parts):
        if terms & _HINTS["clocks"] and terms & _HINTS["time"]:
            return "unknown" if kind == "traffic" else kind
        # A queue may be measured in seconds of work, and remains a queue.
        if terms & _HINTS["time"] and (kind != "saturation" or "time" in terms):
            kind = "latency" if kinds or terms & _HINTS["work"] or "time" in parts[1:] else kind
    if kind == "latency" and terms & {"count", "bucket"}:
        return "traffic"  # a histogram's count
    if kind == "unknown" and terms & _HINTS["events"] and not terms & _HINTS["time"]:
        return "traffic"
    return kind


@lru_cache(maxsize=4096)
def unit_of(metric: str) -> Unit:
    parts = words(metric)
    terms = _terms(parts)
    unit = next((unit for unit, entries in _VOCABULARY["units"].items() if terms.intersection(entries)), "")
    if not unit and _is_counter(parts) and kind_of(metric) in ("traffic", "errors"):
        return "per_second"
    return cast(Unit, unit)


@lru_cache(maxsize=4096)
def signs_of(metric: str) -> tuple[str, ...]:
    terms = _terms(words(metric))
    signs = [sign for sign, entries in _VOCABULARY["signs"].items() if terms.intersection(entries)]
    return tuple(sign for sign in signs if sign != "certificate" or terms & _HINTS["lifetime"])


@lru_cache(maxsize=4096)
def limit_by_name(metric: str, kind: str) -> float | None:
    """Return the value at which the metric has run out, if its name tells. A node's pressure is then 1."""
    parts = words(metric)
    if kind == "unknown" and "certificate" in signs_of(metric):
        return 0.0
    if kind not in ("cpu", "memory", "disk", "saturation"):
        return None
    if parts[-2:] == ["used", "ratio"] or metric in ("disk_pressure", "memory_pressure"):
        return 1.0
    if kind == "cpu":  # its share may be of one core, and no CPU is ever used up
        return None
    if spare := _HINTS["spare"].intersection(parts):
        # Caches fill the memory that is free, and a pool with no idle connection may open more.
        is_room = "idle" not in spare if kind == "disk" else kind == "memory" and "free" not in spare
        return 0.0 if is_room else None
    return (
        {"ratio": 1.0, "percent": 100.0}.get(unit_of(metric))
        if _HINTS["filled"].intersection(parts)
        else None
    )


@lru_cache(maxsize=4096)
def what_is_limited(metric: str) -> frozenset[str]:
    """Return the words that a use shares with its limit, as `open_fds` does with `max_fds`."""
    return frozenset(words(metric)) - _HINTS["filled"] - _HINTS["bounds"]


def is_high_water_mark(metric: str) -> bool:
    return bool(_terms(words(metric)) & _HINTS["high_water"])


def harmful_direction(metric: str, kind: str) -> int:
    """1 if more is worse, -1 if less is, 0 if either can be."""
    parts = words(metric)
    if kind in ("errors", "latency", "restarts"):  # an idle timeout is a failure like any other
        return -1 if parts[-1:] == ["remaining"] or "budget" in parts else 1
    if kind in ("success", "alive") or _terms(parts) & (_HINTS["spare"] | _HINTS["wanted"]):
        return -1
    if signs := {*signs_of(metric)} - {"unready"}:
        return -1 if "certificate" in signs else 1
    return 0 if kind in ("traffic", "network", "unknown") else 1


def is_percentile(metric: str, labels: Mapping[str, str]) -> bool:
    """Whether it is a quantile, a maximum or a minimum. Most digits, as in `5xx` or `s3`, say nothing."""
    if _TELLING_LABELS.isdisjoint(labels):
        return _names_percentile(metric)
    statistics = (labels.get(name, "") for name in _PERCENTILES["statistics"])
    return any(map(labels.get, _PERCENTILES["labels"])) or any(map(_names_percentile, (metric, *statistics)))


@lru_cache(maxsize=4096)
def _names_percentile(text: str) -> bool:
    text = _FRACTION.sub(lambda found: found[1].ljust(2, "0"), text)
    parts = _MINUTES.sub("", " ".join(words(text))).split()
    levels = _PERCENTILES["levels"]
    return not _PERCENTILES["words"].isdisjoint(parts) or any(
        (first in _BEFORE_LEVEL and second in levels) or (first in levels and second in ("th", "p"))
        for first, second in pairwise(parts)
    )


def _measures(parts: list[str]) -> bool:
    """Return whether a word for a setting only says what is measured, as in `rate_limit_errors`."""
    last = max(i for i in range(len(parts)) if {parts[i], " ".join(parts[: i + 1][-2:])} & _KINDS["setting"])
    after = parts[last + 1 :]
    return _is_counter(after) or bool(_terms(after) & _MEASURED or _HINTS["shares"].intersection(parts))


def _is_counter(parts: list[str]) -> bool:
    return parts[-1:] == ["total"]


def _terms(parts: list[str]) -> set[str]:
    return {*parts, *map(" ".join, pairwise(parts))}
