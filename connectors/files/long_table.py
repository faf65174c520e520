"""Tables with several rows for each time: (time, name, labels, value), or (time, service, cpu, memory)."""

import json
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from connectors.errors import InputError
from connectors.files import limits
from connectors.files.frames import Codes, Sampled, from_samples, pivoted
from connectors.files.numbers import to_numbers
from connectors.files.spelling import Spelling
from connectors.files.vocabulary import COLUMNS, names_time, plain
from connectors.names import format_series, parse_series

log = logging.getLogger(__name__)

_LABELS = frozenset(COLUMNS["name"] + COLUMNS["labels"] + COLUMNS["identity"])
_FULL_STOP = re.compile(r'\.(?=["{_]|$)')
# A key starts only where a word does, and nothing backtracks, so that long text takes linear time.
_LOOSE_PAIR = re.compile(
    r"""(?<![^\s,;=:{}"'])([^\s,;=:{}"']++)["']?\s*+[=:]\s*+"""
    r"""("[^"]*"|'[^']*'|(?:[^\s,;}]++|\s++(?!\w++=|[,;}]|$))*+)"""
)


def is_label(name: str) -> bool:
    return len(name) < 20 and plain(name) in _LABELS


def label_columns(header: list[str]) -> list[int]:
    """Those to keep as text, so that version 1.10 does not become 1.1."""
    long = _named(tuple(header), "value") and any(map(is_label, header))
    return [
        position
        for position, name in enumerate(header)
        if is_label(name) or (long and not names_time(name) and plain(name) not in COLUMNS["value"])
    ]


def long_frame(
    seconds: Floats, columns: dict[str, pd.Series], spelling: Spelling, separator: str
) -> Sampled | None:
    """None if the table is a wide one."""
    moments, times = pd.factorize(seconds, size_hint=4096)
    repeats = len(seconds) > len(times)
    known = [name for name in columns if is_label(name)]
    if repeats:
        known += [name for name in columns if known and _is_code(name, columns[name], moments)]
    else:
        # With a row for each time, a column called "client" may as well be a series.
        known = [name for name in known if pd.to_numeric(columns[name], errors="coerce").isna().all()]
        if not known:
            return None
    value = _named(tuple(columns), "value")
    measured = [value] if value and (known or repeats) else [name for name in columns if name not in known]
    numbers = to_numbers({name: columns[name] for name in measured}, spelling.decimal, separator)
    texts = {name: column for name, column in columns.items() if name not in numbers and name != value}
    labels, series = _identify(moments, texts, known)
    if not labels:
        return None
    if not numbers:
        raise InputError("no column holds numbers. Name the column of the values 'value'.")
    further = {name: column for name, column in texts.items() if name not in labels and column.notna().any()}
    if value in numbers:
        candidates = {name: column for name, column in further.items() if not _numbers_rows(name)}
        numbers |= to_numbers(candidates, spelling.decimal, separator)
    warn_left_out([name for name in further if name not in numbers])
    # Series are numbered as they first appear.
    firsts = np.maximum.accumulate(series).searchsorted(np.arange(series.max() + 1))
    cells = zip(*(texts[name].iloc[firsts].to_numpy(object, na_value="") for name in labels), strict=True)
    keys = [
        {name: str(cell).strip() for name, cell in zip(labels, row, strict=True) if cell != ""}
        for row in cells
    ]
    limits.check_shape(1, len(numbers) * len(keys))
    named = [_metric_and_labels(key, value) for key in keys]
    names = [_series_name(*one, column, value) for column in numbers for one in named]
    measurements = list(numbers.values())

    def by_name(names: list[str]) -> Sampled:
        positions = np.concatenate([series + number * len(keys) for number in range(len(numbers))])
        return from_samples(np.tile(seconds, len(numbers)), positions, np.concatenate(measurements), names)

    sampled = pivoted(moments, times, series, measurements, names) or by_name(names)
    usual = _usual_spellings(sampled.frame)
    return by_name([usual.get(name, name) for name in names]) if usual else sampled


def warn_left_out(columns: list[str]) -> None:
    if columns:
        log.warning("Columns left out, as they hold no measurements: %d, first %r.", len(columns), columns[0])


