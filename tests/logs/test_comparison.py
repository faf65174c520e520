import json

import pytest

from connectors.logs.comparison import compare_entries
from connectors.logs.model import LogEntry, Period
from connectors.redaction.policy import Policy
from tests.logs.samples import DRAW, INCIDENT, QUIET, START, spread, steady, word


def patterns(*groups):
    return compare_entries([entry for group in groups for entry in group], QUIET, INCIDENT).patterns


def test_new_and_far_more_frequent_patterns_are_told_with_their_figures():
    chatty = steady("2026-03-01 12:00:00,{n} ERROR cache miss for user {word} in {n}ms", 1000)
    new = spread(
        Period(START + 1000, START + 1100), 2, "2026-03-01 12:00:00,{n} ERROR pool exhausted after {n} ms"
    )
    retry = "WARN retrying request {n}"
    first, second = patterns(chatty, new, spread(QUIET, 6, retry), spread(INCIDENT, 100, retry))
    assert (first.template, first.level, first.is_new) == ("ERROR pool exhausted after <*> ms", "error", True)
    assert (first.count, first.quiet_count, first.ratio, first.exact) == (2, 0, None, True)
    assert (first.first_time, first.example) == (START + 1025, "")
    assert (second.template, second.is_new, second.ratio) == ("WARN retrying request <*>", False, 50)


@pytest.mark.parametrize(
    ("usual", "fault", "template"),
    [
        ("ERROR 用户{n}已登录", "ERROR 用户{n}超时", "ERROR 用户<*>超时"),
        (
            "web s/a 0/0/1/{n}/{n} 200 {n} ----",
            "web s/a 0/0/-1/-1/{n} 503 {n} SC--",
            "web s/a <*> 503 <*> SC--",
        ),
        (" [INFO] up", " [ERROR] down", "[ERROR] down"),
        ("ERROR db: connection reset", "ERROR db: connection refused", "ERROR db: connection refused"),
        ("payment {n} by {word} succeeded", "payment 1 by ann failed", "payment <*> by <*> failed"),
        (
            '10.0.0.1 - - [31/Jan/2026:23:59:59 +0000] "GET /cart/{n} HTTP/1.1" 200 {n}',
            '10.0.0.1 - - [01/Feb/2026:00:00:01 +0000] "GET /cart/{n} HTTP/1.1" 503 {n}',
            '- - [<*>] "GET /cart/<*> HTTP/<*>" 503 <*>',
        ),
        (
            '{{"ts":{n},"level":"info","msg":"request","user":"{word}","error":null}}',
            '{{"ts":{n},"level":"error","msg":"request","user":"{word}","error":"disk {n} is full"}}',
            "request | disk <*> is full",
        ),
        (
            'ts={n} level=info msg="request done" id={word} path=/pay status=200',
            'ts={n} level=info msg="request done" id={word} path=/pay status=500',
            "request done | /pay | status 500",
        ),
        (
            lambda n, word: json.dumps(
                {"log": json.dumps({"level": 30, "msg": f"ok {n}"}), "stream": "stdout"}
            ),
            lambda n, word: json.dumps(
                {"log": json.dumps({"level": 50, "msg": f"lost {n}"}), "stream": "stdout"}
            ),
            "lost <*>",
        ),
        (
            "I0301 12:00:00.{n} 1 main.go:7] synced",
            "E0301 12:00:00.{n} 1 main.go:9] no lease",
            "main.go:<*>] no lease",
        ),
        ("\x1b[32mINFO\x1b[0m up", "\x1b[31mERROR\x1b[0m down", "ERROR down"),
        (
            "timeout=30s errors=0 done {n}",
            "Out of memory: Killed process {n}",
            "Out of memory: Killed process <*>",
        ),
    ],
)
def test_an_error_is_told_apart_from_the_usual_line_that_it_resembles(usual, fault, template):
    [found] = patterns(steady(usual), spread(INCIDENT, 3, fault))
    assert (found.template, found.level, found.count) == (template, "error", 3)


def test_a_new_reason_among_many_usual_ones_is_found():
    usual = [steady(f"ERROR upload failed: {reason}", 10) for reason in "abcdefgh"]
    [found] = patterns(*usual, spread(INCIDENT, 1, "ERROR upload failed: quota"))
    assert found.template == "ERROR upload failed: quota"


def test_a_new_reason_is_found_even_if_its_words_may_not_be_shown():
    [found] = patterns(
        steady("ERROR upload failed: zork gulped"), spread(INCIDENT, 2, "ERROR upload failed: zork wept")
    )
    assert (found.template, found.count, found.is_new) == ("ERROR upload failed: <*>", 2, True)


def test_a_pattern_is_counted_even_if_none_of_it_may_be_shown():
    [found] = patterns(spread(INCIDENT, 4, "'zork wept'"))
    assert (found.template, found.count) == ("<*>", 4)


def test_words_that_keep_changing_make_one_pattern():
    [found] = patterns(spread(INCIDENT, 50, lambda **_: f"ERROR no cart of {word()} in shop={word()}"))
    assert (found.template, found.count) == ("ERROR no cart of <*> in shop=<*>", 50)


