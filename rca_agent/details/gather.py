"""Reads all sources of details in parallel, so that one that hangs or fails does not affect the others."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any

from connectors.errors import RcaError
from connectors.redaction.policy import STRICT, Policy
from rca_agent.details.finders import Finders, Finding
from rca_agent.details.focus import Focus
from rca_agent.details.second_look.result import NOT_SEARCHED, SearchResult
from rca_agent.report.details import Details, Missing, Recurrence, Source
from rca_agent.report.redaction import redact_details

DEADLINE_SECONDS = 90.0  # for all sources; each also has its own timeout


class Gatherer:
    """Runs at most one thread for each source, so that a hanging source does not pile up threads."""

    def __init__(self, deadline: float = DEADLINE_SECONDS) -> None:
        self._deadline = deadline
        self._threads: dict[Source, threading.Thread] = {}

    def gather(
        self,
        focus: Focus,
        finders: Finders,
        now: float,
        policy: Policy = STRICT,
        search: SearchResult = NOT_SEARCHED,
    ) -> Iterator[Details]:
        """Yields the details so far: once at the start, and again whenever a source has finished."""
        earlier, suspects = focus.report.details, focus.series_by_suspect
        is_renewal = earlier is not None and earlier.suspects.keys() == suspects.keys()
        details = (
            earlier.about(suspects) if earlier else Details(now, suspects, focus.baseline, focus.incident)
        )
        details = replace(
            details,
            at=now,
            quiet=focus.baseline,
            incident=focus.incident,
            pending=[source for source in finders if not is_renewal or source in details.pending],
            missing=[one for one in details.missing if one.source in finders],
        )
        yield (details := redact_details(search.noted_in(details), policy))
        for source, found in self._run_finders(focus, finders):
            details = redact_details(_updated(details, source, found), policy)
            yield details

    def _run_finders(self, focus: Focus, finders: Finders) -> Iterator[tuple[Source, list[Finding]]]:
        finished, deadline = SimpleQueue[Source](), time.monotonic() + self._deadline
        found: dict[Source, list[Finding]] = {}
        for source, find in finders.items():
            if source in self._threads and self._threads[source].is_alive():
                yield source, [Missing(source, None, "the source has not yet answered an earlier query.")]
                continue
            found[source] = []
            arguments = source, find, focus, found[source], finished.put
            self._threads[source] = threading.Thread(
                target=_collect, args=arguments, name=source, daemon=True
            )
            self._threads[source].start()
        while found:
            try:
                source = finished.get(timeout=max(deadline - time.monotonic(), 0))
            except Empty:
                break
            self._threads.pop(source).join()
            yield source, found.pop(source)
        for source, so_far in found.items():
            yield source, [*so_far, Missing(source, None, f"no answer came within {self._deadline:g} s.")]


def _collect(
    source: Source,
    find: Callable[[Focus], Iterator[Finding]],
    focus: Focus,
    found: list[Finding],
    done: Callable[[Source], None],
) -> None:
    """Appends the findings to `found`. After a failure, the source is not asked about other suspects."""
    try:
        for finding in find(focus):
            found.append(finding)
    except RcaError as error:
        found.append(Missing(source, None, str(error)))
    except Exception as error:  # only our own errors are fit for the page
        logging.getLogger("rca_agent").error("reading %s failed", source, exc_info=error)
        found.append(Missing(source, None, f"an internal error ({type(error).__name__}); see the log."))
    done(source)


def _updated(details: Details, source: Source, found: list[Finding]) -> Details:
    """Replaces a source's findings. If the source failed, its earlier findings are kept."""
    missing = [one for one in found if isinstance(one, Missing)]
    findings: list[Any] = [one for one in found if not isinstance(one, Missing)]
    if any(one.entity is None for one in missing):
        renewed = set(map(_key, findings))
        findings += [one for one in getattr(details, source) if _key(one) not in renewed]
    return replace(
        details,
        missing=[*(one for one in details.missing if one.source != source), *missing],
        pending=[one for one in details.pending if one != source],
        **{str(source): findings},  # type: ignore[arg-type]
    )


def _key(finding: Finding) -> str | None:
    return finding.move.series if isinstance(finding, Recurrence) else finding.entity
