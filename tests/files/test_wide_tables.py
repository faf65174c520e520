"""However a table is saved, it reads as the clean one does, or is refused with the reason."""

import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.errors import InputError
from connectors.files import Spelling, limits, read_files
from connectors.files.delimited import find_layout
from connectors.files.plain_table import plain_frame
from connectors.files.sheet import read_sheet
from connectors.files.table import table_frame
from rca_agent.window.series import describe

START = 1801389600  # 2027-01-31 10:00:00 UTC
TIMES = [START, START + 15, START + 30]
NAMES = ['cpu{pod="a-0",service="café"}', "front-end_lat_90"]
EXPECTED = {NAMES[0]: [1234.5, -0.25, 3.0], NAMES[1]: [2.0, np.nan, 1000.0]}
HEADER = 'time,"cpu{pod=""a-0"",service=""café""}",front-end_lat_90\n'
ROWS = [f"{TIMES[0]},1234.5,2\n", f"{TIMES[1]},-0.25,\n", f"{TIMES[2]},3,1000\n"]
CLEAN = HEADER + "".join(ROWS)


def separated(separator, rows=ROWS):
    header = separator.join(["time", '"cpu{pod=""a-0"",service=""café""}"', NAMES[1]])
    return header + "\n" + "".join(rows).replace(",", separator)


