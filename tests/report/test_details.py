from dataclasses import replace

import msgspec
import pytest
from markdown_it import MarkdownIt

from rca_agent.report import detail_words, sentences
from rca_agent.report.label_roles import labels_in_words
from rca_agent.report.model import Report
from rca_agent.report.render import render
from tests.report import samples


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_every_format_has_every_finding_and_what_is_missing(format):
    text = " ".join(render(samples.detailed("v2"), format).split())
    for fact in (
        "Treated as a coincidence: the CPU of backup",
        "Only POST /checkout on version v2",
        "mean latency 40 ms → 2 s, on 5% of the requests",
        "1,234 lines, none before; first at 03:06:40 UTC",
        "pool v2 exhausted after 512 ms",
        "110 times as frequent",
        "about 900 lines, about 30 before",
        "Nothing is new or far more frequent in 77 lines.",
        "SELECT v2 in db takes 410 ms of each request",
        "http://localhost:3000/explore?q=",
        "Could not read the traces: the store said v2.",
    ):
        assert fact in text


def test_the_json_reads_back():
    report = samples.detailed()
    assert msgspec.json.decode(render(report, "json"), type=Report) == report


def test_text_from_logs_and_labels_is_no_markup_and_no_control_code():
    hostile = "```\n# [a](http://b) <img src=x> \x1b[2J"
    report = samples.detailed(hostile, link="javascript:alert(1)")
    html = MarkdownIt().enable("table").render(render(report, "markdown"))
    assert "<img" not in html and "<a " not in html and html.count("<h1") == 1
    assert "\x1b" not in render(report)


def test_a_link_in_markdown_ends_where_its_address_does():
    html = MarkdownIt().render(render(samples.detailed(), "markdown"))
    assert '<a href="http://localhost:3000/explore?q=%28a%20b%29">These lines</a>' in html


def test_what_notifications_say_holds_no_text_from_logs():
    report = samples.detailed()
    told = " ".join([sentences.headline(report), *sentences.limits(report), *detail_words.summary(report)])
    assert "2 new or far more frequent patterns" in told and "exhausted" not in told


@pytest.mark.parametrize(
    ("days_ago", "opening"),
    [
        ([1, 7], "This happens every day"),
        ([1], "This may happen every day"),
        ([7], "This may happen every week"),
    ],
)
def test_a_period_is_claimed_only_as_far_as_it_was_seen(days_ago, opening):
    report = samples.detailed()
    [job] = report.details.look_back
    recurrence = replace(job, move=replace(job.move, entity="db"), days_ago=days_ago, target="moved")
    [sentence] = detail_words.recurrences(
        replace(report, details=replace(report.details, look_back=[recurrence]))
    )
    assert sentence.startswith(opening) and sentence.endswith("and so did the CPU of front.")


def test_labels_read_as_people_say_them():
    labels = {"code": "504", "datname": "orders", "k8s_pod_name": "a-0", "tenant": "x", "uri": "/pay"}
    assert labels_in_words(labels) == "/pay in database orders on pod a-0 with tenant=x with status 504"
