"""The daemon without its HTTP server and its timers: what can be asked of it, and its jobs."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from connectors.context import Context
from connectors.errors import InputError, RcaError, SourceError
from connectors.sources import Sources, connect
from connectors.survey import Survey
from rca_agent.config import Config
from rca_agent.daemon.alerts import triggers
from rca_agent.daemon.alerts.grouping import Neighbours, neighbours
from rca_agent.daemon.answers import cases
from rca_agent.daemon.answers.investigation import Investigation, renew_names, warm_up
from rca_agent.daemon.answers.responder import Responder
from rca_agent.daemon.errors import NotFound, Overloaded
from rca_agent.daemon.health.jobs import Jobs
from rca_agent.daemon.health.logs import log
from rca_agent.daemon.health.metrics import Metrics
from rca_agent.daemon.health.status import Status
from rca_agent.daemon.history.baseline import with_past
from rca_agent.daemon.history.budget import Pace, explain_left_out
from rca_agent.daemon.history.learner import MIN_ROWS, fit
from rca_agent.daemon.history.window import RollingWindow
from rca_agent.daemon.incident import Delivery, utc
from rca_agent.daemon.notifications import Notifier
from rca_agent.daemon.secret import required_token
from rca_agent.daemon.store import Store, queue, retention
from rca_agent.daemon.store.intake import Intake, Receipt
from rca_agent.daemon.worker import Worker
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.learning.methods import find_method
from rca_agent.report.model import Report

_NEEDS_RESTART = ("listen", "data_dir", "tls_cert_file", "tls_key_file", "log_format")
_SHAPES_WINDOW = ("step", "window", "budget")
_SURVEY_SECONDS = 60
_TURN_SECONDS = 20
_FAILURE_SECONDS = 2  # for this long, the incidents in the queue share one failed refresh
_SLOW_REFRESH_SECONDS = 10


class Service:
    """`sources` and `clock` stand in for the configured ones and the time, as in a replay."""

    def __init__(
        self, config: Config, sources: Sources | None = None, clock: Callable[[], float] = time.time
    ):
        self.clock, self._given_sources = clock, sources
        self.token = required_token(config.daemon)
        find_method(config.analysis.method)
        sources = sources or connect(config.sources)
        self.store = Store(config.daemon.data_dir)
        self.cases, self.cases_lock = config.daemon.data_dir / "cases", threading.Lock()
        self._analyst, self._learner = Worker("the analysis", niceness=2), Worker("learning", niceness=8)
        window = RollingWindow(sources, config.daemon, clock)
        self._work = Investigation(config, sources, window, self.store, self._analyst)
        self.notifier = Notifier(config.notifications, self.store.database.path)
        self.jobs, self.metrics = Jobs(clock), Metrics(self.status, clock)
        self.work_arrived = threading.Event()
        self._started_at = clock()
        self._refreshing, self._learning = Pace("Refreshing", clock), Pace("Learning", clock)
        self._neighbours: Neighbours = {}
        self._warmed_at: float | None = None
        self._refresh_failed: tuple[float, SourceError] | None = None
        self._watchdog_at: datetime | None = None
        self._survey: tuple[float, Survey] | None = None
        self._surveying, self._questions = threading.Lock(), threading.Lock()

    @property
    def config(self) -> Config:
        return self._work.config

    # What the API and the UI ask

    def receive(self, delivery: Delivery) -> Receipt:
        """On disk when this returns."""
        now = self.clock()
        with self.jobs.recorded("receive"), self.store.database.write() as db:
            receipt = Intake(db, self.config.daemon.incidents, self._neighbours, now).take(delivery)
        for outcome, count in receipt.outcomes.items():
            self.metrics.alerts.labels(outcome).inc(count)
        if any(alert.labels.get("alertname") == "Watchdog" for alert in delivery.alerts):
            self._watchdog_at = utc(now)
        if "new" in receipt.outcomes:
            self.work_arrived.set()
        return receipt

    def analyze(self, target: str | None = None, at: datetime | None = None) -> Report:
        """An answer without an alert. It is not stored."""
        now, work = self.clock(), self._work
        if at and at.timestamp() > now + 60:
            raise InputError(f"{at.isoformat()} is in the future. Choose a time that has passed.")
        if at and at.year < 1971:
            raise InputError("give a time after 1970, in RFC 3339 or as Unix seconds.")
        with self._turn():
            self.refresh()
            return work.answer(work.about_series(target, min(at.timestamp(), now) if at else now))

    def check_edges(self, edges: Sequence[Edge]) -> list[Edge]:
        """Edges of the scheduled graph, with their bootstrap support and diagnostics."""
        with self._turn():
            return self._work.check_edges(edges)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One question at a time, so that people cannot crowd out alerts or break the memory budget."""
        if not self._questions.acquire(timeout=_TURN_SECONDS):
            raise Overloaded("other analyses are running. Try again in a moment.")
        try:
            yield
        finally:
            self._questions.release()

    def confirm(self, id: str, entity: str | None) -> None:
        """A person names the true cause, or with None takes that back."""
        entity = (entity or "").strip() or None
        if entity and (len(entity) > 500 or not entity.isprintable()):
            raise InputError(
                "a cause is the name of a service or machine: one line, of up to 500 characters."
            )
        self.store.confirm(id, entity)

    def series(self) -> list[str]:
        return sorted(self._work.window.batch.frame.columns)

    def context(self) -> Context:
        return self._work.window.batch.context

    def survey(self) -> Survey:
        with self._surveying:
            if self._survey is None or self.clock() - self._survey[0] > _SURVEY_SECONDS:
                survey = self._work.sources.survey()
                self._survey = self.clock(), survey
            return self._survey[1]

    def status(self) -> Status:
        now, window, graph = self.clock(), self._work.window, self.store.graph()
        rows, series = window.batch.frame.shape
        with self.store.database.read() as db:
            waiting = queue.waiting(db)
        paces = (self._refreshing.note, self._learning.note)
        return Status(
            started_at=utc(self._started_at),
            problems=self._problems(),
            left_out=[*explain_left_out(window.left_out), *filter(None, paces)],
            jobs=self.jobs.all(),
            series=series,
            dropped_series=window.left_out.total(),
            rows=rows,
            step=window.step,
            data_age=None if window.end is None else now - window.end,
            data_gaps=len(window.current_gaps),
            graph_age=now - graph.learned_at.timestamp() if graph else None,
            graph_edges=len(graph.graph.edges) if graph else 0,
            queue=waiting,
            incidents=self.store.counts(),
            store_bytes=self.store.database.used_bytes(),
            watchdog_at=self._watchdog_at,
            notifications=self.notifier.status(),
        )

    def _problems(self) -> list[str]:
        window = self._work.window
        problems = [f"{job.name}: {job.error}" for job in self.jobs.all() if job.error]
        if (running := self.jobs.running_for("refresh")) > _SLOW_REFRESH_SECONDS:
            problems.append(f"refresh: the source has not finished answering after {running:.0f} s.")
        if window.end is None and self.jobs["refresh"].last_success:
            problems.append("refresh: the source has no series that are known. Run `rca-agent check`.")
        return [*problems, *dict.fromkeys(f"partial data: {gap.reason}" for gap in window.current_gaps)]

    # Jobs

    def refresh(self) -> None:
        failed, window = self._refresh_failed, self._work.window
        if failed and time.monotonic() - failed[0] < _FAILURE_SECONDS:
            raise SourceError(str(failed[1]))
        before = window.batch.context
        try:
            with self.jobs.recorded("refresh"):
                window.refresh()
        except SourceError as error:
            self._refresh_failed = time.monotonic(), SourceError(str(error))
            raise
        after = window.batch.context
        if (after.calls, after.placement) != (before.calls, before.placement):
            self._neighbours = neighbours(after)

    def collect(self) -> None:
        """The scheduled refresh, which also looks at the watched series."""
        if not self._refreshing.is_due():
            return
        settings, started = self.config.daemon, time.process_time()
        filling, self._refresh_failed = self._work.window.end is None, None
        with suppress(Exception):  # `jobs` has recorded it
            self.refresh()
            if settings.triggers.watch:
                self.jobs.run("watch", self._watch)
        if not filling:
            self._refreshing.spent(time.process_time() - started, settings.refresh_interval, settings.budget)

    def mend(self) -> None:
        self.jobs.run("mend", self._work.window.mend)

    def keep_warm(self) -> None:
        """Does ahead of time what the next analysis would have to do first."""
        window, config = self._work.window, self.config
        if self._warmed_at is None:
            self._warmed_at = 0.0
            self._warm(partial(warm_up, config))
        if window.end and abs(window.end - self._warmed_at) > window.span / 4:
            self._warmed_at, renew = window.end, partial(renew_names, window.batch.frame.columns.tolist())
            renew()
            self._warm(renew)

    def _warm(self, job: Callable[[], None]) -> None:
        with suppress(RcaError):  # the next analysis would say the same
            self._analyst.call(job, self.config.daemon.work_timeout)

    def _watch(self) -> None:
        batch = with_past(self._work.window.batch, self.store, closed_before=self.clock())
        signals, unmatched = triggers.watched(self.config.daemon.triggers.watch, batch.frame.columns.tolist())
        self.receive(triggers.watch(batch, signals, self.clock()))
        if unmatched:
            raise InputError(f"no series matches {', '.join(unmatched)}. Correct daemon.triggers.watch.")

    def poll(self) -> None:
        if self.config.daemon.triggers.poll_alerts:
            self.jobs.run("poll", lambda: self.receive(triggers.poll(self._work.sources, self.clock())))

    def learn(self) -> None:
        """Learns if it is time to and the window has enough rows."""
        config, window = self.config, self._work.window
        last, now = self.store.graph(), self.clock()
        if last and self._work.is_current(last):
            if 0 <= now - last.learned_at.timestamp() < config.daemon.relearn_interval:
                return
            if (window.end or 0) <= last.data_end.timestamp():
                return
        if len(window.batch.frame) >= MIN_ROWS and self._learning.is_due():
            self._learning.wait(min(config.daemon.relearn_interval, 60))  # too few rows may be quiet
            self.jobs.run("learn", lambda: self._learn(config, window, last.graph if last else None))
            if self.jobs["learn"].error:
                self._learning.wait(config.daemon.relearn_interval)

    def _learn(self, config: Config, window: RollingWindow, previous: Graph | None) -> None:
        batch = with_past(window.batch, self.store, closed_before=None)
        if new := self._learner.call(partial(fit, batch, config, previous), config.daemon.work_timeout):
            self.store.add_graph(new.graph, new.data_end, self.clock(), keep_for=window.span)
            self._learning.spent(new.cpu_seconds, config.daemon.relearn_interval, config.daemon.budget)
            log("learned", method=new.graph.method, series=len(new.graph.series), edges=len(new.graph.edges))

    def respond(self) -> bool:
        """Analyses the next incident in the queue. False if there is none, or it could not be taken off."""
        id, started = queue.next_due(self.store.database, self.clock()), time.perf_counter()
        if id is None:
            return False
        with suppress(Exception), self.jobs.recorded("analyze"):
            incident = self.store.incident(id, whole=False)
            Responder(self._work, self.refresh, self.notify, self.clock).respond(incident)
            self.metrics.analysis.observe(time.perf_counter() - started)
        return queue.next_due(self.store.database, self.clock()) != id

    def notify(self, id: str) -> None:
        with suppress(NotFound):
            self.notifier.notify(self.store.incident(id, whole=False))

    def save_cases(self) -> None:
        with self.cases_lock:
            if self.store.cases_due():
                self.jobs.run("cases", lambda: cases.save_confirmed(self.cases, self._work, self.clock()))

    def tidy(self) -> None:
        with suppress(Exception), self.jobs.recorded("tidy"):
            retention.tidy(self.store.database, self.config.daemon, self.clock())
            with self.cases_lock:
                cases.prune(self.cases, self.store, self.config.daemon.retention.size)

    # Start, reload and end

    def start(self) -> None:
        """From now on, heavy work runs in other processes and notifications are sent."""
        for part in (self._analyst, self._learner, self.notifier):
            part.start()

    def resume(self) -> None:
        """A crash may have come between a report and its notification."""
        for incident in self.store.incidents(status="open", limit=100):
            if incident.report:
                self.notifier.notify(incident)

    def reload(self, load: Callable[[], Config]) -> None:
        """All of the new settings take effect, or none."""
        self.metrics.reloaded.set(0)
        with self.jobs.recorded("reload"):
            config, old = load(), self._work

            def changed(names: tuple[str, ...]) -> list[str]:
                return [n for n in names if getattr(config.daemon, n) != getattr(old.config.daemon, n)]

            if fixed := changed(_NEEDS_RESTART):
                raise InputError(f"daemon.{fixed[0]} changes only with a restart. The old settings stay.")
            find_method(config.analysis.method)
            token, work = required_token(config.daemon), replace(old, config=config)
            if config.sources != old.config.sources or changed(_SHAPES_WINDOW):
                sources = self._given_sources or connect(config.sources)
                work = replace(
                    work, sources=sources, window=RollingWindow(sources, config.daemon, self.clock)
                )
            notifier = Notifier(config.notifications, self.store.database.path)
            self.notifier.stop()
            self.token, self._work, self.notifier, self._survey = token, work, notifier, None
            notifier.start()
        self.metrics.reloaded.set(1)
        log("settings reloaded")

    def close(self) -> None:
        """Work under way is dropped; what is in the queue stays there."""
        self.jobs.quiet = True
        self.store.database.close()
        for part in (self._analyst, self._learner, self.notifier):
            part.stop()
