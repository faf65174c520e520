import pytest

from lab import servers


@pytest.fixture(scope="module", params=["prometheus", "victoria-metrics"])
def backfilled(request, start):
    """`backfilled(history)` gives a running server of each kind in turn."""

    def load(history):
        if request.param == "prometheus":
            return start(servers.prometheus, history=history)
        server = start(servers.victoria_metrics)
        servers.import_history(server, history)
        return server

    return load
