import logging

import pytest

from rca_agent.daemon.health.logs import log, log_to_stderr


@pytest.fixture(autouse=True)
def own_handlers(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    yield
    logging.captureWarnings(False)


def test_a_flood_is_cut_and_counted_and_hides_no_other_line(capsys):
    def happening_at(seconds):
        logging.root.handlers[0].filters = [lambda record: setattr(record, "created", seconds) or True]

    def flood(count):
        for number in range(count):
            logging.getLogger("library").error(f"failure {number}", exc_info=OSError("x" * 100_000))

    log_to_stderr("logfmt")
    happening_at(0)
    flood(200)
    log("job failed", logging.ERROR, job="refresh")
    first = capsys.readouterr().err
    assert len(first) < 30_000 and "job=refresh" in first
    happening_at(60)
    flood(1)
    assert f"dropped_before={200 - first.count('failure')}" in capsys.readouterr().err
