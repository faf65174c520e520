import sys

from benchmarks.__main__ import benchmark_names, rows_of
from benchmarks.measure import Row, peak_megabytes, show, table


def test_peak_memory_is_that_of_the_command_and_not_of_its_parent():
    ballast = b"x" * 200_000_000
    assert peak_megabytes([sys.executable, "-c", "pass"]) < 50 < len(ballast) / 1e6
    assert 100 < peak_megabytes([sys.executable, "-c", "b'x' * 100_000_000"]) < 150


def test_the_table_shows_speed_ups_and_missed_goals():
    rows = [Row("fit", 0.5, peer="other", peer_value=0.75, goal="2x", met=False), Row("read", None)]
    assert table(rows).splitlines() == [
        "| Task | rca-agent | Peer  | Peer's figure | Speed-up | Goal       |",
        "| ---- | --------- | ----- | ------------- | -------- | ---------- |",
        "| fit  | 0.5 s     | other | 0.75 s        | 1.5x     | 2x: MISSED |",
        "| read | skipped   |       |               |          |            |",
    ]


def test_a_row_is_printed_before_the_next_is_measured(capsys):
    def rows():
        yield Row("fit", 0.5)
        assert capsys.readouterr() == ("", "fit | 0.5 s\n")
        yield Row("read", 2)

    show(rows(), as_json=False)
    assert capsys.readouterr().out == table([Row("fit", 0.5), Row("read", 2)]) + "\n"


def test_benchmarks_are_found_and_report_through_their_process(monkeypatch):
    assert {"analyze", "recordings"} <= set(benchmark_names())
    assert not {"measure", "__main__"} & set(benchmark_names())
    monkeypatch.delenv("RCA_AGENT_CASES", raising=False)
    [row] = rows_of("recordings", quick=True)
    assert (row.value, "RCA_AGENT_CASES" in row.note) == (None, True)
    assert rows_of("missing", quick=True) is None
