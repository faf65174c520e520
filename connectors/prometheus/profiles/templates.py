"""Query templates: PromQL with placeholders such as `$rate` and `$window`."""

import math
from dataclasses import dataclass
from functools import lru_cache
from string import Template

import promql_parser as ast

from connectors.prometheus import promql


@dataclass(frozen=True, order=True)
class Cadence:
    """How often a job's series change."""

    period: float  # seconds between new values; an SDK may export less often than its collector is scraped
    interval: float  # seconds between samples


def fill(template: str, cadence: Cadence, step: float, victoria: bool = False) -> str:
    """Fill in a template's placeholders for a job's cadence and a step.

    Smoothing delays a signal and hides what causal discovery needs, so a rate spans only one step. `irate`
    reads just the last two samples, so its window can be wide enough for a late or failed scrape. Gauges look
    back one interval less, so that both end at the same row when a series ends.
    """
    recent = max(2 * cadence.interval, step)
    rate, window, span = "rate", f"{math.ceil(recent + cadence.interval)}s", max(step, cadence.interval)
    if cadence.period > cadence.interval:
        # The first and the last sample must lie whole periods apart, or the rate jumps with their phase.
        # Prometheus takes both from within the window, and VictoriaMetrics the first from before it.
        span = math.ceil(step / cadence.period) * cadence.period
        window = f"{span:.0f}s" if victoria else f"{(span + cadence.interval) * 1000 - 1:.0f}ms"
    elif step <= cadence.interval:
        rate = "irate"
    return Template(template).safe_substitute(
        rate=rate,
        window=window,
        __rate_interval=window,  # for queries copied from Grafana
        recent=f"{math.ceil(recent)}s",
        step=f"{math.ceil(step)}s",
        seconds=f"{span:g}",
    )


@lru_cache(maxsize=4096)
def selectors_of(template: str) -> dict[str, str]:
    """Map each selector to its metric, from left to right.

    The result is empty if the query cannot be parsed.
    """
    expression = _parsed(template)
    found = promql.selectors(expression) if expression else []
    for selector in found:
        selector.offset = selector.at = None
    return {promql.to_text(selector): promql.metric_of(selector) for selector in found}


def first_metric(template: str) -> str:
    return next(iter(selectors_of(template).values()), "")


@lru_cache(maxsize=4096)
def divisors_of(template: str) -> tuple[str, ...]:
    """Return the first metric of each divisor, such as a limit that only some targets export."""
    found, waiting = list[str](), list(filter(None, [_parsed(template)]))
    while waiting:
        node = waiting.pop()
        operator = str(node.op) if isinstance(node, ast.BinaryExpr) else ""
        parts = promql.children(node)
        found += map(promql.metric_of, promql.selectors(parts[1])[:1]) if operator == "/" else []
        waiting += [] if operator in ("or", "unless") else parts
    return tuple(found)


def _parsed(template: str) -> ast.Expr | None:
    return promql.parse(fill(Template(template).safe_substitute(by="job"), Cadence(15, 15), 15))
