"""A recording: Prometheus's own blocks, the rules, what Alertmanager sent, and what was injected.

`cases.jsonl` lists the cases of all recordings in the folder beside it.
"""

import fcntl
import lzma
import shutil
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from lab.kubernetes.objects import Change
from lab.rig.events import Kind
from lab.rig.monitoring import Monitoring, Webhook

T = TypeVar("T")

RECORDINGS = Path(__file__).parents[1] / "recordings"
_INDEX, _RUN, _BLOCKS = "cases.jsonl", "run.json", "prometheus.tar.xz"


class LabCase(msgspec.Struct, frozen=True, kw_only=True):
    """One episode of a recording, with its true cause. Times are Unix seconds."""

    id: str
    suite: str  # the stack
    recording: str
    sealed: bool
    cause: str | None  # None in a healthy window
    second_cause: str | None = None  # if two faults were injected at once
    fault: str | None
    injected: tuple[str, ...]  # the kinds behind `two_at_once` and `soon_after`, or else that of `fault`
    kind: Kind | None = None  # what went wrong at `cause`
    second_kind: Kind | None = None
    strength: float
    harmless: str | None  # as `kind:entity`
    onset: float  # of the fault, or of the harmless event in a healthy window
    end: float
    slowest_scrape: float  # of the machine's exporter around the case: shows if the lab lacked CPU
    alerts: tuple[str, ...] = ()  # those that began between onset and end, in the order of their delivery


class Run(msgspec.Struct, frozen=True):
    stack: str
    seed: int
    start: float
    end: float
    calls: list[tuple[str, str]]  # the true (caller, callee) pairs
    jobs: list[str]


@dataclass(frozen=True)
class Recording:
    folder: Path

    @property
    def run(self) -> Run:
        return msgspec.json.decode((self.folder / _RUN).read_bytes(), type=Run)

    @property
    def rule_file(self) -> Path:
        return self.folder / "rules.yml"

    def webhooks(self) -> list[Webhook]:
        return self._read("webhooks", Webhook)

    def objects(self) -> list[Change]:
        """Return the changes to Kubernetes objects, if the stack ran on Kubernetes."""
        return self._read("objects", Change) if self._journal("objects").exists() else []

    def _journal(self, name: str) -> Path:
        return self.folder / f"{name}.jsonl.xz"

    def _read(self, name: str, form: type[T]) -> list[T]:
        return msgspec.json.Decoder(form).decode_lines(lzma.decompress(self._journal(name).read_bytes()))

    def unpack(self, data: Path) -> None:
        with tarfile.open(self.folder / _BLOCKS) as archive:
            archive.extractall(data, filter="data")

    def save(
        self,
        run: Run,
        monitoring: Monitoring,
        journals: Mapping[str, Sequence[object]],
        cases: Iterable[LabCase],
    ) -> None:
        self.folder.mkdir(parents=True)
        blocks = monitoring.snapshot()
        # Blocks do not hold the types and help texts that were scraped.
        (blocks / "metadata.json").write_bytes(msgspec.json.encode(monitoring.metadata()))
        with tarfile.open(self.folder / _BLOCKS, "w:xz") as archive:
            archive.add(blocks, ".")
        shutil.copy(monitoring.rule_file, self.rule_file)
        encoder = msgspec.json.Encoder()
        for name, entries in {"webhooks": monitoring.webhooks, **journals}.items():
            self._journal(name).write_bytes(lzma.compress(encoder.encode_lines(list(entries))))
        (self.folder / _RUN).write_bytes(encoder.encode_lines([run]))
        with (self.folder.parent / _INDEX).open("ab") as index:
            fcntl.flock(index, fcntl.LOCK_EX)  # several stacks may record at once
            index.write(encoder.encode_lines(cases))


def read_cases(recordings: Path) -> list[LabCase]:
    return msgspec.json.Decoder(LabCase).decode_lines((recordings / _INDEX).read_bytes())