def _numbers_rows(name: str) -> bool:
    return plain(name) in COLUMNS["row_number"]


def _usual_spellings(frame: pd.DataFrame) -> dict[str, str]:
    """Rows that say Carts fill the holes of carts. Series that have samples at the same time stay apart."""
    spellings = defaultdict(list)
    for name in frame.columns.tolist():
        spellings[_FULL_STOP.sub("", unicodedata.normalize("NFKC", name).casefold())].append(name)
    usual: dict[str, str] = {}
    for names in spellings.values():
        if len(names) > 1 and frame[names].count(axis=1).max() == 1:
            usual |= dict.fromkeys(names, str(frame[names].count().idxmax()))
    return usual


def _is_code(name: str, column: pd.Series, moments: Codes) -> bool:
    """Unlike a measured status, a label such as code=500 has rows beside code=200 at the same time."""
    return (
        plain(name) in COLUMNS["codes"]
        and column.dtype.kind != "O"
        and column.groupby(moments).nunique().median() > 1
    )


@lru_cache(maxsize=16)  # asked for each series
def _named(header: tuple[str, ...], role: str) -> str | None:
    short = {plain(name): name for name in reversed(header) if len(name) < 20}
    return next((short[word] for word in COLUMNS[role] if word in short), None)


def _identify(moments: Codes, texts: dict[str, pd.Series], known: list[str]) -> tuple[list[str], Codes]:
    """The columns that name series, and each row's series. A remark that changes over time is no label."""
    labels = [name for name in texts if name in known]
    series = _combine(np.zeros(len(moments), np.intp), *(_codes(texts[name]) for name in labels))
    for name in sorted((name for name in texts if name not in known), key=lambda name: texts[name].nunique()):
        codes = _codes(texts[name])
        finer = _combine(series, codes)
        describes = codes.max() > codes.min() and finer.max() == series.max()
        separates = _combine(finer, moments).max() > _combine(series, moments).max()
        if describes or (separates and 2 * finer.max() < len(finer)):
            labels.append(name)
            series = finer
    return labels, series


def _codes(column: pd.Series) -> Codes:
    """Equal for equal cells, and 0 for an empty one."""
    codes = column.cat.codes.to_numpy() if column.dtype == "category" else pd.factorize(column)[0]
    return np.add(codes, 1, dtype=np.intp)


def _combine(first: Codes, *others: Codes) -> Codes:
    """A number for each combination, in the order in which they first appear."""
    for number, other in enumerate(others, 1):
        first = first * (other.max() + 1) + other
        if number == len(others) or first.max() > 2**31:  # or the next product could overflow
            first = pd.factorize(first, size_hint=4096)[0]
    return first


def _metric_and_labels(key: dict[str, str], value: str | None) -> tuple[str, dict[str, str]]:
    """Of a row, from its text cells. Only a table with a `value` column has one for the metric."""
    cells, header = dict(key), tuple(key)
    metric, labels = parse_series(cells.pop(_named(header, "name") or "", "")) if value else ("", {})
    labels.update(_parse_labels(cells.pop(_named(header, "labels") or "", "")))
    labels |= {plain(column) if is_label(column) else column: cell for column, cell in cells.items()}
    return labels.pop("__name__", metric), labels


def _series_name(metric: str, labels: dict[str, str], column: str, value: str | None) -> str:
    """Beside the `value` of a named metric, a further column such as `max` is that metric's."""
    if not value:
        own_metric, own_labels = parse_series(column)
        return format_series(metric or own_metric, own_labels | labels)
    return format_series(metric if column == value else "_".join(filter(None, (metric, column))), labels)


@lru_cache(maxsize=4096)  # each set of labels comes with many metrics
def _parse_labels(text: str) -> Mapping[str, str]:
    """From {a="b"}, a="b", a=b;c=d or JSON."""
    if text in ("", "{}"):
        return {}
    metric, labels = parse_series(text if text.endswith("}") else f"{{{text}}}")
    if labels:
        return labels | ({"__name__": metric} if metric else {})
    try:
        return {key: str(value) for key, value in json.loads(text).items() if value is not None}
    except (ValueError, AttributeError, RecursionError):
        return {key: value.strip("\"'") for key, value in _LOOSE_PAIR.findall(text)} or {"labels": text}
