import io
import zipfile

import pandas as pd
import pytest
from openpyxl import Workbook

from connectors.context import Context, Placement
from connectors.errors import InputError
from connectors.files import Spelling, read_files
from connectors.files.content import read_bytes
from connectors.files.topology import read_declared

START = 1801389600  # 2027-01-31 10:00:00 UTC
TIMES = [START, START + 15, START + 30]
STAMPS = pd.to_datetime(TIMES, unit="s").to_pydatetime().tolist()


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def table(name, values):
    return [["Time", name], *zip(STAMPS, values, strict=True)]


def test_a_sheet_with_a_title_dates_and_an_error(saved):
    rows = [["Last night"], [], *table('cpu{pod="a",service="b"}', [1.234, "#N/A", 1e-7])]
    frame = read_files([saved(workbook(data=rows), "m.xlsx")], Spelling(timezone="UTC+1")).frame
    assert frame['cpu{pod="a",service="b"}'].dropna().to_dict() == {START - 3600: 1.234, START - 3570: 1e-7}


def test_a_sheet_with_the_day_and_the_clock_time_in_two_columns(saved):
    rows = [["Date", "Time", "cpu"], *([stamp.date(), stamp.time(), 1] for stamp in STAMPS)]
    assert read_files([saved(workbook(data=rows))]).frame.index.tolist() == TIMES


def test_a_long_sheet_keeps_its_labels_as_written(saved):
    rows = [[time, "cpu", node, 2] for time in TIMES for node in ("007", "NA", 7)]
    frame = read_files([saved(workbook(data=[["time", "name", "node", "value"], *rows]))]).frame
    assert list(frame) == ['cpu{node="007"}', 'cpu{node="NA"}', 'cpu{node="7"}']


def test_sheets_are_joined_like_files_and_notes_are_named(saved, caplog):
    book = workbook(
        about=[["By", "me"], ["For", "you"]], web=table("cpu", [1, 3, 2]), db=table("cpu", [6, 4, 5])
    )
    assert read_files([saved(book)]).frame.to_dict("list") == {"web_cpu": [1, 3, 2], "db_cpu": [6, 4, 5]}
    assert "Sheets left out, as they hold no series: 'about'" in caplog.text


def test_a_topology_in_a_workbook(saved):
    book = workbook(calls=[["Caller", "Callee"], ["web", "db"]], nodes=[["Service", "Host"], ["db", "n1"]])
    assert read_declared(saved(book)) == Context((("web", "db"),), (Placement("db", "", "n1"),))


def stray_cell():
    book = Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def other_archive():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("metrics.csv", "time,a\n1,2\n")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: workbook(a=table("x", [1, 2, 3]), b=table("y", [1, "about 2", 3])), "sheet 'b': line 3"),
        (
            lambda: workbook(a=[["x", "y"], [3, 2], [1, 5], [2, 1]], b=[["hello"]]),
            "sheet 'a': .*no time column",
        ),
        (lambda: workbook(a=table("x", [1, 2, 3]))[:-200], "damaged"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "damaged or encrypted"),
        (workbook, "every sheet is empty"),
        (stray_cell, "XFD1048576"),
        (other_archive, "another kind of archive"),
    ],
)
def test_bad_workbooks_are_refused(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_files([saved(content())])


def excel_csv(name, rows=500):
    return f"time;{name}\r\n" + "".join(f"{START + n};{n % 7},5\r\n" for n in range(rows))


@pytest.mark.parametrize("rows", [3, 500])
@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("windows-1252", name) for name in ("São Paulo", "Größe", "Latenz µs", "temp °C", "coût €", "año")),
        *(("cp932", name) for name in ("応答時間", "東京", "CPU使用率", "メモリ", "①注文")),
    ],
)
def test_a_code_page_needs_no_option(saved, encoding, name, rows, caplog):
    frame = read_files([saved(excel_csv(name, rows).encode(encoding))]).frame
    assert frame[name].iloc[:2].tolist() == [0.5, 1.5]
    assert repr(name) in caplog.text


def test_a_name_far_down_in_a_file_decides_its_code_page(saved):
    rows = "".join(f"{START + n},Lima,1\n" for n in range(20_000))
    frame = read_files([saved(f"time,service,cpu\n{rows}{START},東京,2\n".encode("cp932"))]).frame
    assert any("東京" in name for name in frame)


@pytest.mark.parametrize(("encoding", "name"), [("utf-8", "задержка"), ("utf-16", "São")])
def test_unicode_needs_no_option(saved, encoding, name):
    assert list(read_files([saved(excel_csv(name).encode(encoding))]).frame) == [name]


def test_the_option_takes_any_encoding_and_leaves_unicode_files_alone(saved):
    files = [saved(excel_csv("задержка").encode("cp1251"), "a.csv"), saved(excel_csv("память"), "b.csv")]
    assert list(read_files(files, Spelling(encoding="cp1251")).frame) == ["задержка", "память"]
    for wrong in ("klingon", "hex"):
        with pytest.raises(InputError, match=f"--encoding '{wrong}' is unknown"):
            Spelling(encoding=wrong)


@pytest.mark.parametrize("name", ["São Paulo", "Montréal", "año", "Conceição"])
def test_a_short_western_file_is_not_read_as_shift_jis(saved, name):
    """In Shift-JIS, the two bytes of `ão` are one valid character."""
    metrics = saved(f"time,service,cpu\n{START},{name},1\n".encode("cp1252"))
    calls = saved(f"caller,callee\nweb,{name}\n".encode("cp1252"), "calls.csv")
    assert list(read_files([metrics]).frame) == [f'cpu{{service="{name}"}}']
    assert read_declared(calls).calls == (("web", name),)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"])
@pytest.mark.parametrize("code_page", [None, "cp1251"])
def test_plain_text_in_any_form_of_unicode(saved, encoding, code_page):
    path = saved(excel_csv("cpu").encode(encoding))
    assert read_files([path], Spelling(encoding=code_page)).frame["cpu"].iloc[:2].tolist() == [0.5, 1.5]


@pytest.mark.parametrize("text", ["web,café", "Å,b\n", "ÄÖÜ,b\n"])
@pytest.mark.parametrize("code_page", [None, "cp1252"])
def test_a_few_western_letters_are_not_taken_for_utf8(saved, text, code_page):
    assert read_bytes(saved(text.encode("cp1252")), code_page).decode() == text
