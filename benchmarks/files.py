"""Reading metric files of each form, beside the pandas code that one would write for that form alone."""

import json
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Row, main, seconds
from connectors.files import read_files
from connectors.names import format_series, parse_series
from connectors.protocol import Batch
from rca_agent.evaluation.cases import write_case

_REPEATS = 7  # some reads take only 20 ms


def run(quick: bool) -> Iterable[Row]:
    """Time to read series from files, and to export them."""
    rows, series = (100, 50) if quick else (720, 2000)
    frame = pd.DataFrame(
        np.random.default_rng(0).lognormal(size=(rows, series)).round(6),
        pd.Index(1_800_000_000 + 15 * np.arange(rows), name="time"),
        [format_series(f"metric{n % 10}", {"service": f"s{n // 10}"}) for n in range(series)],
    )
    size = f"{series:,} series x {rows} rows"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "metrics"
        for form, (write, read) in FORMS.items():
            write(frame, path)
            np.testing.assert_allclose(read_files([path]).frame[frame.columns], frame)
            ours, theirs = (
                seconds(work, _REPEATS) for work in (partial(read_files, [path]), partial(read, path))
            )
            yield Row(f"Read {form}, {size}", ours, peer="pandas, told the form", peer_value=theirs)
        ours = seconds(partial(write_case, folder, Batch(frame), id="case"))
        theirs = seconds(partial(frame.to_csv, path, compression="gzip"), repeats=1, warm_up=False)
        yield Row(f"Export a case, {size}", ours, peer="pandas to_csv", peer_value=theirs)


def _write_long(frame: pd.DataFrame, path: Path) -> None:
    long = frame.reset_index().melt("time", var_name="series")
    parsed = {name: parse_series(name) for name in frame.columns}
    long["name"] = long["series"].map({name: metric for name, (metric, _) in parsed.items()})
    long["labels"] = long["series"].map(
        {name: format_series("", labels) for name, (_, labels) in parsed.items()}
    )
    long[["time", "name", "labels", "value"]].to_csv(path, index=False)


def _write_by_service(frame: pd.DataFrame, path: Path) -> None:
    """With dates, and with a row for each time and service."""
    parsed = [(metric, labels["service"]) for metric, labels in map(parse_series, frame.columns)]
    table = frame.set_axis(pd.MultiIndex.from_tuples(parsed, names=[None, "service"]), axis="columns")
    table.index = pd.to_datetime(table.index, unit="s")
    table.stack("service", future_stack=True).to_csv(path)


def _write_json(frame: pd.DataFrame, path: Path) -> None:
    result = []
    for name in frame.columns:
        metric, labels = parse_series(name)
        values = list(zip(frame.index.tolist(), map(str, frame[name]), strict=True))
        result.append({"metric": {"__name__": metric, **labels}, "values": values})
    path.write_text(json.dumps({"data": {"result": result}}, separators=(",", ":")))


def _read_json(path: Path) -> pd.DataFrame:
    result = json.loads(path.read_text())["data"]["result"]
    return pd.DataFrame({str(one["metric"]): pd.Series(dict(one["values"]), dtype=float) for one in result})


FORMS: dict[str, tuple[Callable[[pd.DataFrame, Path], object], Callable[[Path], pd.DataFrame]]] = {
    "a wide CSV": (lambda frame, path: frame.to_csv(path), lambda path: pd.read_csv(path, index_col=0)),
    "semicolons and decimal commas": (
        lambda frame, path: frame.to_csv(path, sep=";", decimal=","),
        lambda path: pd.read_csv(path, sep=";", decimal=",", index_col=0),
    ),
    "a long CSV": (
        _write_long,
        lambda path: pd.read_csv(path).pivot(index="time", columns=["name", "labels"], values="value"),
    ),
    "a long CSV with a column for each metric": (
        _write_by_service,
        lambda path: pd.read_csv(path, parse_dates=["time"]).pivot(index="time", columns="service"),
    ),
    "query_range JSON": (_write_json, _read_json),
}

if __name__ == "__main__":
    main(run)
