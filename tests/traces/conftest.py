from contextlib import ExitStack

import pytest

from connectors.traces.comparison import compare_operations
from connectors.traces.settings import TraceSettings
from lab import standin
from tests.traces.stores import INCIDENT, QUIET, Jaeger2, Tempo, traffic


@pytest.fixture
def serve():
    """`serve(handler, **settings)` gives the settings that lead to a stand-in."""
    with ExitStack() as running:
        yield lambda handler, **settings: TraceSettings(
            url=running.enter_context(standin.serve(handler)),
            **{"type": getattr(handler, "type", None), **settings},
        )


@pytest.fixture(params=[Jaeger2, Tempo])
def store(request):
    return request.param


@pytest.fixture
def compare(serve):
    def compared(quiet, incident, entity="cart", count=40, seed=0, **options):
        settings = serve(Jaeger2(traffic(quiet, incident, count, seed)))
        return compare_operations(settings, entity, QUIET, INCIDENT, **options)

    return compared
