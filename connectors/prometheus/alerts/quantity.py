"""What a query measures, and the name, kind and unit that follow from it."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

import promql_parser as ast

from connectors.context import Kind, Unit
from connectors.prometheus import promql

Outcome = Literal["error", "success", "slow", "fast"]

_OTHER_OUTCOME: dict[Outcome, Outcome] = {
    "error": "success",
    "success": "error",
    "slow": "fast",
    "fast": "slow",
}
_OUTCOME_KINDS: dict[Outcome | None, Kind] = {
    "error": "errors",
    "success": "success",
    "slow": "latency",
    "fast": "success",
}
_UNITS: dict[str, Unit] = {
    "seconds": "seconds", "milliseconds": "milliseconds", "ms": "milliseconds", "bytes": "bytes",
    "ratio": "ratio", "percent": "percent",
}  # fmt: skip
# What a unit becomes when its values are multiplied.
_SCALED: dict[tuple[Unit, float], Unit] = {
    ("ratio", 100): "percent", ("percent", 0.01): "ratio",
    ("seconds", 1000): "milliseconds", ("milliseconds", 0.001): "seconds",
}  # fmt: skip
_UNIT_WORD = re.compile(rf"_({'|'.join(_UNITS)})(?=_|$)")
_TIMING = re.compile(r"(?:^|_)(duration|latency)(?=_|$)")
_SPARE = re.compile(r"(?i)(?:_mem|_|(?<=swap))(available|avail|free|idle)(?=_|$)")
_FAILED, _SUCCEEDED = (
    re.compile(r"(?i)^\(?[45]|\|5|\[4-?5\]|err|fail|internal|unavailable"),
    re.compile(r"(?i)^\(?[123]|\[2-?3\]|^ok|success"),
)
_STATES = ("mode", "state", "phase", "reason", "condition")
_KINDS: dict[Kind, re.Pattern[str]] = {
    # Work that is ready waits in a queue, and is no sign of life.
    "alive": re.compile(r"(^|_)up$|^(?!.*(queue|messages|jobs|tasks)).*(?<!_not)_ready$"),
    "restarts": re.compile(
        r"_not_ready$|_restarts$|_(waiting|terminated)_reason|^kube_pod_status_phase(?!_running)"
    ),
}


@dataclass(frozen=True)
class Quantity:
    stem: str  # the name without a unit
    unit: Unit = ""  # of the metric, before `rate` and `scale`
    kind: Kind | None = None  # None leaves it to the words of the name
    outcome: Outcome | None = None  # which of the events it counts
    part: str = ""  # of a histogram or summary: sum, count or bucket
    rate: bool = False
    increase: bool = False
    scale: float = 1.0
    percentile: bool | None = None  # None leaves it to the words of the name

    @property
    def is_flow(self) -> bool:
        return self.rate or self.increase

    @property
    def measure(self) -> Unit:
        """The unit of its values. The count of a histogram of seconds is not in seconds."""
        return "" if self.part in ("count", "bucket") else self.unit

    @property
    def is_time(self) -> bool:
        return self.measure in ("seconds", "milliseconds")

    @property
    def is_spare(self) -> bool:
        """Whether it measures what is still free."""
        return bool(_SPARE.search(self.stem))

    @property
    def of_each_core(self) -> bool:
        return self.rate and bool(re.match(r"(node|windows)_cpu", self.stem))

    @property
    def result_unit(self) -> Unit:
        """The unit after `rate` and `scale`, or an empty string if that is uncertain."""
        unit = self.measure
        if self.rate:
            busy: Unit = "cores" if "cpu" in self.stem else "" if self.part else "ratio"
            rates: dict[Unit, Unit] = {"": "per_second", "bytes": "bytes_per_second", "seconds": busy}
            unit = rates.get(unit, "")
        return unit if math.isclose(self.scale, 1) else _SCALED.get((unit, round(self.scale, 9)), "")

    @property
    def result_kind(self) -> Kind | None:
        return _OUTCOME_KINDS.get(self.outcome) or self.kind or ("traffic" if self.part == "count" else None)

    @property
    def name(self) -> str:
        stem = _TIMING.sub("", self.stem) if self.outcome or self.part == "count" else self.stem
        outcome = "" if self.outcome and self.outcome in stem else self.outcome
        return (
            "_".join(filter(None, (stem, outcome, "increase" * self.increase, self.result_unit))).lstrip("_")
            or "value"
        )

    def statistic(self, word: str) -> "Quantity":
        """Return a mean or a quantile of what a histogram observed."""
        timed = self.unit in ("seconds", "milliseconds") or bool(_TIMING.search(self.stem))
        stem = (
            self.stem
            if _TIMING.search(self.stem) or not timed
            else self.stem.removesuffix("_time") + "_latency"
        )
        kind: Kind | None = "latency" if timed else None
        percentile = word not in ("mean", "avg")
        return Quantity(f"{stem}_{word}", self.unit, kind, scale=self.scale, percentile=percentile)

    def share(self) -> "Quantity":
        """Return this quantity as a ratio of its whole."""
        stem = _TIMING.sub("", self.stem) if self.part in ("count", "bucket") else self.stem
        return Quantity(stem, "ratio", self.kind, self.outcome, scale=self.scale)

    def rest(self) -> "Quantity":
        """Return the remainder of the whole, such as the successes for the errors."""
        if self.outcome:
            return replace(self, outcome=_OTHER_OUTCOME[self.outcome])
        if self.is_spare:
            return replace(self, stem=_SPARE.sub("_used", self.stem))
        if self.kind == "alive":
            return replace(self, stem=f"not_{self.stem}", kind="restarts")
        return replace(self, stem=f"complement_of_{self.stem}", kind="unknown")

    def complement(self, whole: float) -> "Quantity":
        """Return the number `whole` minus this.

        What is taken from 1 must be a ratio, and from 100 a percentage.
        """
        if self.unit == "percent" and whole == 100 * self.scale:
            return self.rest()
        if math.isclose(whole, self.scale):
            return replace(self.rest(), unit="ratio", rate=False)
        return Quantity(f"complement_of_{self.stem}", kind="unknown")


def of_selector(selector: ast.VectorSelector) -> Quantity:
    metric = promql.metric_of(selector).replace(".", "_") or "value"
    if ":" in metric:
        return _recorded(metric)
    quantity, pinned = _of_metric(metric), promql.equalities(selector)
    if "quantile" in pinned and re.fullmatch(r"0\.\d+", pinned["quantile"]):
        return quantity.statistic("p" + pinned["quantile"][2:].ljust(2, "0"))
    stem = "_".join((quantity.stem, *_states(selector)))
    kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(stem)), None)
    fast = quantity.part == "bucket" and any(matcher.name == "le" for matcher in selector.matchers.matchers)
    outcome = "fast" if fast and pinned.get("le") != "+Inf" else _outcome(selector)
    percentile = True if pinned.get("quantile") else None
    return replace(quantity, stem=stem, kind=kind, outcome=outcome, percentile=percentile)


def _of_metric(metric: str) -> Quantity:
    name = (
        metric.removesuffix("_total")
        if not re.search("(?i)(mem|swap|inodes|files)_?total$", metric)
        else metric
    )
    stem, _, part = name.rpartition("_")
    # pg_locks_count is a gauge, and no part of a histogram.
    if part not in ("sum", "bucket", "count") or (
        part == "count" and not (_UNIT_WORD.search(stem) or _TIMING.search(stem))
    ):
        stem, part = name, ""
    units = _UNIT_WORD.findall(stem)
    return Quantity(_UNIT_WORD.sub("", stem), _UNITS[units[-1]] if units else "", part=part)


def _recorded(metric: str) -> Quantity:
    """Interpret the name of a recording rule by the convention `level:metric:operations`."""
    parts = [part for part in metric.split(":") if part]
    quantity = _of_metric(parts[min(len(parts) - 1, len(parts) // 3)] if parts else "value")
    operations = parts[-1] if len(parts) > 1 else ""
    if "burnrate" in operations:
        timed = quantity.is_time and "request" in quantity.stem
        return Quantity(f"{_TIMING.sub('', quantity.stem)}_burn_rate", kind=None if timed else "errors")
    if level := re.search(r"p\d\d+|mean|avg|quantile", operations) if quantity.unit != "ratio" else None:
        return quantity.statistic(level[0]) if quantity.is_time or level[0][0] == "p" else quantity
    if "ratio" in operations:
        return Quantity(quantity.stem, "ratio", "errors" if "error" in quantity.stem else None)
    counted = re.search(r"_total$|(requests|errors|_count)$", metric.rpartition(":")[0])
    return replace(quantity, rate=bool(counted) and "rate" in operations, increase="increase" in operations)


def _states(selector: ast.VectorSelector) -> list[str]:
    """Return the label values that say what is counted, such as `idle` for a CPU's seconds."""
    words, pinned = [], promql.equalities(selector)
    for matcher in selector.matchers.matchers:
        negated = matcher.op in (ast.MatchOp.NotEqual, ast.MatchOp.NotRe)
        if matcher.name == "mode" and "idle" in matcher.value:
            words.append("used" if negated else "idle")
        elif matcher.name in _STATES and matcher.op == ast.MatchOp.Equal and matcher.value.isalpha():
            denied = pinned.get("status", "true").lower() in ("false", "unknown")
            words += [] if matcher.value == "true" else ["not_" * denied + matcher.value.lower()]
    return words


def _outcome(selector: ast.VectorSelector) -> Outcome | None:
    """Return whether the selector picks failed or successful requests, if either."""
    for matcher in selector.matchers.matchers:
        failed, succeeded = _FAILED.search(matcher.value), _SUCCEEDED.search(matcher.value)
        if re.search("code|status|outcome|result|classification", matcher.name) and (failed or succeeded):
            negated = matcher.op in (ast.MatchOp.NotEqual, ast.MatchOp.NotRe)
            return "error" if bool(failed) != negated else "success"
    return None
