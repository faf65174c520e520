"""Series names, spelled as Prometheus prints them: `cpu_cores{pod="carts-0",service="carts"}`."""

import re
from collections.abc import Mapping
from sys import intern

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PAIR = re.compile(rf'\s*([^\s=,{{}}"]+|{_QUOTED})\s*=\s*({_QUOTED})\s*(?:,|\Z)', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_PLAIN_PAIR = re.compile(r'(\w+)="([^"]*)"')
_PLAIN_PAIRS = re.compile(r'(?:\w+="[^"\\]*",)*\w+="[^"\\]*"}')  # the common case, which is quicker to read


def quote(text: str) -> str:
    """Return `text` as a PromQL string literal."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def quote_label(name: str) -> str:
    """Quote a label's name only if it must be, since only Prometheus 3 accepts quoted names."""
    return name if name.isascii() and name.isidentifier() else quote(name)


def format_series(metric: str, labels: Mapping[str, str]) -> str:
    """Return the canonical name of a series: its labels are sorted, and empty ones are left out."""
    pairs = [f"{quote_label(key)}={quote(value)}" for key, value in sorted(labels.items()) if value]
    return f"{metric}{{{','.join(pairs)}}}" if pairs else metric


def parse_series(name: str) -> tuple[str, dict[str, str]]:
    """Return the metric and the labels of a series' name. Any other text is a metric without labels."""
    metric, brace, rest = name.strip().partition("{")
    if _PLAIN_PAIRS.fullmatch(rest):
        plain = {intern(label): value for label, value in _PLAIN_PAIR.findall(rest)}
        return plain.pop("__name__", metric.strip()), plain
    if not brace or not rest.endswith("}"):
        return name, {}
    body, labels, position = rest[:-1].rstrip(), {}, 0
    while position < len(body):
        pair = _PAIR.match(body, position)
        if pair is None:
            return name, {}
        labels[_unquote(pair[1])] = _unquote(pair[2])
        position = pair.end()
    return labels.pop("__name__", metric.strip()), labels


def _unquote(text: str) -> str:
    if not text.startswith('"'):
        return text
    if "\\" not in text:
        return text[1:-1]
    return _ESCAPE.sub(lambda match: "\n" if match[1] == "n" else match[1], text[1:-1])
