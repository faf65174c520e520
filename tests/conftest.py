"""Real servers and a real browser. One that is not installed is a named skip, but a failure in CI."""

import os
from contextlib import ExitStack

import pytest

from lab import servers
from lab.programs import MissingProgram


def _skip_if_missing(item):
    try:
        return (yield)
    except MissingProgram as missing:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"{item.nodeid}: {missing}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    return (yield from _skip_if_missing(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    return (yield from _skip_if_missing(item))


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """`start(servers.prometheus, history=...)` gives a running server, which stops with the test module."""
    with ExitStack() as running:
        yield lambda server, **options: running.enter_context(
            server(tmp_path_factory.mktemp(server.__name__), **options)
        )


@pytest.fixture(scope="module")
def node_exporter(start):
    return start(servers.node_exporter)


@pytest.fixture(scope="module")
def browser():
    from lab.browser import chromium

    with chromium() as running:
        yield running
