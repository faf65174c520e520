import re
from dataclasses import replace
from html import unescape

import pytest
from markdown_it import MarkdownIt

from rca_agent.report.checks import checks
from rca_agent.report.record import AlertRecord, Record
from rca_agent.report.render import render
from rca_agent.report.sentences import headline
from rca_agent.report.series_rows import chain, further_evidence, suspect
from tests.report import samples

PROSE = ("text", "markdown", "html")


def record(cause=None, kind=None, **annotations):
    alert = AlertRecord("firing", {"alertname": "Slow"}, annotations, samples.moment(420), None)
    return Record("1", "open", samples.moment(420), None, cause, [alert], 1, confirmed_kind=kind)


def with_evidence(report, index, **changes):
    first, *others = report.causes
    evidence = list(first.evidence)
    evidence[index] = replace(evidence[index], **changes)
    return replace(report, causes=[replace(first, evidence=evidence), *others])


def test_the_headline_leads_with_the_diagnosis_and_its_measurement():
    assert headline(samples.diagnosed()).startswith(
        "db ran out of connections, and is the likely cause (87% sure): "
        "its connections reached 20 of 20 in use, up from 35% since 03:06:40 UTC, after its rollout"
    )


def test_a_series_that_is_out_of_proportion_is_not_taken_for_the_count():
    assert "reached 100% in use" in headline(with_evidence(samples.diagnosed(), -1, current=340))


def test_a_count_is_known_by_its_values_and_kind_and_not_by_its_name():
    report = samples.diagnosed()
    count = report.charts[report.causes[0].evidence[-1].series]

    def with_count(values, **changes):
        charts = report.charts | {"busy": replace(count, values=values)}
        return with_evidence(replace(report, charts=charts), -1, series="busy", **changes)

    assert "20 of 20 in use" in headline(with_count(count.values))
    assert "100% in use" in headline(with_count(count.values, kind="traffic"))
    earlier_step = [7] * 25 + [20] * 35
    assert "100% in use" in headline(with_count(earlier_step))


@pytest.mark.parametrize(
    ("entity", "kind", "said"),
    [
        (0.99, 0.9, "db is retrying, and is the likely cause"),
        (0.85, 0.85, "db is probably retrying, and is the likely cause"),
        (0.99, 0.4, "db is possibly retrying, and is the likely cause"),
        (0.6, 0.99, "db is probably retrying, and is a possible cause"),
        (0.3, 0.99, "db is possibly retrying, and is the best guess"),
    ],
)
def test_the_hedge_follows_both_confidences(entity, kind, said):
    report = samples.diagnosed(confidence=entity)
    diagnosis = replace(report.causes[0].diagnosis, summary="is retrying", confidence=kind)
    assert headline(replace(report, causes=[replace(report.causes[0], diagnosis=diagnosis)])).startswith(said)


def test_an_unknown_kind_is_called_so():
    said = headline(samples.diagnosed(kind="unknown", series=samples.series("memory_bytes", "db")))
    assert said.startswith("db is the likely cause (87% sure): its memory rose")
    assert said.endswith("; the kind of fault is unknown.")


def test_an_end_is_told_of_the_series_that_ended():
    report = with_evidence(samples.diagnosed(), 0, ended=samples.moment(500))
    assert "the change in its CPU ended at 03:08:20" in headline(report)


@pytest.mark.parametrize("format", PROSE)
def test_the_checks_and_the_runbook_stand_between_the_diagnosis_and_the_charts(format):
    text = render(samples.diagnosed(), format, record=record(runbook="https://wiki.example/slow"))
    told = [
        "ran out of connections",
        samples.command("db"),
        "Raise the limit",
        "35% → 100% in use",
        "0.95 cores",
    ]
    places = [text.index(part) for part in told]
    assert places == sorted(places) and text.index("https://wiki.example/slow") < places[3]
    assert "What to check" not in render(samples.report(), format, record=record(runbook="javascript:x"))


def test_a_share_of_a_limit_is_drawn_against_the_limit():
    report = samples.diagnosed()
    name = report.causes[0].diagnosis.series
    half = replace(report.charts[name], values=[value / 2 for value in report.charts[name].values])
    report = replace(report, charts=report.charts | {name: half})
    assert render(report, "html").count('<path class="limit" d="M0,8.0h100"/>') == 1
    assert re.search("connections +▁+▂.*▄  35%", render(report))


@pytest.mark.parametrize("name", ["a`b", "x `id` y", "it's", "```", samples.MARKUP, "n" * 200 + " m"])
def test_a_command_can_be_copied_whole_and_a_name_never_becomes_one(name):
    report, command = samples.diagnosed(name), samples.command(name)
    assert [piece.text for check in checks(report) for piece in check if piece.is_command] == [command]
    assert f"\n     {command}\n" in render(report)
    [copied] = re.findall('class="command"><pre>([^<]*)</pre>', render(report, "html"))
    fences = [one.content for one in MarkdownIt().parse(render(report, "markdown")) if one.info == "sh"]
    assert (unescape(copied), fences) == (command, [command + "\n"])


@pytest.mark.parametrize("format", PROSE)
@pytest.mark.parametrize(
    ("cause", "kind", "stands"),
    [("db", None, True), ("db", "limit", True), ("db", "lock", False), ("orders", None, False)],
)
def test_feedback_overrules_the_diagnosis_and_its_checks(format, cause, kind, stands):
    text = " ".join(render(samples.diagnosed(), format, record=record(cause, kind)).split())
    assert ("ran out of connections" in text, "kubectl" in text) == (stands, stands)
    assert (f"confirmed as {kind}" in text) == bool(kind)


def test_a_cause_without_series_is_told_by_what_suffers_from_it():
    report = samples.unmeasured()
    assert headline(report) == (
        "db became slow, and is the likely cause (90% sure): orders' latency rose from 12 ms to 480 ms, "
        "starting at 03:06:40 UTC, after db's rollout at 03:06:20, affecting front and orders; "
        "db accounts for 725 ms of the 1.4 s added."
    )
    assert [row.entity for row in chain(report, report.causes[0])] == ["db", "orders", "front"]
    rival = suspect(report, report.causes[1])
    assert (rival.entity, rival.signal) == ("zone-b", "orders' latency")
    assert re.findall(r'<h3>(\S+) <span class="pill hot">', render(report, "html")) == ["db"]
    assert "```promql\navg(" in render(report, "markdown")


def test_another_entitys_measurement_is_shown_but_is_no_step_of_the_path():
    name = samples.series("cpu_cores", "batch-0")
    report = samples.diagnosed(series=name)
    assert "batch-0's CPU rose" in headline(report)
    assert further_evidence(report, report.causes[0])[0].series == name
    assert name not in [row.series for row in chain(report, report.causes[0])]
