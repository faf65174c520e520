"""Slows a recording to production's pace: everything takes longer, at the same rates and latencies."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml
from msgspec.structs import replace

from lab import servers
from lab.experiment.recording import LabCase, Recording, Run
from lab.experiment.stretch import alerting, samples
from lab.experiment.stretch.clock import Clock
from lab.rig.monitoring import Webhook
from lab.tsdb.block import rewrite


@dataclass(frozen=True)
class _Stretched(Recording):
    """A recording whose folder holds only the rules. Everything else is stretched as it is read."""

    original: Recording
    clock: Clock

    @property
    def run(self) -> Run:
        run = self.original.run
        return replace(run, start=self.clock.moved(run.start), end=self.clock.moved(run.end))

    def webhooks(self) -> list[Webhook]:
        return [alerting.webhook(webhook, self.clock) for webhook in self.original.webhooks()]

    def unpack(self, data: Path) -> None:
        self.original.unpack(data)
        metadata = json.loads((data / "metadata.json").read_bytes())
        types = {metric: entries[0]["type"] for metric, entries in metadata.items()}
        for index in data.glob("*/index"):
            rewrite(index.parent, partial(samples.stretched, types=types, clock=self.clock))


def stretch(
    recording: Recording, cases: Iterable[LabCase], factor: float, scratch: Path
) -> tuple[Recording, list[LabCase]]:
    """Return the stretched recording and cases. The recording is readable while `scratch` exists."""
    clock = Clock(factor, recording.run.end)
    stretched = _Stretched(scratch, recording, clock)
    groups = yaml.safe_load(recording.rule_file.read_text())["groups"]
    groups = [group | {"rules": [alerting.rule(rule, factor) for rule in group["rules"]]} for group in groups]
    servers.write_yaml(stretched.rule_file, {"groups": groups})
    return stretched, [
        replace(case, onset=clock.moved(case.onset), end=clock.moved(case.end)) for case in cases
    ]
