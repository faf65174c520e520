from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from lab.process import wait_for
from rca_agent.config.notifications import NotificationSettings
from rca_agent.daemon.incident import Alert, Incident
from rca_agent.daemon.notifications import Notifier, Outbox
from rca_agent.daemon.store.database import Database
from rca_agent.report.model import Cause, Chart, Evidence, Report
from tests.notifications.stand_ins import StandIn

MANUAL = Path(__file__).parents[2] / "docs/how-to/notifications.md"
ONSET = datetime(2027, 1, 31, 10, tzinfo=UTC)


def settled(notifier):
    wait_for(lambda: not any(channel.pending for channel in notifier.status()), "an empty outbox", 20)
    return notifier.status()[0]


def stored(folder):
    return b"".join(file.read_bytes() for file in folder.glob("rca-agent.db*"))


@pytest.fixture
def receiver():
    with ExitStack() as running:
        yield lambda *answers: running.enter_context(StandIn(*answers))


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path)) as database:
        yield database


@pytest.fixture
def notifier(database):
    """Each call is a reload of the settings."""
    outbox = Outbox(database)
    running = []

    def start(sending=True, **settings):
        running.append(Notifier(NotificationSettings(**{"retry_after": 0.02} | settings), outbox))
        if sending:
            running[-1].start()
        return running[-1]

    yield start
    for each in running:
        each.stop()
    outbox.drain(2)


@pytest.fixture
def incident():
    def make(cause="db", id="7", revision=1, alert="SlowCheckout"):
        evidence = Evidence("cpu", cause, "cpu", "rose", 0.1, 0.9, "cores", 30, ONSET)
        causes = [Cause(cause, "cpu", 0.9, ["cpu"], [evidence]), Cause("cache", "mem", 0.1, ["mem"], [])]
        report = Report(
            "cause_found" if cause else "no_anomaly",
            ONSET,
            onset=ONSET if cause else None,
            causes=causes if cause else [],
            charts={"cpu": Chart("db", "cores", [0.1, 0.9], None)},
        )
        return Incident(
            id, "open", ONSET, [Alert("f", "firing", {"alertname": alert}, ONSET)], report, revision
        )

    return make
