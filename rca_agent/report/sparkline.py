"""A series in a few characters."""

from itertools import pairwise

from rca_agent.report.model import Chart

_BARS = "▁▂▃▄▅▆▇█"
_MISSING = "·"


def sparkline(chart: Chart | None, width: int = 24, limit: float | None = None) -> str:
    """Each character shows the mean of some samples, on a scale that includes the baseline and any limit."""
    if chart is None or not chart.values:
        return ""
    width = min(width, len(chart.values))
    borders = [len(chart.values) * index // width for index in range(width + 1)]
    stretches = [[v for v in chart.values[start:end] if v is not None] for start, end in pairwise(borders)]
    means = [sum(value / len(stretch) for value in stretch) if stretch else None for stretch in stretches]
    scale = [mean for mean in means if mean is not None] + list(chart.usual_range or ())
    scale += [limit] if limit else []
    low, high = min(scale, default=0.0), max(scale, default=0.0)
    span = high - low or 1.0
    return "".join(
        _MISSING if mean is None else _BARS[round((mean - low) / span * (len(_BARS) - 1))] for mean in means
    )
