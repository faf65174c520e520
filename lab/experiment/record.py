"""Puts a running stack through its episodes."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import msgspec

from lab.experiment.alerts import firings
from lab.experiment.plan import Episode
from lab.experiment.recording import LabCase, Recording, Run
from lab.rig.events import Stack
from lab.rig.monitoring import Monitoring
from lab.stacks import is_sealed

_FAULT_SECONDS, _HEALTHY_SECONDS = 50, 40
_QUIET_SECONDS, _SHORT_PAUSE = 45, 5  # from the end of the last alert to the next fault
_LONGEST_RECOVERY = 120
_STARVED_SECONDS = 0.5
_HARMLESS_LEAD = 6  # beside a fault, it comes just before, which is when it misleads most


@dataclass(frozen=True)
class Experiment:
    name: str
    seed: int
    stack: Stack
    monitoring: Monitoring
    recording: Recording

    def record(self, episodes: Iterable[Episode], history: float, seconds: float, jobs: list[str]) -> None:
        """`history` quiet seconds, then episodes until `seconds` are over. A failure loses no case."""
        start, cases = time.time(), list[LabCase]()
        try:
            time.sleep(history)
            cases.extend(self._cases(episodes, start + seconds))
        finally:
            run = Run(self.name, self.seed, start, time.time(), list(self.stack.calls), jobs)
            self.recording.save(run, self.monitoring, map(self._with_alerts, cases))

    def _cases(self, episodes: Iterable[Episode], until: float) -> Iterator[LabCase]:
        for number, episode in enumerate(episodes, 1):
            if number > 1:
                self._wait_for_calm()
                time.sleep(_SHORT_PAUSE if episode.soon else _QUIET_SECONDS)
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
        with ExitStack() as happening:
            onset = time.time()
            if harmless:
                happening.enter_context(harmless.happen(episode.strength))
            if episode.faults:
                time.sleep(_HARMLESS_LEAD if harmless else 0)
                onset = time.time()
            for fault in episode.faults:
                happening.enter_context(fault.happen(episode.strength))
            time.sleep(max(0, onset + (_FAULT_SECONDS if causes else _HEALTHY_SECONDS) - time.time()))
            end = time.time()
        cause, second_cause, *_ = *causes, None, None
        return LabCase(
            id=f"{self.recording.folder.name}-{number}",
            suite=self.name,
            recording=self.recording.folder.name,
            sealed=is_sealed(self.name, self.seed),
            cause=cause,
            second_cause=second_cause,
            fault=episode.kind,
            injected=tuple(fault.kind for fault in episode.faults),
            strength=round(episode.strength, 2),
            harmless=f"{harmless.kind}:{harmless.entity}" if harmless else None,
            onset=round(onset, 3),
            end=round(end, 3),
            slowest_scrape=round(self.monitoring.slowest_scrape(_QUIET_SECONDS + _FAULT_SECONDS), 3),
        )

    def _wait_for_calm(self) -> None:
        deadline = time.monotonic() + _LONGEST_RECOVERY
        while self.monitoring.alerting() and time.monotonic() < deadline:
            time.sleep(1)

    def _with_alerts(self, case: LabCase) -> LabCase:
        fired = firings(self.monitoring.webhooks, case.onset, case.end)
        return msgspec.structs.replace(case, alerts=tuple(each.alert.labels["alertname"] for each in fired))
