"""Stretches the durations in rules and the times in webhooks."""

import json
import re
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlencode

from lab.experiment.stretch.clock import Clock
from lab.rig.monitoring import Webhook
from lab.rig.rules import Rule
from rca_agent.config.daemon import UNIT_SECONDS

_PART = re.compile(r"(\d+)(ms|[wdhms])")
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
_STRING_OR_DURATIONS = re.compile(rf"({_STRING})|\[[^\]]*\]|\boffset\s+-?\w+")
# The first argument of predict_linear is a range, which may hold commas, and the second is seconds.
_HORIZON = re.compile(r"(\bpredict_linear\(.*?\](?:\s*offset\s+\w+)?\s*,\s*)([\d.]+)", re.DOTALL)
_NEVER = "0001-"  # the start of `endsAt` while an alert still fires


def rule(original: Rule, factor: float) -> Rule:
    waits = {key: _durations(original[key], factor) for key in ("for", "keep_firing_for") if key in original}
    return original | waits | {"expr": expression(original["expr"], factor)}


def expression(promql: str, factor: float) -> str:
    promql = _STRING_OR_DURATIONS.sub(lambda found: found[1] or _durations(found[0], factor), promql)
    return _HORIZON.sub(lambda found: f"{found[1]}{float(found[2]) * factor:.15g}", promql)


def webhook(original: Webhook, clock: Clock) -> Webhook:
    body = json.loads(original.body)
    for alert in body["alerts"]:
        for key in ("startsAt", "endsAt"):
            if not alert[key].startswith(_NEVER):
                moved = clock.moved(datetime.fromisoformat(alert[key]).timestamp())
                alert[key] = datetime.fromtimestamp(moved, UTC).isoformat(timespec="milliseconds")
        page, _, query = alert["generatorURL"].partition("?")
        if "g0.expr" in (fields := dict(parse_qsl(query))):
            fields["g0.expr"] = expression(fields["g0.expr"], clock.factor)
            alert["generatorURL"] = f"{page}?{urlencode(fields)}"
    return Webhook(clock.moved(original.time), json.dumps(body))


def _durations(text: str, factor: float) -> str:
    def longer(duration: re.Match[str]) -> str:
        seconds = factor * sum(int(count) * UNIT_SECONDS[unit] for count, unit in _PART.findall(duration[0]))
        whole = round(1000 * seconds)
        unit, size = next(pair for pair in (("m", 60_000), ("s", 1000), ("ms", 1)) if whole % pair[1] == 0)
        return f"{whole // size}{unit}"

    return re.sub(f"(?:{_PART.pattern})+", longer, text)
