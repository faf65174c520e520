import numpy as np
import pandas as pd
import pytest

from connectors.errors import InputError
from connectors.files import Spelling, read_files

TEN_UTC = 1801389600  # 2027-01-31
BERLIN = Spelling(timezone="Europe/Berlin")


@pytest.mark.parametrize(
    ("zone", "hours"),
    [
        (" GMT+2", 2),
        (" UTC-5", -5),
        (" GMT+02:00", 2),
        ("UTC+5:30", 5.5),
        (" (UTC+01:00)", 1),
        (" gmt -3", -3),
        (" UTC\u22128", -8),
        (" AM GMT+2", 2),
        (" GMT+0545 (Nepal Time)", 5.75),
        (" +0100 CET", 1),
        (" GMT", 0),
    ],
)
@pytest.mark.parametrize("date", ["2027-01-31", "Jan 31, 2027"])
def test_an_offset_is_east_of_greenwich(saved, date, zone, hours):
    path = saved(f'time,a\n"{date} 10:00:00{zone}",1\n"{date} 10:01:00{zone}",2\n')
    assert read_files([path], Spelling(timezone="Asia/Tokyo")).frame.index[0] == TEN_UTC - hours * 3600


@pytest.mark.parametrize(
    ("header", "option"),
    [
        ("Time (GMT+2)", "UTC"),
        ("time [Europe/Athens]", "Asia/Tokyo"),
        ("time", "GMT+2"),
        ("Time (EET)", "Europe/Athens"),
    ],
)
@pytest.mark.parametrize("value", ["1", "1 ms"])
def test_the_header_or_the_option_may_name_the_zone(saved, header, option, value):
    path = saved(f"{header},a\n2027-01-31 12:00,{value}\n2027-01-31 12:01,{value}\n")
    assert read_files([path], Spelling(timezone=option)).frame.index[0] == TEN_UTC


@pytest.mark.parametrize(
    ("name", "option", "hours"),
    [
        ("CET", "UTC", 1),
        ("(CEST)", "UTC", 2),
        ("EST", "Asia/Tokyo", -5),
        ("PDT", "UTC", -7),
        ("PST", "America/Los_Angeles", -8),
        ("PST", "UTC+8", 8),
        ("IST", "Asia/Kolkata", 5.5),
        ("MEZ", "Europe/Berlin", 1),
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        "2027-01-31 10:0{}:00 {}",
        "Jan 31, 2027 10:0{} AM {}",
        "31.01.2027 10:0{} {}",
        "Sun Jan 31 10:0{}:00 {} 2027",
    ],
)
def test_the_abbreviation_of_a_zone(saved, form, name, option, hours):
    path = saved("time,a\n" + "".join(f'"{form.format(minute, name)}",1\n' for minute in (0, 1)))
    assert read_files([path], Spelling(timezone=option)).frame.index[0] == TEN_UTC - hours * 3600


def test_abbreviations_tell_the_two_passes_of_an_hour_apart(saved):
    path = saved("time,a\n2026-10-25 02:30 CET,2\n2026-10-25 02:30 CEST,1\n")
    assert read_files([path]).frame["a"].to_dict() == {1792888200: 1, 1792891800: 2}


@pytest.mark.parametrize(
    ("header", "name", "option", "message"),
    [
        ("time", "PST", "UTC", "'PST' could be UTC-08:00 or UTC\\+08:00. Name the place with --timezone"),
        ("time", "CST", "America/New_York", "'CST' could be UTC-06:00 or UTC-05:00 or UTC\\+08:00"),
        ("time", "MEZ", "UTC", "'MEZ' is unknown. Name it with --timezone"),
        ("Time (CET)", "", "UTC", "its header names the time zone 'CET'.*--timezone"),
    ],
)
def test_an_unclear_abbreviation_is_refused_as_such(saved, header, name, option, message):
    path = saved(f"{header},a\n2027-01-31 10:00 {name},1\n2027-01-31 10:01 {name},2\n")
    with pytest.raises(InputError, match=message):
        read_files([path], Spelling(timezone=option))


def night(start, end, step="10min", zone="Europe/Berlin"):
    """The true seconds, and a table of them under the local times."""
    instants = pd.date_range(start, end, freq=step, tz="UTC")
    seconds = [stamp.timestamp() for stamp in instants]
    local = instants.tz_convert(zone).tz_localize(None)
    return seconds, pd.DataFrame({"time": local, "level": np.sin(np.arange(len(local)))})


LAYOUTS = {
    "wide": lambda table: table,
    "newest first": lambda table: table[::-1],
    "by series": lambda table: pd.concat([table.assign(service=name) for name in "ab"]),
    "by time": lambda table: pd.concat([table.assign(service=name) for name in "ab"]).sort_index(
        kind="stable"
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("start", "end", "step"),
    [
        ("2026-10-24 23:00", "2026-10-25 03:00", "10min"),
        ("2026-10-24 23:00", "2026-10-25 00:30", "10min"),
        ("2026-10-24 23:00", "2026-10-25 01:20", "10min"),
        ("2026-10-25 01:20", "2026-10-25 03:00", "10min"),
        ("2026-10-24 20:00", "2026-10-25 05:00", "1h"),
        ("2027-03-28 00:00", "2027-03-28 02:00", "10min"),
    ],
)
def test_the_order_of_rows_settles_a_change_of_the_clocks(saved, layout, start, end, step):
    seconds, table = night(start, end, step)
    frame = read_files([saved(LAYOUTS[layout](table).to_csv(index=False))], BERLIN).frame
    assert frame.index.tolist() == seconds
    np.testing.assert_allclose(frame.iloc[:, -1], table["level"])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_without_a_zone_the_repeated_hour_is_still_not_averaged(saved, caplog, layout):
    seconds, table = night("2026-11-01 04:00", "2026-11-01 08:00", zone="America/New_York")
    frame = read_files([saved(LAYOUTS[layout](table).to_csv(index=False))]).frame
    assert (frame.index + 5 * 3600).tolist() == seconds
    np.testing.assert_allclose(frame.iloc[:, -1], table["level"])
    assert caplog.text.count("The clock is put back at 2026-11-01 02:00") == 1


def test_two_exports_that_overlap_by_an_hour_are_no_change_of_the_clocks(saved):
    seconds, table = night("2027-01-31 12:00", "2027-01-31 16:00", zone="UTC")
    assert (
        read_files([saved(pd.concat([table[:12], table[6:]]).to_csv(index=False))]).frame.index.tolist()
        == seconds
    )


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2026-10-25 02:10", "2026-10-25 02:20"], "came twice"),
        (["2027-03-28 01:50", "2027-03-28 02:10"], "never came"),
    ],
)
def test_what_the_order_cannot_settle_is_refused(saved, times, message):
    with pytest.raises(InputError, match=message):
        read_files([saved("time,a\n" + "".join(f"{time},1\n" for time in times))], BERLIN)
