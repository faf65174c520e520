"""Runs the episodes of an experiment on a live stack, and saves the recording."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import msgspec

from lab import stacks
from lab.experiment.alerts import firings
from lab.experiment.plan import Episode
from lab.experiment.recording import LabCase, Recording, Run
from lab.rig.events import Stack, repeating
from lab.rig.monitoring import Monitoring
from lab.rig.site import Site

_HEALTHY_SECONDS = 40
_MAX_RECOVERY_SECONDS = 120
_STARVED_SECONDS = 0.5
_HARMLESS_LEAD = 6  # seconds by which a harmless event precedes a fault, which is when it misleads most


@dataclass(frozen=True)
class Experiment:
    name: str
    seed: int
    site: Site
    stack: Stack
    monitoring: Monitoring
    recording: Recording

    def record(self, episodes: Iterable[Episode], history: float, seconds: float) -> None:
        """Wait `history` seconds, then run episodes until `seconds` have passed in all.

        The finished cases are saved even if an episode fails.
        """
        start, cases = time.time(), list[LabCase]()
        try:
            with repeating(self._collect_logs):
                time.sleep(history)
                cases.extend(self._cases(episodes, start + seconds))
        finally:
            jobs = list(self.stack.components or self.site.targets)
            run = Run(self.name, self.seed, start, time.time(), list(self.stack.calls), jobs)
            self.recording.save(run, self.monitoring, self.site.journals, map(self._with_alerts, cases))

    def _collect_logs(self, stop: threading.Event) -> None:
        self.site.logs.collect()
        stop.wait(0.5)

    def _cases(self, episodes: Iterable[Episode], until: float) -> Iterator[LabCase]:
        for number, episode in enumerate(episodes, 1):
            if number > 1:
                self._wait_until_no_alerts()
                time.sleep(episode.pause)
            case = self._with_alerts(self._run(episode, number))
            what = f"{'+'.join(case.injected) or case.harmless} {case.cause or ''} at {case.strength}"
            print(f"{case.id}: {what}: {', '.join(case.alerts) or 'no alert'}", flush=True)
            if case.slowest_scrape > _STARVED_SECONDS:
                print(
                    f"{case.id}: the machine was too busy; a scrape took {case.slowest_scrape} s", flush=True
                )
            yield case
            if time.time() > until:
                return

    def _run(self, episode: Episode, number: int) -> LabCase:
        harmless, causes = episode.harmless, [fault.entity for fault in episode.faults]
        seconds = max((fault.seconds for fault in episode.faults), default=_HEALTHY_SECONDS)
        with ExitStack() as events:
            onset = time.time()
            if harmless:
                events.enter_context(harmless.happen(episode.strength))
            if episode.faults:
                time.sleep(_HARMLESS_LEAD if harmless else 0)
                onset = time.time()
            for fault in episode.faults:
                events.enter_context(fault.happen(episode.strength))
            time.sleep(max(0, onset + seconds - time.time()))
            end = time.time()
        cause, second_cause, *_ = *causes, None, None
        kind, second_kind, *_ = (
            *(stacks.load(self.name).FAULTS[one.kind] for one in episode.faults),
            None,
            None,
        )
        return LabCase(
            id=f"{self.recording.folder.name}-{number}",
            suite=self.name,
            recording=self.recording.folder.name,
            sealed=stacks.is_sealed(self.name, self.seed),
            cause=cause,
            second_cause=second_cause,
            fault=episode.kind,
            injected=tuple(fault.kind for fault in episode.faults),
            kind=kind,
            second_kind=second_kind,
            strength=round(episode.strength, 2),
            harmless=f"{harmless.kind}:{harmless.entity}" if harmless else None,
            onset=round(onset, 3),
            end=round(end, 3),
            slowest_scrape=round(self.monitoring.slowest_scrape(round(Episode.pause + seconds)), 3),
        )

    def _wait_until_no_alerts(self) -> None:
        deadline = time.monotonic() + _MAX_RECOVERY_SECONDS
        while self.monitoring.alerting() and time.monotonic() < deadline:
            time.sleep(1)

    def _with_alerts(self, case: LabCase) -> LabCase:
        fired = firings(self.monitoring.webhooks, case.onset, case.end)
        return msgspec.structs.replace(case, alerts=tuple(each.alert.labels["alertname"] for each in fired))
