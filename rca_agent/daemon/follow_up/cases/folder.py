"""Confirmed incidents as cases for `rca-agent evaluate`, each in its own folder.

A case is saved when its cause is first confirmed, since the source will eventually delete the samples. After
that only its label changes. It is kept when its incident is deleted.
"""

import re
import shutil
import threading
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from connectors.errors import InputError
from rca_agent.daemon.answers.investigation import Investigation
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.follow_up.cases.entry import Entry
from rca_agent.daemon.follow_up.cases.inputs import Inputs, restore_inputs
from rca_agent.daemon.health.logs import log
from rca_agent.daemon.incident import Incident, utc
from rca_agent.daemon.store import Store
from rca_agent.evaluation.cases import INDEX, Case, read_cases, relabel, write_case
from rca_agent.report.model import FaultKind

_ID = re.compile(r"[0-9]{1,18}(-[0-9]{1,18})?")


class Cases:
    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.RLock()

    def entries(self) -> list[Entry]:
        """Lists the cases, newest first."""
        with self._lock:
            return [
                Entry(path.name, utc(case.at), case.target, case.cause, _size(path), case.kind)
                for path in self._newest_first()
                if (case := _case_in(path))
            ]

    def save_due(self, investigation: Investigation) -> None:
        """Saves the queued cases, then raises the first failure.

        A case is retried unless its data is gone.
        """
        store, errors = investigation.store, list[InputError]()

        def save(id: int) -> None:
            try:
                self._save(store.incident(str(id), whole=False), investigation)
            except InputError as error:
                errors.append(InputError(f"incident {id} was not saved as a case: {error}"))

        with self._lock:
            store.queue.run_due("case", save)
        if errors:
            raise errors[0]

    def incident_of(self, id: str, store: Store) -> str | None:
        """Returns the id of the incident that a case was made from, if that is still stored."""
        try:
            incident = store.incident(id.partition("-")[0], whole=False)
        except NotFound:
            return None
        return incident.id if self._path_of(incident).name == id else None

    def kind_of(self, id: str, cause: str) -> FaultKind | None:
        """Returns the case's kind of fault, if the case has this cause."""
        case = _case_in(self._existing(id))
        return case.kind if case and case.cause == cause else None

    def relabel(self, id: str, cause: str | None, kind: FaultKind | None = None) -> None:
        with self._lock:
            relabel(self._existing(id), _case_id(id), cause, kind)

    def delete(self, id: str) -> None:
        with self._lock:
            shutil.rmtree(self._existing(id))

    def prune(self, store: Store, size: int) -> None:
        """Deletes the oldest cases beyond `size` bytes, and unlabelled cases whose incident is gone."""
        total = 0
        with self._lock:
            for path in self._newest_first():
                case = _case_in(path)
                if not (path / INDEX).exists() or (
                    case and not case.labelled and not self.incident_of(path.name, store)
                ):
                    shutil.rmtree(path)
                elif (total := total + _size(path)) > size:
                    shutil.rmtree(path)
                    log("case deleted to keep within retention.cases_size", case=path.name)

    def write_all(self, file: IO[bytes]) -> None:
        """Writes all labelled cases as a zip file of one folder of cases."""
        with self._lock:
            labelled = [path for path in self._newest_first() if (case := _case_in(path)) and case.labelled]
            _write_zip(labelled[::-1], file)

    def write_one(
        self, incident: Incident, investigation: Investigation, scratch: Path, file: IO[bytes]
    ) -> None:
        """Writes any incident, confirmed or not, as a zipped case. `scratch` is an empty folder."""
        with self._lock:
            if _case_in(path := self._path_of(incident)):
                return _write_zip([path], file)
        _write(scratch, incident.id, incident, investigation)
        return _write_zip([scratch], file)

    def _save(self, incident: Incident, investigation: Investigation) -> None:
        path = self._path_of(incident)
        if _case_in(path):
            self.relabel(path.name, incident.confirmed_cause, incident.confirmed_kind)
        elif incident.confirmed_cause:
            _write(path, path.name, incident, investigation)

    def _path_of(self, incident: Incident) -> Path:
        """A new database restarts its ids at 1, so the folder with this id may hold an older incident."""
        path = self.folder / incident.id
        other = self.folder / f"{incident.id}-{incident.opened_at.timestamp():.0f}"
        times = [incident.opened_at, *(alert.starts_at for alert in incident.alerts)]
        times += [incident.report.at] if incident.report else []
        case = _case_in(path)
        return other if other.exists() or (case and utc(case.at) < min(times)) else path

    def _existing(self, id: str) -> Path:
        if not (_ID.fullmatch(id) and (self.folder / id / INDEX).exists()):
            raise NotFound(f"there is no case {id[:40]!r}. `rca-agent cases` lists those that are kept.")
        return self.folder / id

    def _newest_first(self) -> list[Path]:
        paths = (path for path in self.folder.glob("*/") if _ID.fullmatch(path.name))
        return sorted(paths, key=lambda path: -case.at if (case := _case_in(path)) else 0)


def _write(folder: Path, id: str, incident: Incident, investigation: Investigation) -> None:
    inputs = _inputs_of(incident, investigation)
    write_case(
        folder,
        inputs.batch,
        id=_case_id(id),
        at=inputs.at,
        target=inputs.target,
        cause=incident.confirmed_cause,
        kind=incident.confirmed_kind,
        suite="confirmed",
        setup=inputs.setup,
    )


def _inputs_of(incident: Incident, investigation: Investigation) -> Inputs:
    if packed := investigation.store.inputs(incident.id):
        return restore_inputs(packed, investigation.window.batch, investigation.sources)
    at = (incident.report.at if incident.report else incident.opened_at).timestamp()
    question = investigation.request_for_alerts(incident.alerts[:1], at, lookups={})
    return Inputs(question.batch, question.target, at, None)


def _case_id(id: str) -> str:
    return f"incident-{id}"


def _case_in(path: Path) -> Case | None:
    """Returns None for an unreadable case, so that it does not block the others."""
    try:
        return next(iter(read_cases(path / INDEX)), None)
    except InputError:
        return None


def _size(path: Path) -> int:
    return sum(part.stat().st_size for part in path.iterdir())


def _write_zip(folders: Sequence[Path], file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(INDEX, b"".join((folder / INDEX).read_bytes() for folder in folders))
        for folder in folders:
            for part in folder.glob("incident-*"):
                archive.write(part, part.name)
