"""Files that list samples: long tables and saved query_range answers."""

import json

import numpy as np
import pandas as pd
import pytest

from connectors.errors import InputError
from connectors.files import limits, read_files

START = 1801389600
EXPECTED = {'cpu{pod="p",service="a"}': [1.5, 2.5], 'cpu{pod="q",service="b"}': [3.0, 4.0]}
SAMPLES = [
    (START, "p", "a", 1.5),
    (START, "q", "b", 3),
    (START + 15, "p", "a", 2.5),
    (START + 15, "q", "b", 4),
]


def columns(frame):
    assert frame.index.tolist() == [START, START + 15]
    return frame.to_dict("list")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,name,labels,value", '{0},cpu,"{{pod=""{1}"",service=""{2}""}}",{3}'),
        ("time,name,labels,value", '{0},cpu,"service=""{2}"", pod=""{1}""",{3}'),
        ("time,name,labels,value", '{0},cpu,"pod={1},service={2}",{3}'),
        ("time,name,labels,value", "{0},cpu,pod={1};service={2},{3}"),
        ("time,name,labels,value", "{0},cpu,pod={1} service={2},{3}"),
        ("name,labels,time,value", "cpu,pod={1};service={2},{0},{3}"),
        ("time,name,labels,value", '{0},cpu,"{{""pod"": ""{1}"", ""service"": ""{2}""}}",{3}'),
        ("time,name,labels,value", "{0},cpu,\"{{'pod': '{1}', 'service': '{2}'}}\",{3}"),
        ("Series;Time;Value", '"cpu{{pod=""{1}"",service=""{2}""}}";{0}000;{3}'),
        ("timestamp,__name__,Pod,Service,value", "{0},cpu,{1},{2},{3}"),
        ("time,metric,pod,service,value,note", "{0},cpu,{1},{2},{3},seen at {0}"),
        ("time,pod,service,cpu", "{0},{1},{2},{3}"),
    ],
)
def test_long_layouts(saved, header, row):
    text = "\n".join([header, *(row.format(*sample) for sample in SAMPLES), ""])
    assert columns(read_files([saved(text)]).frame) == EXPECTED


def test_labels_that_look_like_numbers_stay_text(saved):
    rows = [f"{START + 15 * n},cpu,{version},{n}\n" for n in (0, 1) for version in ("1.1", "1.10")]
    frame = read_files([saved("time,name,version,value\n" + "".join(rows))]).frame
    assert list(frame) == ['cpu{version="1.1"}', 'cpu{version="1.10"}']


def test_a_numeric_code_beside_several_metrics_is_a_label(saved):
    rows = [f"{START + 15 * n},web,{code},{n + k},7\n" for n in (0, 1) for k, code in enumerate((200, 500))]
    frame = read_files([saved("time,service,code,requests,latency\n" + "".join(rows))]).frame
    assert frame['requests{code="500",service="web"}'].tolist() == [1, 2]


def test_one_name_in_two_spellings_is_one_series(saved):
    text = "time,service,cpu\n0,Carts,1\n0,b,1\n0,B,3\n15,carts,2\n15,B,2\n"
    frame = read_files([saved(text)]).frame
    assert frame['cpu{service="Carts"}'].tolist() == [1, 2]
    assert {'cpu{service="b"}', 'cpu{service="B"}'} < set(frame)


def test_series_that_nothing_tells_apart_are_not_averaged(saved):
    text = "time,name,value\n" + "".join(f"{time},cpu,{value}\n" for time, _, _, value in SAMPLES)
    with pytest.raises(InputError, match="whose each row is"):
        read_files([saved(text)])


def test_targets_scraped_at_different_offsets_share_rows(saved):
    rows = [f"{START + 15 * n + 1.7 * target},s{target},{n % 3}\n" for n in range(20) for target in range(8)]
    frame = read_files([saved("time,service,cpu\n" + "".join(rows))]).frame
    np.testing.assert_allclose(np.diff(frame.index), 15)
    assert frame.count().tolist() == [20] * 8


def test_uneven_times_are_neither_moved_nor_averaged(saved):
    times = START + np.array([0, 1, 2, 30, 60, 61, 90, 120, 150])
    rows = [f"{time},{service},{n % 4}\n" for n, time in enumerate(times) for service in "ab"]
    frame = read_files([saved("time,service,cpu\n" + "".join(rows))]).frame
    assert frame['cpu{service="a"}'].to_dict() == {time: n % 4 for n, time in enumerate(times)}


def test_the_limit_applies_to_the_frame_that_samples_would_fill(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match="limit"):
        read_files([saved("time,service,cpu\n" + "".join(f"{START + n},s{n},1\n" for n in range(100)))])


