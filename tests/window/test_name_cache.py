"""What was described earlier in a process never changes how a name is read."""

import random

from connectors.context import SeriesInfo
from rca_agent.window.series import describe, forget_names

NAMES = [
    'cpu{namespace="a",pod="db-0",service="db"}',
    'cpu{namespace="b",pod="db-0",service="db"}',
    'cpu{cluster="c",namespace="b",service="db"}',
    'cpu{namespace="a",service="web"}',
    'cpu{namespace="a",service="web"}.1',
    'latency{client="db",client_namespace="z",namespace="a",server="web"}',
    'latency{client="web",namespace="b",server="db"}',
    'web_cpu{namespace="a"}',
    "web_cpu",
    "web_load",
    "web_load.1",
    "db_load",
]
INFOS = [SeriesInfo(kind="memory"), SeriesInfo(entity="a/db"), SeriesInfo(harmful="down")]


def test_a_warm_cache_gives_what_a_cold_one_does():
    draw = random.Random(0)
    questions = [
        (
            draw.sample(NAMES, draw.randint(1, len(NAMES))),
            {name: draw.choice(INFOS) for name in draw.sample([*NAMES, "cpu"], draw.randint(0, 2))},
        )
        for _ in range(300)
    ]
    warm = [describe(*question) for question in questions]
    for question, series in zip(questions, warm, strict=True):
        forget_names()
        assert describe(*question) == series


def test_a_column_with_an_empty_name_can_be_given_an_entity():
    [series] = describe([""], {"": SeriesInfo(entity="db")})
    assert series.entity == "db"
