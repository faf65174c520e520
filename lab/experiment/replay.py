"""A recording again: a real Prometheus serves its blocks to the daemon, whose clock runs in the past."""

import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

import yaml

from connectors.kubernetes.objects import digest
from connectors.kubernetes.source import RESOURCES
from lab import servers
from lab.experiment.last_answers import LastAnswers
from lab.experiment.recording import Recording
from lab.kubernetes.objects import Change
from lab.rig.monitoring import Webhook
from rca_agent.config import load_config
from rca_agent.daemon.alerts.webhook import parse_webhook
from rca_agent.daemon.service import Service

_TICK_SECONDS = 1


class Replay:
    """The daemon's schedule without its threads: the same jobs at the same times, one after another."""

    def __init__(
        self,
        prometheus: str,
        data: Path,
        start: float,
        webhooks: Iterable[Webhook],
        config: Path | None,
        stretch: float,
        objects: Iterable[Change],
    ) -> None:
        self.stretch, self.learns_on_schedule = stretch, True
        self.now = self._next_refresh = self._last_tick = start
        self.service = Service(load_config(config, prometheus, data_dir=str(data)), clock=lambda: self.now)
        self.last_answers = LastAnswers(self.service)
        self._objects = deque(objects)
        self._webhooks = deque(webhook for webhook in webhooks if webhook.time >= start)

    def play(self, until: float) -> None:
        while self.now < until:
            self._run_due_jobs()
            arrival = self._webhooks[0].time if self._webhooks else until
            self.now = min(self.now + _TICK_SECONDS * self.stretch, self._next_refresh, arrival, until)
        self._run_due_jobs()

    def _run_due_jobs(self) -> None:
        service = self.service
        while self._objects and self._objects[0].time <= self.now:
            change = self._objects.popleft()
            if (plural := f"{change.object['kind'].lower()}s") in chain(*RESOURCES.values()):
                one = digest(plural, change.object)
                service.investigation.kubernetes.state.watched(one, change.time, change.type == "DELETED")
        if self.now >= self._next_refresh:
            self._next_refresh += service.config.daemon.refresh_interval
            service.collect()
            service.backfill()
            service.tidy()
        if self.learns_on_schedule:
            service.learn()
        if self.now > self._last_tick:  # so that a first answer can be read before it is revised
            self._last_tick = self.now
            service.add_details()
        while self._webhooks and self._webhooks[0].time <= self.now:
            service.receive(parse_webhook(self._webhooks.popleft().body.encode(), self.now))
        while service.respond():
            pass
        self.last_answers.update()

    def close(self) -> None:
        self.service.close()


@contextmanager
def replaying(
    recording: Recording,
    config: Path | None = None,
    start: float | None = None,
    webhooks: Iterable[Webhook] | None = None,
    stretch: float = 1,
    kubernetes: bool = False,
) -> Iterator[Replay]:
    """By default the daemon knows only Prometheus's URL, and has run since the recording began.

    `stretch` is the factor by which the recording has been stretched. With `kubernetes`,
    the daemon also gets the recorded objects, as its watches would.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        recording.unpack(folder / "data")
        groups = yaml.safe_load(recording.rule_file.read_text())["groups"]
        rules = [rule for group in groups for rule in group["rules"]]
        flags = ["--storage.tsdb.retention.time=100y"]
        with servers.prometheus(folder, rules=rules, flags=flags) as prometheus:
            sent = recording.webhooks() if webhooks is None else webhooks
            replay = Replay(
                prometheus.url,
                folder / "daemon",
                start or recording.run.start,
                sent,
                config,
                stretch,
                recording.objects() if kubernetes else (),
            )
            with closing(replay):
                yield replay
