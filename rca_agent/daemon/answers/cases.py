"""Incidents with a confirmed cause become cases for `rca-agent evaluate`.

A case is saved when its cause is confirmed, since the source will forget the samples. Each has a folder.
"""

import shutil
import zipfile
from pathlib import Path
from typing import IO

from connectors.errors import InputError
from rca_agent.daemon.answers.investigation import Investigation
from rca_agent.daemon.answers.responder import moment_of
from rca_agent.daemon.incident import Incident
from rca_agent.daemon.store import Store
from rca_agent.evaluation.cases import INDEX, write_case


def save_confirmed(folder: Path, investigation: Investigation, now: float) -> None:
    """Raises the first failure. A case is tried again unless its data is gone."""
    store = investigation.store
    for id in store.cases_due():
        incident = store.incident(id, whole=False)
        try:
            if incident.confirmed_cause:
                _save(folder / id, incident, investigation, now)
            else:
                shutil.rmtree(folder / id, ignore_errors=True)
        except InputError as error:
            store.case_saved(id, incident.confirmed_cause)
            raise InputError(f"incident {id} was not saved as a case: {error}") from error
        store.case_saved(id, incident.confirmed_cause)


def _save(folder: Path, incident: Incident, investigation: Investigation, now: float) -> None:
    settings, report = investigation.config.daemon.incidents, incident.report
    at = report.at.timestamp() if report else moment_of(incident, settings, now)
    question = investigation.about_alert(incident.alerts[0], at)
    name, cause = f"incident-{incident.id}", incident.confirmed_cause
    write_case(folder, question.batch, id=name, at=at, target=question.target, cause=cause, suite="confirmed")


def write_archive(folder: Path, file: IO[bytes]) -> None:
    """All cases, as a zip file of one folder of cases."""
    indexes = [case / INDEX for case in _oldest_first(folder) if (case / INDEX).exists()]
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(INDEX, b"".join(index.read_bytes() for index in indexes))
        for index in indexes:
            for part in index.parent.glob("incident-*"):
                archive.write(part, part.name)


def prune(folder: Path, store: Store, size: int) -> None:
    """A case goes with its incident, and the oldest go when all together pass `size`."""
    confirmed, total = store.confirmed(), 0
    for case in reversed(_oldest_first(folder)):
        if case.name in confirmed:
            total += sum(part.stat().st_size for part in case.iterdir())
        if case.name not in confirmed or total > size:
            shutil.rmtree(case)


def _oldest_first(folder: Path) -> list[Path]:
    return sorted(
        (case for case in folder.glob("*") if case.name.isdecimal()), key=lambda case: int(case.name)
    )
