"""Renames series whose column name alone does not identify them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import filterfalse, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from connectors.files.vocabulary import COLUMNS
from connectors.names import format_series, parse_series

_EXTENSIONS = re.compile(r"(\.(csv|tsv|tab|txt|json|parquet|gz))+$", re.IGNORECASE)
_CAPITAL_LABEL = re.compile(r"[{,] ?[A-Z]\w*=")
# Grafana saves "<panel title>-data[-as-joinbyfield]-<date and time>.csv".
_GRAFANA = re.compile(r"(.+)-data(?:-as-\w+)?-\d[\d\W_]*(?:[AP]M)?", re.IGNORECASE)


def name_after_file(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Gives the file's name to series that have only labels, as the results of rate() and sum() do."""
    nameless = [name for name in frame.columns.tolist() if not name or name[0] == "{"]
    renamed = {}
    for name in nameless:
        metric, labels = parse_series(name)
        if metric != name or not name:
            renamed[name] = format_series(metric or _title(path), labels)
    return frame.rename(columns=renamed) if renamed else frame


def lower_case_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """Turns SERVICE="carts" into service="carts", and likewise for the other labels that name an entity."""
    renamed = {}
    for name in filter(_CAPITAL_LABEL.search, filterfalse(str.islower, frame.columns.tolist())):
        metric, labels = parse_series(name)
        known = {
            key.lower() if key.lower() in COLUMNS["identity"] else key: text for key, text in labels.items()
        }
        if known != labels and len(known) == len(labels) and format_series(metric, known) not in frame:
            renamed[name] = format_series(metric, known)
    return frame.rename(columns=renamed) if renamed else frame


def disambiguate(frames: Sequence[pd.DataFrame], paths: Sequence[Path]) -> list[pd.DataFrame]:
    """Renames a series after its file if several files give it different values at the same time."""
    holders = defaultdict(list)
    for frame in sorted(frames, key=lambda frame: frame.index[0]):
        for name in frame.columns:
            holders[name].append(frame)
    clashing = {
        name
        for name, held in holders.items()
        if any(_disagree(earlier, later, name) for earlier, later in pairwise(held))
    }
    if not clashing:
        return list(frames)
    titles = [_title(path) for path in paths]
    if len(set(titles)) < len(titles):
        titles = [_EXTENSIONS.sub("", "/".join(path.resolve().parts[-2:])) for path in paths]
    return [
        frame.rename(columns={name: _qualified(name, title, path) for name in clashing})
        for frame, title, path in zip(frames, titles, paths, strict=True)
    ]


def _title(path: Path) -> str:
    stem = _EXTENSIONS.sub("", path.name)
    panel = _GRAFANA.fullmatch(stem)
    return re.sub(r"[\s{}]+", "_", panel[1] if panel else stem) or "value"


def _qualified(name: str, title: str, path: Path) -> str:
    metric, labels = parse_series(name)
    if labels:
        return format_series(metric, labels | {"file": title})
    if _GRAFANA.fullmatch(_EXTENSIONS.sub("", path.name)):
        # A panel shows one metric, with a legend for each entity.
        return format_series(title, {"service": name})
    return f"{title}_{name}"


def _disagree(earlier: pd.DataFrame, later: pd.DataFrame, name: str) -> bool:
    shared = later.index.searchsorted(earlier.index[-1], "right")
    if shared < 2:
        return False
    ours = np.interp(later.index[:shared], earlier.index, earlier[name])
    theirs = later[name].to_numpy()[:shared]
    known = ~np.isnan(ours) & ~np.isnan(theirs)
    # The newest samples of the earlier export may have been incomplete.
    return bool((~np.isclose(ours, theirs, rtol=0.01, atol=0) & known).sum() > max(1, known.sum() / 10))