PYTHON = """ERROR in app: Exception on /pay/{n}
Traceback (most recent call last):
  File "/app/shop.py", line 80, in pay
    raise error
    ^^^^^^^^^^^
psycopg.OperationalError: connection refused"""
JAVA = """ERROR in app: Exception on /pay/{n}
org.shop.PaymentException: cannot pay
\tat org.shop.Pay.run(Pay.java:{n})
Caused by: java.net.ConnectException: connection refused
\t... 12 more"""
GO = """panic: connection refused

goroutine {n} [running]:
main.(*Shop).pay(0xc000{n})
\t/app/shop.go:80 +0x1d
created by net/http.(*Server).Serve"""


@pytest.mark.parametrize("trace", [PYTHON, JAVA])
def test_a_trace_in_one_entry_is_told_by_its_root_cause(trace):
    usual = steady(trace.replace("connection refused", "no such card"), 10)
    [found] = patterns(usual, spread(INCIDENT, 4, trace))
    assert found.template.endswith("connection refused")
    [raw] = compare_entries(spread(INCIDENT, 4, trace), QUIET, INCIDENT, Policy(raw_examples=True)).patterns
    assert raw.example.count("\n") == trace.count("\n")


@pytest.mark.parametrize(("trace", "expected"), [(PYTHON, 2), (JAVA, 3), (GO, 1)])
def test_frames_that_were_shipped_one_by_one_are_no_patterns(trace, expected):
    found = patterns(*(spread(INCIDENT, 4, line) for line in trace.splitlines()))
    assert len(found) == expected
    assert any(pattern.template.endswith("connection refused") for pattern in found)


def test_a_log_that_begins_shortly_before_the_incident_is_not_taken_to_have_grown():
    assert patterns(entry for entry in steady("INFO served {n}") if entry.time > QUIET.end - 60) == ()


def test_chance_makes_no_pattern():
    kinds = [f"WARN {word()} {word()} {word()}" for _ in range(200)]
    entries = [
        LogEntry(START + DRAW.uniform(0, 1200), kind) for kind in kinds for _ in range(DRAW.randint(12, 60))
    ]
    searches = steady(lambda **_: "INFO " + " ".join(word() for _ in range(DRAW.randint(3, 30))), 100)
    assert patterns(entries, searches) == ()


def test_nothing_secret_or_unprintable_is_returned():
    line = "ERROR \x1b]0;x\x07login of ann.lee7@example.com failed, password={word} \u202eat db://u:pw{n}@db"
    [found] = patterns(spread(INCIDENT, 2, line))
    assert found.template.endswith("of <*> failed, password=<*>") and found.template.isprintable()


@pytest.mark.parametrize(
    "filler", ["a", "a.", "a=", '"', "\\", "1-", " ", "\nA", "pass=", "://", '{"a":', "x@"]
)
def test_a_huge_line_is_cut(filler):
    [found] = patterns(spread(INCIDENT, 1, lambda **_: "ERROR big " + filler * 1_000_000))
    assert found.template.startswith("ERROR big")
    assert len(found.template) < 2000 >= len(found.example)


def test_silence_is_told():
    assert (
        "no lines from the incident, after 5"
        in compare_entries(spread(QUIET, 5, "up"), QUIET, INCIDENT).notes[0]
    )
    assert "counts as new" in compare_entries(spread(INCIDENT, 5, "up"), QUIET, INCIDENT).notes[0]
    assert compare_entries(steady("up"), QUIET, INCIDENT).notes == ()


def pattern_of(line):
    [pattern] = patterns([LogEntry(INCIDENT.start + 1, line)])
    return pattern


@pytest.mark.parametrize(
    "line",
    [
        '{"action":"login","password":"correct horse battery"}',
        'action=login password="correct horse battery" ok=false',
        '{"action":"login","customer_name":"Ann horse"}',
        "ERROR login pass\x00word=horse",
    ],
)
def test_a_pattern_holds_no_part_of_a_secret(line):
    pattern = pattern_of(line)
    assert "login" in pattern.template
    assert "horse" not in pattern.template + pattern.example


@pytest.mark.parametrize("words", ["接続拒否", "refused,"])
def test_a_long_line_without_spaces_is_a_pattern(words):
    assert pattern_of(words * 100).template.startswith(words)


@pytest.mark.parametrize(
    "line",
    [
        '{"message":"db gone","level":400,"level_name":"ERROR"}',  # Monolog
        '{"level":"ERROR","fields":{"message":"db gone"},"target":"app::db"}',  # Rust's tracing
    ],
)
def test_the_message_and_level_of_other_loggers_are_found(line):
    assert (pattern_of(line).template, pattern_of(line).level) == ("db gone", "error")


def bursts(*starts, lines=100):
    periods = (Period(START + start, START + start + 5) for start in starts)
    return [line for period in periods for line in spread(period, lines, "ERROR cannot sync item {n}")]


@pytest.mark.parametrize(
    ("lines", "is_shown"),
    [
        (bursts(10, 310, 610, 910), False),
        (bursts(10, 310, 610) + bursts(910, lines=300), True),
        (bursts(880, 890, 910, 920), True),
    ],
    ids=["every five minutes", "three times its size", "begun before the onset"],
)
def test_the_usual_burst_of_a_periodic_job_is_no_change(lines, is_shown):
    young = Period(INCIDENT.start, INCIDENT.start + 45)
    assert bool(compare_entries(lines, QUIET, young).patterns) == is_shown
