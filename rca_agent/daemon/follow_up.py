"""The job that adds details to stored answers. It runs apart from the analyses, and only after them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from rca_agent.daemon.answers.investigation import Investigation, with_usual
from rca_agent.daemon.store.details import DetailRequest
from rca_agent.daemon.store.work import REVISION, finish
from rca_agent.details.finders import Finders, configured_finders
from rca_agent.details.focus import LEAD_SECONDS, Focus, focus_on
from rca_agent.details.gather import Gatherer
from rca_agent.details.look_back import ruled_out_series
from rca_agent.details.queries import DetailQueries

_LEAST_PAUSE = 60  # seconds between two readings for the same suspects
_RETRY_FOR = 900  # seconds after an answer
_MOST_TRIES = 10
_STALE = 86_400  # seconds after which nobody waits for details any more
_PAST_SECONDS = 6 * 3600  # in which earlier incidents may lie in the way of a quiet stretch


@dataclass(frozen=True)
class FollowUp:
    clock: Callable[[], float]
    turn: Callable[[], AbstractContextManager[None]]  # among people's questions
    wake: Callable[[], None]  # the responder, for a second analysis or a message
    finders: Finders | None = None  # in place of the configured ones, as for a recording
    gatherer: Gatherer = field(default_factory=Gatherer)

    def is_due(self, work: Investigation) -> bool:
        """Not while an alert waits for its first answer, or the window for its first samples."""
        queue = work.store.queue
        is_busy = work.window.end is None or queue.due("answer", 1, below_rank=REVISION)
        return not is_busy and bool(queue.due("details", 1))

    def run(self, work: Investigation) -> bool:
        """The next that is due. False if another thread has claimed it."""
        store = work.store
        with store.queue.claim("details") as task:
            if task is None:
                return False
            with store.database.write() as db:  # in case the work fails, or ends the daemon
                finish(
                    db,
                    task,
                    _LEAST_PAUSE * 2**task.crashes if task.crashes < _MOST_TRIES else None,
                    crashed=True,
                )
            owed = store.details.read_request(task.subject)
            again_in = self._read(work, owed) if owed and self.clock() - owed.answered_at < _STALE else None
            with store.database.write() as db:
                finish(db, task, again_in)
        return True

    def _read(self, work: Investigation, owed: DetailRequest) -> float | None:
        """Returns the seconds after which to read again."""
        store, report = work.store, owed.report
        at = (report.onset or report.at).timestamp()
        past = store.spans(at - _PAST_SECONDS, at - LEAD_SECONDS)
        focus = focus_on(report, work.config.details.suspects, past)
        metrics = DetailQueries(work.config.sources, work.window.batch.frame.columns, work.window.step or 15)
        finders = self.finders or configured_finders(work.config, metrics)
        looks = work.sources.can_search and work.config.details.second_look
        if not (looks or (finders and (focus.suspects or owed.usual))):
            return None
        if left := _until_renewal(focus, self.clock()):
            return left
        alerts = store.incident(str(owed.incident), whole=False).alerts if owed.incident else []
        look = work.look_again(report, alerts)
        if look.found_new:
            self._revise(work, owed)
        for details in self.gatherer.gather(focus, finders, self.clock(), work.config.details.policy, look):
            store.details.save(owed, details)
            if (usual := ruled_out_series(details.look_back, metrics.replicas)) != owed.usual:
                owed = replace(owed, usual=usual)
                self._revise(work, owed)
            self.wake()
        pause = max(_LEAST_PAUSE, age := self.clock() - owed.answered_at)
        return pause if details.has_failed and 0 <= age < _RETRY_FOR - pause else None

    def _revise(self, work: Investigation, owed: DetailRequest) -> None:
        """An incident's analysis is left to the responder."""
        if owed.incident:
            return work.store.details.revise_incident(owed)
        with self.turn():
            question = work.about_series(owed.question, owed.report.at.timestamp())
            report = work.answer(with_usual(question, owed.usual))
        return work.store.details.revise_analysis(owed, report)


def _until_renewal(focus: Focus, now: float) -> float:
    """For the same suspects, the sources are read again each time that the incident's age has doubled."""
    earlier = focus.report.details
    if earlier is None or earlier.pending or earlier.suspects != focus.series_by_suspect:
        return 0
    age = 0 if earlier.has_failed else earlier.incident[1] - earlier.incident[0]
    return max(0, earlier.at + max(_LEAST_PAUSE, age) - now) if now >= earlier.at else 0
