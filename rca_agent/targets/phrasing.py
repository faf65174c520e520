"""The words that people on call use in a request, beyond those in the names of metrics."""

from collections.abc import Sequence

from rca_agent.window.vocabulary import kind_of

# Words that do not say where to look, and so need not match a series.
STOP_WORDS = frozenset(
    """a about again all an and any are at be been being by did do does for from get getting gets go goes
    going gone got has have how in is it its just keep keeps me much many my now of on our please really
    right s seem seems show so suddenly than that the there this to too usual very was went were
    what when which why with
    app application host machine node pod pods server service
    abnormal acting bad break broke broken change changed climbing crash crashed crashing crashlooping dead
    degraded dip down drop dropped dropping elevated fall falling fell flaky full grew growing happened
    happening high higher increase increased increasing issue issues jump jumped low lower outage problem
    problems restarting rise rising rose spike spiked spikes spiking trouble unhealthy unreachable
    weird wrong""".split()  # noqa: SIM905
)

# Optional words, each with its synonyms. A series that lacks one still matches, but ranks lower.
QUALIFIERS: dict[str, tuple[str, ...]] = {
    "rate": ("ratio", "second"),
    **dict.fromkeys(("ratio", "percent", "percentage"), ("ratio", "percent")),
    **dict.fromkeys(
        ("usage", "use", "used", "utilization", "utilisation"), ("cores", "bytes", "usage", "used")
    ),
    **dict.fromkeys(("average", "avg", "mean", "count", "number", "level", "size", "space", "up"), ()),
}

_KINDS = {
    "latency": "slower, slowly, slowness, slowdown, sluggish, laggy, hanging, response time, response times",
    "errors": "failing, erroring, timing out, 500, 502, 503, 504",
    "memory": "leak, leaking, oom, ooms, oomkilled, out of memory",
    "cpu": "pegged, hot",
    "saturation": "backed up, backing up, saturated",
}
_PHRASES = [(phrase.split(), kind) for kind, phrases in _KINDS.items() for phrase in phrases.split(", ")]


def kinds_of(words: Sequence[str]) -> list[str]:
    """Return the kind of signal that each word refers to, such as "latency" for "sluggish"."""
    kinds = list(map(kind_of, words))
    for phrase, kind in _PHRASES:
        for first in range(len(words)):
            if words[first : first + len(phrase)] == phrase:
                kinds[first : first + len(phrase)] = [kind] * len(phrase)
    return kinds
