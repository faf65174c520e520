"""Alert rules in the forms that people write, with minutes shrunk to seconds."""

from typing import Any

Rule = dict[str, Any]

WINDOW = "20s"
LATENCY = "job:request_latency_seconds:p95"  # of the front end; the target in healthy windows
_ERROR_BUDGET = 0.005


def alert(name: str, expression: str, lasting: str = "6s", severity: str = "critical") -> Rule:
    return {"alert": name, "expr": expression, "for": lasting, "labels": {"severity": severity}}


def quantile(buckets: str) -> str:
    return f"histogram_quantile(0.95, sum by (job, le) (rate({buckets}[{WINDOW}])))"


def slow_front(buckets: str, seconds: float) -> list[Rule]:
    return [
        {"record": LATENCY, "expr": quantile(buckets)},
        alert("HighLatency", f"{LATENCY} > {seconds:.3g}"),
    ]


def burn_rate(service: str, failed: str, total: str) -> list[Rule]:
    """Return a multi-window burn-rate alert and its recording rules, in Sloth's layout."""
    slo = {"sloth_id": f"{service}-availability", "sloth_service": service, "sloth_slo": "availability"}

    def ratio(window: str) -> Rule:
        errors, requests = (f"sum(rate({selector}[{window}]))" for selector in (failed, total))
        expression = f"({errors} or vector(0)) / {requests}"
        return {"record": record(window), "expr": expression, "labels": {**slo, "sloth_window": window}}

    def record(window: str) -> str:
        return f"slo:sli_error:ratio_rate{window}"

    def burning(window: str, factor: float) -> str:
        selector = f'{record(window)}{{sloth_id="{slo["sloth_id"]}"}}'
        return f"max({selector} > ({factor} * {_ERROR_BUDGET})) without (sloth_window)"

    fast, slow = (
        f"({burning(short, factor)} and {burning(long, factor)})"
        for short, long, factor in (("10s", "30s", 14.4), ("20s", "1m", 6))
    )
    return [*map(ratio, ("10s", "20s", "30s", "1m")), alert("ErrorBudgetBurn", f"{fast} or {slow}", "4s")]


def target_down(jobs: str = ".+") -> Rule:
    return alert("TargetDown", f'up{{job=~"{jobs}"}} == 0', "16s", "warning")


DISK_FILLING = alert(
    "DiskWillFill", 'predict_linear(node_filesystem_avail_bytes{job="node"}[20s], 150) < 0', "8s", "warning"
)