def assert_reads(frame, expected=EXPECTED, times=TIMES):
    assert frame.index.tolist() == times
    assert sorted(frame) == sorted(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(frame[name], values, rtol=1e-12)


FORMS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "semicolons": separated(";"),
    "decimal commas": separated(";").replace(".", ","),
    "tabs and decimal commas": separated("\t").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("-0.25", '"-0,25"'),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace(",1000", ',"1,000"'),
    "thousands points": separated(";").replace(".", ",").replace("1234", "1.234").replace(";1000", ";1.000"),
    "thousands spaces": separated(";").replace(".", ",").replace("1234", "1\xa0234"),
    "typeset minus": CLEAN.replace("-0.25", "\u22120.25"),
    "minus as brackets": CLEAN.replace("-0.25", "(0.25)"),
    "minus at the end": CLEAN.replace("-0.25", "0.25-"),
    "byte-order mark": "\ufeff" + CLEAN,
    "sep line": "\ufeffsep=;\r\n" + separated(";"),
    "Grafana's download for Excel": ("\ufeff" + separated("\t").replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16 with a title": ("Last night\n" + CLEAN).encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Checkout, last night\n\n" + CLEAN,
    "padded details": "Report,,\nDate,2027-01-31,\nRows,3,\n,,\n" + CLEAN,
    "title with a lone quotation mark": '"Café, last night\r\n' + CLEAN,
    "title with a semicolon": "Checkout; production\n" + CLEAN,
    "title with a comma over semicolons": "Checkout, 2027\n" + separated(";").replace(".", ","),
    "empty rows": HEADER + "\n" + ROWS[0] + ",,\n  \n" + "".join(ROWS[1:]) + "\n\n",
    "units": HEADER + "s,cores,ms\n" + "".join(ROWS),
    "totals": CLEAN + "Total,1237.25,1002\n",
    "comment": HEADER + ROWS[0] + "# restarted at 10\n" + "".join(ROWS[1:]),
    "two files pasted together": HEADER + "".join(ROWS[:2]) + HEADER + "".join(ROWS[1:]),
    "newest first": HEADER + "".join(ROWS[::-1]),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "spaces": separated(", "),
    "unquoted header": f"time,{NAMES[0]},{NAMES[1]}\n" + "".join(ROWS),
    "unnamed time": CLEAN.removeprefix("time"),
    "time in another language": CLEAN.replace("time", "Zeit"),
    "time with its zone": CLEAN.replace("time", "Timestamp (UTC)"),
    "row numbers": "," + HEADER + "".join(f"{number},{row}" for number, row in enumerate(ROWS)),
    "remarks": HEADER[:-1] + ",note\n" + "".join(f"{row[:-1]},run {n}\n" for n, row in enumerate(ROWS)),
    "repeated time": HEADER[:-1] + ",time\n" + "".join(f"{row[:-1]},{row[:10]}\n" for row in ROWS),
    "repeated time, as pandas names it": "time.1," + HEADER + "".join(f"{row[:10]},{row}" for row in ROWS),
    "cut short in a further row": CLEAN + f"{START + 45},12",
    **{
        f"gap as {word}": CLEAN.replace("-0.25,", f"-0.25,{word}") for word in ("NaN", "null", "-", "#DIV/0!")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(saved, form):
    assert_reads(read_files([saved(FORMS[form])]).frame)


def timed(spell):
    stamps = pd.to_datetime(TIMES, unit="s")
    return HEADER + "".join(f'"{spell(stamp)}"{row[10:]}' for stamp, row in zip(stamps, ROWS, strict=True))


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%dT11:%M:%S+01:00",
        "%Y-%m-%d 11:%M:%S +0100 CET",
        "%a %b %d %Y 11:%M:%S GMT+0100 (Central European Time)",
        "%a %b %d %H:%M:%S UTC %Y",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y, %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S",
        "%d %b %Y %H:%M:%S",
        "%B %d, %Y %H:%M:%S",
        "%Y%m%d%H%M%S",
    ],
)
def test_spellings_of_dates(saved, pattern):
    assert_reads(read_files([saved(timed(lambda stamp: stamp.strftime(pattern)))]).frame)


@pytest.mark.parametrize("factor", [10**3, 10**6, 10**9])
def test_finer_unix_times(saved, factor):
    assert_reads(read_files([saved(timed(lambda stamp: int(stamp.timestamp()) * factor))]).frame)


def test_spreadsheet_day_numbers(saved):
    assert_reads(read_files([saved(timed(lambda stamp: f"{stamp.timestamp() / 86400 + 25569:.6f}"))]).frame)


def test_date_and_time_in_two_columns(saved):
    path = saved("Date,Time,a\n2027-01-31,10:00:00,1\n2027-01-31,10:00:15,2\n")
    assert_reads(read_files([path]).frame, {"a": [1, 2]}, TIMES[:2])


def test_clock_times_run_on_past_midnight(saved):
    frame = read_files([saved("time,a\n23:59:45,1\n00:00:00,2\n00:00:15,3\n")]).frame
    assert np.diff(frame.index).tolist() == [15, 15]
    assert frame["a"].tolist() == [1, 2, 3]


def test_the_timezone_applies_only_to_times_without_one(saved):
    path = saved("time,a\n2027-01-31 11:00:00,1\n2027-01-31T10:00:15Z,2\n2027-01-31 05:00:30-05:00,3\n")
    assert_reads(read_files([path], Spelling(timezone="Europe/Berlin")).frame, {"a": [1, 2, 3]})


def test_day_or_month_first_is_asked_not_guessed(saved):
    path = saved("time,a\n01/02/2027 10:00,1\n01/02/2027 10:01,2\n")
    with pytest.raises(InputError, match=r"01/02/2027.*--dates day-first"):
        read_files([path])
    assert read_files([path], Spelling("day-first")).frame.index[0] == START + 86400
    assert read_files([path], Spelling("month-first")).frame.index[0] == START - 29 * 86400


def test_midnight_shows_which_number_is_the_day(saved):
    frame = read_files([saved("time,a\n01/02/2027 23:59,1\n02/02/2027 00:00,2\n")]).frame
    assert frame.index[1] == START + 38 * 3600


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [("time;a\n1;1.234\n2;987\n", 1.234, 1234), ("time\ta\n1\t1,234\n2\t2,345\n", 1234, 1.234)],
)
def test_a_doubtful_decimal_mark_is_asked_not_guessed(saved, text, point, comma):
    with pytest.raises(InputError, match="--decimal"):
        read_files([saved(text)])
    assert read_files([saved(text)], Spelling(decimal="point")).frame.iloc[0, 0] == point
    assert read_files([saved(text)], Spelling(decimal="comma")).frame.iloc[0, 0] == comma


def test_the_decimal_option_also_holds_in_a_file_without_commas(saved):
    path = saved("time\ta\n1\t1.234\n2\t987\n")
    assert read_files([path], Spelling(decimal="comma")).frame["a"].tolist() == [1234, 987]


def test_one_decimal_comma_makes_the_points_of_other_columns_thousands(saved):
    frame = read_files([saved('time,a,b\n1,"0,5",1.234\n2,"1,5",987\n')]).frame
    assert frame.to_dict("list") == {"a": [0.5, 1.5], "b": [1234, 987]}


