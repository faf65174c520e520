"""Reads tables with several rows per time: (time, name, labels, value) or (time, service, cpu, memory)."""

import json
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices
from connectors.errors import InputError
from connectors.files import limits
from connectors.files.frames import Samples, from_samples, pivot
from connectors.files.numbers import to_numbers
from connectors.files.spelling import Spelling
from connectors.files.vocabulary import COLUMNS, is_time_name, normalize_name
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
    return len(name) < 20 and normalize_name(name) in _LABELS


def label_columns(header: list[str]) -> list[int]:
    """Returns the positions of the columns that must stay text, so that version 1.10 does not become 1.1."""
    long = _find_column(tuple(header), "value") and any(map(is_label, header))
    return [
        position
        for position, name in enumerate(header)
        if is_label(name)
        or (long and not is_time_name(name) and normalize_name(name) not in COLUMNS["value"])
    ]


def long_frame(
    time_codes: Indices, times: Floats, columns: dict[str, pd.Series], spelling: Spelling, separator: str
) -> Samples | None:
    """Pivots a long table, or returns None for a wide one. `time_codes` are positions in `times`."""
    repeats = len(time_codes) > len(times)
    known = [name for name in columns if is_label(name)]
    if repeats:
        known += [name for name in columns if known and _is_code(name, columns[name], time_codes)]
    else:
        # With a row for each time, a column called "client" may as well be a series.
        known = [name for name in known if pd.to_numeric(columns[name], errors="coerce").isna().all()]
        if not known:
            return None
    value = _find_column(tuple(columns), "value")
    measured = [value] if value and (known or repeats) else [name for name in columns if name not in known]
    numbers = to_numbers({name: columns[name] for name in measured}, spelling.decimal, separator)
    texts = {name: column for name, column in columns.items() if name not in numbers and name != value}
    labels, series = _identify(time_codes, texts, known)
    if not labels:
        return None
    if not numbers:
        raise InputError("no column holds numbers. Name the column of the values 'value'.")
    further = {name: column for name, column in texts.items() if name not in labels and column.notna().any()}
    if value in numbers:
        candidates = {name: column for name, column in further.items() if not _is_row_number(name)}
        numbers |= to_numbers(candidates, spelling.decimal, separator)
    warn_left_out([name for name in further if name not in numbers])
    examples = np.empty(series.max() + 1, np.int32)  # any one row of each series
    examples[series] = np.arange(len(series), dtype=np.int32)
    cells = zip(*(texts[name].iloc[examples].to_numpy(object, na_value="") for name in labels), strict=True)
    keys = [
        {name: str(cell).strip() for name, cell in zip(labels, row, strict=True) if cell != ""}
        for row in cells
    ]
    limits.check_shape(1, len(numbers) * len(keys))
    named = [_metric_and_labels(key, value) for key in keys]
    names = _series_names(named, list(numbers), value)
    measurements = list(numbers.values())

    def by_name(names: list[str]) -> Samples:
        positions = np.concatenate([series + number * len(keys) for number in range(len(numbers))])
        seconds = np.tile(times.take(time_codes), len(numbers))
        return from_samples(seconds, positions, np.concatenate(measurements), names)

    samples = pivot(time_codes, times, series, measurements, names) or by_name(names)
    canonical = _canonical_names(samples.frame)
    return by_name([canonical.get(name, name) for name in names]) if canonical else samples


def warn_left_out(columns: list[str]) -> None:
    if columns:
        log.warning("Columns left out, as they hold no measurements: %d, first %r.", len(columns), columns[0])


def _is_row_number(name: str) -> bool:
    return normalize_name(name) in COLUMNS["row_number"]


def _canonical_names(frame: pd.DataFrame) -> dict[str, str]:
    """Maps names that differ only in spelling, such as Carts and carts, to the most frequent one.

    Series that have samples at the same time stay apart.
    """
    columns = frame.columns.tolist()
    folded = [unicodedata.normalize("NFKC", name).casefold() for name in columns]
    keys = [_FULL_STOP.sub("", name) if "." in name else name for name in folded]
    if len(set(keys)) == len(keys):
        return {}
    spellings = defaultdict(list)
    for key, name in zip(keys, columns, strict=True):
        spellings[key].append(name)
    canonical: dict[str, str] = {}
    for names in spellings.values():
        if len(names) > 1 and frame[names].count(axis=1).max() == 1:
            canonical |= dict.fromkeys(names, str(frame[names].count().idxmax()))
    return canonical


