"""The real daemon on the recording, with its clock stopped at the last sample."""

import tempfile
import time
from dataclasses import replace

from connectors.sources import Sources
from rca_agent.config import load_config
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.daemon import server
from rca_agent.daemon.alerts.triggers import WATCHED_SERIES
from rca_agent.daemon.health.logs import log_to_stderr
from rca_agent.daemon.incident import Alert, Delivery, fingerprint_of, utc
from rca_agent.daemon.service import Service
from rca_agent.demo import ALERT, FIRING_SECONDS, recorded_incident
from rca_agent.demo.recorded_sources import recorded_finders


def serve(settings: AnalysisSettings, listen: str | None) -> None:
    """Uses only the user's analysis settings, so that a demo never touches real data or notifies anyone."""
    case, replay = recorded_incident()
    assert case.target
    now = float(int(time.time()))
    fired = now - FIRING_SECONDS
    sources = Sources([("the demo's recording", replay.ending_at(now))])
    # A job that is still ending may touch the folder while it is removed.
    with tempfile.TemporaryDirectory(prefix="rca-agent-demo-", ignore_cleanup_errors=True) as data_dir:
        config = load_config(listen=listen, data_dir=data_dir).model_copy(update={"analysis": settings})
        log_to_stderr(config.daemon.log_format)
        service = Service(config, sources, clock=lambda: now)
        service.collect()
        service.learn()
        series = {WATCHED_SERIES: case.target}  # a recording has no rules to look the series up in
        service.receive(Delivery([Alert(fingerprint_of(ALERT), "firing", ALERT, utc(fired), None, series)]))
        service.respond()
        delay = now - float(replay.recording.frame.index[-1])
        service.follow_up = replace(service.follow_up, finders=recorded_finders(delay))
        service.add_details()
        server.serve(config.daemon, lambda: service)