def test_grafana_formats_values_with_units(saved):
    path = saved(
        '\ufeff"Time","latency","wait_ms","memory","busy","{service=""carts""}"\r\n'
        "2027-01-31 10:00:00,850 ms,850 ms,900 MiB,12.5%,950 req/s\r\n"
        "2027-01-31 10:00:15,1.20 s,1.20 s,1.50 GiB,0%,1.20K req/s\r\n"
        "2027-01-31 10:00:30,250 µs,undefined,0 B,100%,\r\n",
        "Request rate-data-as-joinbyfield-2027-01-31 10_01_00.csv",
    )
    expected = {
        "latency": [0.85, 1.2, 0.00025],
        "wait_ms": [850, 1200, np.nan],
        "memory": [900 * 2**20, 1.5 * 2**30, 0],
        "busy": [12.5, 0, 100],
        'Request_rate{service="carts"}': [950, 1200, np.nan],
    }
    assert_reads(read_files([path]).frame, expected)


def test_each_series_may_have_its_own_time_column(saved):
    path = saved(f"Time 1,a,Time 2,b\n{TIMES[0]},1,{TIMES[1]},5\n{TIMES[1]},2,{TIMES[2]},6\n{TIMES[2]},3,,\n")
    assert_reads(read_files([path]).frame, {"a": [1, 2, 3], "b": [np.nan, 5, 6]})


def test_a_duration_called_time_is_a_series(saved):
    path = saved(f"timestamp,time_ms\n{TIMES[0]},5\n{TIMES[1]},6\n{TIMES[2]},7\n")
    assert_reads(read_files([path]).frame, {"time_ms": [5, 6, 7]})


def test_series_with_one_legend_are_both_kept(saved):
    assert_reads(
        read_files([saved("time,a,a\n1,1,3\n2,2,4\n")]).frame, {"a": [1, 2], "a (2)": [3, 4]}, [1, 2]
    )


def test_group_names_above_the_header_tell_columns_apart(saved):
    frame = read_files([saved(",carts,,orders,\ntime,cpu,mem,cpu,mem\n1,1,2,3,4\n2,5,6,7,8\n")]).frame
    assert frame.loc[2].to_dict() == {"carts_cpu": 5, "carts_mem": 6, "orders_cpu": 7, "orders_mem": 8}


def test_rows_whose_seconds_a_spreadsheet_dropped_are_averaged(saved, caplog):
    path = saved("time,a\n1/31/2027 10:00,1\n1/31/2027 10:00,3\n1/31/2027 10:01,5\n1/31/2027 10:01,7\n")
    assert_reads(read_files([path]).frame, {"a": [2, 6]}, [START, START + 60])
    assert "Averaged" in caplog.text


def test_label_names_in_capitals(saved):
    assert list(read_files([saved('time,cpu{SERVICE="A"}\n1,1\n2,2\n')]).frame) == ['cpu{service="A"}']


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("x,t\n3,0.5\n1,0.1\n2,0.7\n", ["x", "t"]),
        ("x,time\n3,0.5\n1,0.1\n2,0.7\n", ["x", "time"]),
        (",x,y\n0,3,0.5\n1,1,0.1\n2,2,0.7\n", ["x", "y"]),
        ("0,1\n3,0.5\n1,0.1\n2,0.7\n", ["0", "1"]),
        ("3 0.5\n1 0.1\n2 0.7\n", ["column1", "column2"]),
    ],
)
def test_a_table_without_time_keeps_its_rows_in_order(saved, text, names):
    frame = read_files([saved(text)], need_time=False).frame
    assert list(frame) == names
    assert frame.to_numpy().tolist() == [[3, 0.5], [1, 0.1], [2, 0.7]]