def _is_code(name: str, column: pd.Series, time_codes: Indices) -> bool:
    """Whether a numeric column is a label: code=500 and code=200 have rows at the same time."""
    return (
        normalize_name(name) in COLUMNS["codes"]
        and column.dtype.kind != "O"
        and column.groupby(time_codes).nunique().median() > 1
    )


@lru_cache(maxsize=16)  # called for each series
def _find_column(header: tuple[str, ...], role: str) -> str | None:
    short = {normalize_name(name): name for name in reversed(header) if len(name) < 20}
    return next((short[word] for word in COLUMNS[role] if word in short), None)


def _identify(
    time_codes: Indices, texts: dict[str, pd.Series], known: list[str]
) -> tuple[list[str], Indices]:
    """Returns the columns that name series, and the number of each row's series.

    A text column that only changes over time, such as a remark, is not a label.
    """
    labels = [name for name in texts if name in known]
    series = _combine(np.zeros(len(time_codes), np.int8), *(_codes(texts[name]) for name in labels))
    for name in sorted((name for name in texts if name not in known), key=lambda name: texts[name].nunique()):
        codes = _codes(texts[name])
        finer = _combine(series, codes)
        describes = codes.max() > codes.min() and finer.max() == series.max()
        separates = _combine(finer, time_codes).max() > _combine(series, time_codes).max()
        if describes or (separates and 2 * finer.max() < len(finer)):
            labels.append(name)
            series = finer
    return labels, series


def _codes(column: pd.Series) -> Indices:
    """Numbers the distinct cells, with 0 for an empty one."""
    codes = column.cat.codes.to_numpy() if column.dtype == "category" else pd.factorize(column)[0]
    return codes + 1


def _combine(first: Indices, *others: Indices) -> Indices:
    """Numbers the distinct combinations of codes, in the order in which they first appear."""
    combined = first.astype(np.intp)
    for number, other in enumerate(others, 1):
        combined *= int(other.max()) + 1
        combined += other
        if number == len(others) or combined.max() > 2**31:  # or the next product could overflow
            combined = pd.factorize(combined, size_hint=4096)[0]
    return combined


def _metric_and_labels(key: dict[str, str], value: str | None) -> tuple[str, dict[str, str]]:
    """Reads them from a row's text cells. Only a table with a `value` column has a column for the metric."""
    cells, header = dict(key), tuple(key)
    metric, labels = parse_series(cells.pop(_find_column(header, "name") or "", "")) if value else ("", {})
    labels.update(_parse_labels(cells.pop(_find_column(header, "labels") or "", "")))
    labels |= {normalize_name(column) if is_label(column) else column: cell for column, cell in cells.items()}
    return labels.pop("__name__", metric), labels


def _series_names(keys: list[tuple[str, dict[str, str]]], columns: list[str], value: str | None) -> list[str]:
    """Names the series of each (metric, labels) in `keys`, for one column of numbers after the other.

    Beside the `value` column of the metric `cpu`, a further column `max` gives `cpu_max`.
    """
    selectors = [(metric, format_series("", labels)) for metric, labels in keys]
    names = []
    for column in columns:
        own_metric, own_labels = parse_series(column)
        if column == value:
            names += [metric + selector for metric, selector in selectors]
        elif value:
            names += [
                (f"{metric}_{column}" if metric else column) + selector for metric, selector in selectors
            ]
        elif own_labels:
            names += [format_series(metric or own_metric, own_labels | labels) for metric, labels in keys]
        else:
            names += [(metric or own_metric) + selector for metric, selector in selectors]
    return names


@lru_cache(maxsize=4096)  # each set of labels comes with many metrics
def _parse_labels(text: str) -> Mapping[str, str]:
    """Parses {a="b"}, a="b", a=b;c=d or JSON."""
    if text in ("", "{}"):
        return {}
    metric, labels = parse_series(text if text.endswith("}") else f"{{{text}}}")
    if labels:
        return labels | ({"__name__": metric} if metric else {})
    try:
        return {key: str(value) for key, value in json.loads(text).items() if value is not None}
    except (ValueError, AttributeError, RecursionError):
        return {key: value.strip("\"'") for key, value in _LOOSE_PAIR.findall(text)} or {"labels": text}
