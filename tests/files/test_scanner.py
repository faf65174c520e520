"""The compiled parser for large tables gives what pandas gives, or leaves the file to pandas."""

import os
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.errors import InputError
from connectors.files import limits, read_files, sheet
from connectors.files.delimited import find_layout
from connectors.files.scanner import scan

START = 1801389600
CLEAN = "time,service,cpu,memory\n" + "".join(
    f"{START + 15 * n},{service},{n}.5,{7 - n}\n" for n in range(4) for service in ("web", "db", "web2")
)
WIDE = "time,cpu,memory\n" + "".join(f"{START + 15 * n},{n}.5,{7 - n}\n" for n in range(9))


@pytest.fixture(autouse=True, scope="module", params=[1, 4], ids="{} threads".format)
def threads(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "cpu_count", lambda: request.param)
        yield


def scanned(text, text_columns=(0, 1), decimal="."):
    return scan(text.encode(), find_layout(text.encode()), text_columns, decimal)


def outcome(path, min_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sheet, "SCANNER_MIN_BYTES", min_bytes)
        try:
            return read_files([path]).frame
        except InputError as error:
            # A message quotes a number as it was parsed, which may be 18013 or 18013.0.
            return re.sub(
                r"'(\d+(?:\.\d+)?(?:e\+\d+)?)'", lambda quoted: f"{float(quoted[1]):.12g}", str(error)
            )


def assert_both_parsers_agree(path):
    ours, theirs = outcome(path, 0), outcome(path, 10**9)
    if isinstance(theirs, str):
        assert ours == theirs
    else:
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


REGULAR = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "empty lines at the end": CLEAN + "\n\r\n",
    "title": "São Paulo\n\n" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "quoted and bare alike": CLEAN.replace("db", '"db"', 2),
    "quotes and separators in a cell": CLEAN.replace("db", '"São ""Paulo"", 1"'),
    "empty label": CLEAN.replace("db", ""),
    "gaps": CLEAN.replace("1.5", "").replace("2.5", "NaN"),
    "a missing row": CLEAN.replace(f"{START},db,0.5,7\n", ""),
    "a numeric label": "time,service,code,cpu\n"
    + "".join(f"{t},a,{c},1\n" for t in (1, 2) for c in (200, 500)),
    "a negative numeric label": "time,service,code,cpu\n"
    + "".join(f"{t},a,{c},1\n" for t in (1, 2) for c in (0, -1)),
    "many decimals": CLEAN.replace("1.5", "0.000000000000001234567").replace("2.5", "2." + "7" * 17),
    "exponents": CLEAN.replace("1.5", "-1.5E+10").replace("2.5", "25e-31"),
}
IRREGULAR = {
    "a word among the numbers": CLEAN.replace("1.5", "n/a"),
    "a unit": CLEAN.replace("1.5", "1.5 ms"),
    "too many digits": CLEAN.replace("1.5", "1234567890123456789012"),
    "halfway between two floats": CLEAN.replace("1.5", "9007199254740993.0"),
    "a tiny number": CLEAN.replace("1.5", "0." + "0" * 200 + "1"),
    "a whole number that no float holds": CLEAN.replace(",6\n", ",999999999999999990\n"),
    "a short row": CLEAN.replace(",1.5", "", 1),
    "a long row": CLEAN.replace("1.5", "1,5", 1),
    "an empty line": CLEAN.replace(",6\n", ",6\n\n"),
    "a line break in a cell": CLEAN.replace("db", '"d\nb"'),
    "an open quotation": CLEAN + f'{START},"db,1,2',
    "cut short": CLEAN[:-4],
    "only the header": CLEAN[: CLEAN.index("\n") + 1],
    "a stray CR at the end": CLEAN + "\r",
    "CR": CLEAN.replace("\n", "\r"),
}


@pytest.mark.parametrize("form", [*REGULAR, *IRREGULAR])
def test_only_regular_files_are_scanned_and_all_read_alike(saved, form):
    text = (REGULAR | IRREGULAR)[form]
    assert (scanned(text) is not None) == (form in REGULAR)
    assert_both_parsers_agree(saved(text))


def test_decimal_commas(saved):
    text = CLEAN.replace(",", ";").replace(".", ",")
    assert scanned(text, decimal=",")[2].tolist()[::3] == [0.5, 1.5, 2.5, 3.5]
    assert_both_parsers_agree(saved(text))


def test_many_distinct_texts_are_kept_apart_until_the_table_is_full():
    def table(count):
        return "time,service,cpu\n" + "".join(f"1,s{n * 7919 % count},2\n" for n in range(2 * count))

    assert scanned(table(20_000))[1].tolist() == [f"s{n * 7919 % 20_000}" for n in range(40_000)]
    assert scanned(table(300_000)) is None


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.floats(1e-99, 1e15) | st.floats(1e50, 1e99) | st.floats(-1e6, -1e-6), min_size=1, max_size=20)
)
def test_numbers_are_rounded_correctly(numbers):
    cells = scanned("time,service,cpu\n" + "".join(f"{START},a,{number!r}\n" for number in numbers))
    assert cells[2].tolist() == numbers


@pytest.mark.parametrize("typed", ["", '"', '""', ",", "\n", "\r", " ", "-", ".", "e", "e5", "N", "é", "0"])
@pytest.mark.parametrize("text", [CLEAN, WIDE], ids=["long", "wide"])
def test_a_typing_error_has_the_same_outcome_in_both_parsers(saved, text, typed):
    for at in range(text.rindex("\n", 0, -1), len(text) + 1):
        for replaced in (0, 1):
            assert_both_parsers_agree(saved(text[:at] + typed + text[at + replaced :]))


def test_an_empty_line_is_noticed_wherever_the_text_is_split():
    lines = CLEAN.splitlines(keepends=True)
    for at in range(2, len(lines)):
        assert scanned("".join([*lines[:at], "\n", *lines[at:]])) is None


@pytest.mark.parametrize("decimals", range(18))
def test_any_number_of_decimals_is_read_up_to_the_last_byte(decimals):
    number = "1." + "23456789012345678"[:decimals]
    assert scanned("time,service,cpu\n" + f"{START},a,{number}\n" * 8)[2].tolist() == [float(number)] * 8


@pytest.mark.parametrize("length", range(1, 26))
def test_texts_that_differ_in_any_one_letter_are_kept_apart(length):
    names = [
        name
        for at in range(length)
        for name in ("a" * length,) * 3 + ("a" * at + "b".ljust(length - at, "a"),)
    ]
    assert (
        scanned("time,service,cpu\n" + "".join(f"{START},{name},1\n" for name in names))[1].tolist() == names
    )


def test_the_limit_on_cells_holds(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 10)
    with pytest.raises(InputError, match="limit of 10 values"):
        scanned(CLEAN)


@pytest.mark.parametrize("scanner_min_bytes", [0, 10**9])
def test_the_frame_of_a_sorted_long_table_can_be_changed(saved, monkeypatch, scanner_min_bytes):
    monkeypatch.setattr(sheet, "SCANNER_MIN_BYTES", scanner_min_bytes)
    frame = read_files([saved(re.sub(",[^,]*\n", "\n", CLEAN))]).frame
    frame.iloc[0, 0] = 9.0
    assert frame.iloc[:, 0].tolist() == [9.0, 1.5, 2.5, 3.5]