@pytest.mark.parametrize("unit", ["s", "ns"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_parquet(tmp_path, unit, zone):
    pytest.importorskip("pyarrow")
    index = pd.to_datetime(TIMES, unit="s", utc=True).tz_convert(zone).as_unit(unit)
    pd.DataFrame(EXPECTED, index).to_parquet(tmp_path / "indexed")
    pd.DataFrame({"time": index, **EXPECTED}).to_parquet(tmp_path / "column")
    assert_reads(read_files([tmp_path / "indexed"]).frame)
    assert_reads(read_files([tmp_path / "column"]).frame)


def test_parquet_without_pyarrow_says_what_to_install(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        read_files([saved(b"PAR1....")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        ("a,b\n1,2\n3,1\n", "no time column"),
        ("just some words\n", "no rows|not a table"),
        ("time,note\n1,hello\n2,world\n", "no column beside the time holds numbers"),
        (CLEAN.replace("-0.25", "about 5"), r"line 3: 'about 5' in column"),
        (CLEAN.replace("-0.25", "5 ms").replace("1234.5", "2 GiB"), r"line 3: '5 ms' in column"),
        (CLEAN.replace(str(TIMES[1]), "18013"), r"line 3: '18013' is not a time"),
        ("Title\n\ntime,a\n2027-01-31,1\n2027-01-32,2\n", r"line 5: '2027-01-32' is not a time"),
        (CLEAN.replace("-0.25", "-0,25,7"), "line 3 has more cells"),
        (CLEAN.replace("-0.25", '"-0.25'), "quotation mark"),
        ("time,a\n1.80139E+09,1\n1.80139E+09,2\n1.80139E+09,4\n", "all their digits"),
        (b"time,a\n" + b"1,2\n" * 5000 + b"2,\x81 \n", "text is damaged"),
        ("\ufeff", "empty"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged"),
        (b"PK\x03\x04....", "workbook"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_files_are_refused_with_their_name_and_the_reason(saved, content, message):
    with pytest.raises(InputError, match=rf"metrics\.csv: .*({message})"):
        read_files([saved(content)])


def test_a_gzip_file_is_refused_by_its_stated_size_without_unpacking(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2000)
    monkeypatch.delattr(gzip, "GzipFile")
    with pytest.raises(InputError, match="unpacks to more than the limit of 2,000"):
        read_files([saved(gzip.compress(CLEAN.encode() * 100, mtime=0))])


@pytest.mark.parametrize("form", ["%b %d, %Y @ %H:%M:%S.000", "%d/%b/%Y:%H:%M:%S +0000", "%Y-%m-%d_%H:%M:%S"])
def test_other_marks_between_date_and_clock(saved, form):
    table = pd.DataFrame(EXPECTED, pd.to_datetime(TIMES, unit="s").strftime(form))
    assert_reads(read_files([saved(table.to_csv(index_label="time"))]).frame)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*gone\.csv: No such file"):
        read_files([tmp_path / "gone.csv"])


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 2000), ("MAX_SERIES", 1), ("MAX_CELLS", 100)])
@pytest.mark.parametrize("separator", ",;")
def test_limits_hold_for_the_unpacked_content(saved, monkeypatch, limit, value, separator):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"limit of {value:,}"):
        read_files([saved(gzip.compress(separated(separator, ROWS * 100).encode()))])


@pytest.mark.parametrize("separator", ",;\t")
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.none() | st.floats(-1e12, 1e12), min_size=3, max_size=3), min_size=1, max_size=6))
def test_the_quick_reader_agrees_with_the_general_one(separator, rows):
    lines = [",".join("" if x is None else repr(x) for x in [START + n, *row]) for n, row in enumerate(rows)]
    text = "\n".join(["time,a,b,c", *lines, ""]).replace(",", separator)
    data = (text.replace(".", ",") if separator == ";" else text).encode()
    general = table_frame(read_sheet(data, find_layout(data), None), Spelling(), need_time=True).frame
    pd.testing.assert_frame_equal(plain_frame(data, find_layout(data), Spelling()), general)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("connectors.files.sheet.SCANNER_MIN_BYTES", 0)
        pd.testing.assert_frame_equal(plain_frame(data, find_layout(data), Spelling()), general)


PIECES = [
    "time",
    "value",
    "name",
    "service",
    "a",
    "1",
    "2.5",
    "1,5",
    "",
    '"',
    "2027-01-31",
    "10:00",
    "{",
    "inf",
]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=4), max_size=5),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_any_text_is_read_or_refused(tmp_path_factory, rows, separator, need_time):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(map(separator.join, rows)))
    try:
        frame = read_files([path], need_time=need_time).frame
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert frame.index.is_monotonic_increasing and frame.index.is_unique and frame.columns.is_unique
        assert (frame.dtypes == np.float64).all()


@pytest.mark.parametrize("pattern", ['cpu{{service="{}"}}', '{{service="{}"}}', "{}_cpu", "cpu_{}", "{}"])
def test_a_repeated_column_belongs_to_the_same_entity(saved, pattern):
    names = [pattern.format(service) for service in ("db", "db", "web")]
    path = saved(pd.DataFrame([[1, 2, 3], [5, 4, 1]], columns=names).to_csv(index_label="time"))
    for frame in (read_files([path]).frame, pd.read_csv(path, index_col=0)):
        series = describe(frame.columns)
        assert [one.entity for one in series] == ["db", "db", "web"]
        assert len({one.shared_name for one in series}) == 3


def test_a_short_row_and_a_long_one_do_not_make_up_for_each_other(saved):
    with pytest.raises(InputError, match="line 3 has more cells"):
        read_files([saved("time,a,b\n1,1\n2,2,3,4\n3,5,6\n4,7,8\n5,9,1\n")])
