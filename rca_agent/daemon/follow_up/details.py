"""The job that adds details to stored answers. It has its own thread, and never delays a first answer."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from rca_agent.daemon.answers.investigation import Investigation, with_ruled_out
from rca_agent.daemon.store.details import DetailRequest
from rca_agent.daemon.store.work import REVISION, finish
from rca_agent.details.finders import Finders, configured_finders
from rca_agent.details.focus import LEAD_SECONDS, Focus, focus_on
from rca_agent.details.gather import Gatherer
from rca_agent.details.queries import DetailQueries
from rca_agent.details.reanalysis import gather_and_reanalyze
from rca_agent.report.details import Details
from rca_agent.report.model import Report

_MIN_PAUSE = 60  # seconds between two readings for the same suspects
_RETRY_FOR = 900  # seconds after an answer in which a failed source is tried again
_MAX_TRIES = 10
_MAX_AGE = 86_400  # seconds after which nobody waits for details any more
_PAST_SECONDS = 6 * 3600  # how far back earlier incidents can affect the choice of the baseline


@dataclass(frozen=True)
class FollowUp:
    clock: Callable[[], float]
    turn: Callable[[], AbstractContextManager[None]]  # holds the lock that users' questions take
    wake: Callable[[], None]  # wakes the responder, since an analysis or a notification may be due
    finders: Finders | None = None  # replaces the configured ones, as in the demo
    gatherer: Gatherer = field(default_factory=Gatherer)

    def is_due(self, work: Investigation) -> bool:
        """False while an alert waits for its first answer, or the window for its first samples."""
        queue = work.store.queue
        is_busy = work.window.end is None or queue.due("answer", 1, below_rank=REVISION)
        return not is_busy and bool(queue.due("details", 1))

    def run(self, work: Investigation) -> bool:
        """Runs the next task that is due. Returns False if another thread has claimed it."""
        store = work.store
        with store.queue.claim("details") as task:
            if task is None:
                return False
            retry_in = _MIN_PAUSE * 2**task.crashes if task.crashes < _MAX_TRIES else None
            with store.database.write() as db:  # schedule a retry first, in case the daemon dies
                finish(db, task, retry_in, crashed=True)
            request, again_in = store.details.read_request(task.subject), None
            if request and self.clock() - request.answered_at < _MAX_AGE:
                again_in = self._read(work, request)
            with store.database.write() as db:
                finish(db, task, again_in)
        return True

    def _read(self, work: Investigation, request: DetailRequest) -> float | None:
        """Reads and stores the details. Returns the seconds after which to read them again, if at all."""
        store, report = work.store, request.report
        at = (report.onset or report.at).timestamp()
        past = store.spans(at - _PAST_SECONDS, at - LEAD_SECONDS)
        focus = focus_on(report, work.config.details.suspects, past)
        queries = DetailQueries(work.config.sources, work.window.batch.frame.columns, work.window.step or 15)
        finders = self.finders or configured_finders(work.config, queries)
        can_search = work.sources.can_search and work.config.details.second_look
        if not (can_search or (finders and (focus.suspects or request.ruled_out))):
            return None
        if left := _seconds_until_renewal(focus, self.clock()):
            return left
        alerts = store.incident(str(request.incident), whole=False).alerts if request.incident else []
        search, policy = work.look_again(report, alerts), work.config.details.policy

        def gather(_: Report) -> Iterator[Details]:
            for details in self.gatherer.gather(focus, finders, self.clock(), policy, search):
                store.details.save(request, details)
                yield details
                self.wake()

        def reanalyze(ruled_out: list[str]) -> Report:
            self._reanalyze(work, replace(request, ruled_out=ruled_out))
            return report  # the new answer will request its own details

        detailed, _ = gather_and_reanalyze(
            report, search, gather, reanalyze, queries.replicas, request.ruled_out
        )
        pause = max(_MIN_PAUSE, age := self.clock() - request.answered_at)
        has_failed = detailed.details and detailed.details.has_failed
        return pause if has_failed and 0 <= age < _RETRY_FOR - pause else None

    def _reanalyze(self, work: Investigation, request: DetailRequest) -> None:
        """Queues a new analysis of an incident, or repeats that of a user's question at once."""
        if request.incident:
            return work.store.details.revise_incident(request)
        with self.turn():
            question = work.request_for_series(request.question, request.report.at.timestamp())
            report = work.answer(with_ruled_out(question, request.ruled_out))
        return work.store.details.revise_analysis(request, report)


def _seconds_until_renewal(focus: Focus, now: float) -> float:
    """While the suspects stay the same, details are read again whenever the incident's age doubles."""
    earlier = focus.report.details
    if earlier is None or earlier.pending or earlier.suspects != focus.series_by_suspect:
        return 0
    age = 0 if earlier.has_failed else earlier.incident[1] - earlier.incident[0]
    return max(0, earlier.at + max(_MIN_PAUSE, age) - now) if now >= earlier.at else 0