def test_parquet_with_a_map_of_labels(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    times, pods, services, values = zip(*SAMPLES, strict=True)
    labels = [[("pod", pod), ("service", service)] for pod, service in zip(pods, services, strict=True)]
    table = {
        "time": pd.to_datetime(times, unit="s"),
        "name": arrow.array(["cpu"] * 4).dictionary_encode(),
        "labels": arrow.array(labels, arrow.map_(arrow.string(), arrow.string())),
        "value": values,
    }
    parquet.write_table(arrow.table(table), tmp_path / "long.parquet")
    assert columns(read_files([tmp_path / "long.parquet"]).frame) == EXPECTED


RESULT = [
    {
        "metric": {"__name__": "cpu", "pod": "p", "service": "a"},
        "values": [[START, "1.5"], [START + 15, "2.5"]],
    },
    {"metric": {"service": "b", "pod": "q"}, "values": [[START, "3"], [START + 15, "4e0"]]},
]
DATA = {"resultType": "matrix", "result": RESULT}


@pytest.mark.parametrize("answer", [{"status": "success", "data": DATA}, DATA, RESULT])
@pytest.mark.parametrize("indent", [None, 2])
def test_query_range_answers_and_a_nameless_series_is_named_after_its_file(saved, answer, indent):
    path = saved("\ufeff" + json.dumps(answer, indent=indent), "cpu.json")
    assert columns(read_files([path]).frame) == EXPECTED


def test_absent_points_are_gaps_infinite_ones_stay_and_warnings_are_passed_on(saved, caplog):
    result = [
        {"metric": {}, "values": [[10, "NaN"], [20, "+Inf"], [30, "1"]]},
        {"metric": {"__name__": "late"}, "values": [[30, "2"]]},
    ]
    frame = read_files([saved(json.dumps({"data": {"result": result}, "warnings": ["store down"]}))]).frame
    np.testing.assert_array_equal(frame, [[np.nan, np.nan], [np.inf, np.nan], [1, 2]])
    assert "store down" in caplog.text


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"status": "error", "error": "parse error"}, "parse error"),
        ({"data": {"result": []}}, "matched nothing"),
        ({"data": {"result": [{"metric": {}, "value": [1, "1"]}]}}, "instant"),
        ({"data": {"result": [{"metric": {}, "values": [1, 2]}]}}, "pairs"),
        ({"dashboard": {}}, "no data.result"),
    ],
)
def test_other_json_is_refused(saved, answer, message):
    with pytest.raises(InputError, match=message):
        read_files([saved(json.dumps(answer))])


def test_an_empty_label_is_left_out_of_the_name(saved):
    rows = [f"{START + 15 * n},cpu,{pod},,1\n" for n in (0, 1) for pod in ("p", "")]
    assert list(read_files([saved("time,name,pod,node,value\n" + "".join(rows))]).frame) == [
        'cpu{pod="p"}',
        "cpu",
    ]


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        ("time,service,value,errors", "{0},{2},{3},{4}", ["metrics", "errors"]),
        ("time,name,service,value,max", "{0},cpu,{2},{3},{4}", ["cpu", "cpu_max"]),
        ("id,time,errors,service,value,note", "{4},{0},{4},{2},{3},seen {4}", ["metrics", "errors"]),
    ],
)
def test_further_columns_of_values_are_read_and_others_are_named(saved, caplog, header, row, names):
    text = "\n".join([header, *(row.format(*sample, n) for n, sample in enumerate(SAMPLES)), ""])
    values = [[1.5, 2.5], [3, 4], [0, 2], [1, 3]]
    expected = [f'{name}{{service="{service}"}}' for name in names for service in "ab"]
    assert columns(read_files([saved(text)]).frame) == dict(zip(expected, values, strict=True))
    assert ("Columns left out" in caplog.text) == ("note" in header)


@pytest.mark.parametrize(
    "labels", ["[" * 5000, "a" * 100_000, "a=" + " " * 100_000 + "b", "a=b " * 25_000], ids=len
)
def test_long_or_nested_text_among_the_labels_is_read(saved, labels):
    assert read_files([saved(f"time,name,labels,value\n{START},m,{labels},1\n")]).frame.shape == (1, 1)


@pytest.mark.parametrize(
    "text",
    [
        "time,name,pod,value\n" + "".join(f"{START + n},m,p{n},1\n" for n in range(9000)),
        "time," + ",".join(f"m{n}" for n in range(9000)) + "".join(f"\n{n},1" for n in range(9000)),
    ],
    ids=["long", "wide"],
)
def test_a_small_file_that_would_spread_into_gaps_is_refused(saved, text):
    with pytest.raises(InputError, match="hardly share any"):
        read_files([saved(text)])


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ",")])
def test_a_table_of_several_chunks_reads_like_a_pivot(saved, separator, decimal):
    """pandas reads it piece by piece, and the pieces differ: in the first, every version is a number."""
    times = pd.date_range("2027-01-31", periods=3000, freq="15s")
    versions = [f"1.{number}0" for number in range(99)] + ["canary"]
    table = pd.MultiIndex.from_product([versions, times], names=["version", "time"]).to_frame(index=False)
    table = table.assign(name="cpu", value=np.random.default_rng(0).random(len(table)).round(4)).drop(7)
    text = table.to_csv(index=False, sep=separator, decimal=decimal) + separator.join(["0.1", "", "", "\n"])

    frame = read_files([saved(text)]).frame
    expected = table.pivot(index="time", columns="version", values="value")[versions]
    assert list(frame) == [f'cpu{{version="{version}"}}' for version in versions]
    np.testing.assert_array_equal(frame, expected)


def test_a_label_that_is_mostly_a_number_stays_text(saved):
    rows = "".join(f"{time},cpu,{version},1\n" for time in (10, 20) for version in ("1.10", "1.1", "old"))
    assert list(read_files([saved(f"time,name,version,value\n{rows}")]).frame) == [
        f'cpu{{version="{version}"}}' for version in ("1.10", "1.1", "old")
    ]


def test_thousands_in_a_long_table_with_semicolons(saved):
    rows = "10;web;1.234\n10;db;2,5\n20;web;7\n20;db;1.000,5\n"
    assert read_files([saved(f"time;service;cpu\n{rows}")]).frame.to_numpy().tolist() == [
        [1234, 2.5],
        [7, 1000.5],
    ]
