"""Wires the daemon's parts together, and offers what the HTTP server calls and what the schedule runs."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime

from msgspec import UNSET, UnsetType

from connectors.context import Context
from connectors.errors import InputError, RcaError, SourceError
from connectors.kubernetes.source import Kubernetes
from connectors.protocol import Batch
from connectors.sources import Sources, connect
from rca_agent.config import Config
from rca_agent.config.methods import find_method
from rca_agent.daemon.alerts import triggers
from rca_agent.daemon.answers.analyzer import Analyzer
from rca_agent.daemon.answers.investigation import Investigation
from rca_agent.daemon.answers.responder import Responder
from rca_agent.daemon.clock import SteadyClock
from rca_agent.daemon.errors import Overloaded
from rca_agent.daemon.feedback import KnownNames, checked_cause, checked_kind
from rca_agent.daemon.follow_up.cases.folder import Cases
from rca_agent.daemon.follow_up.details import FollowUp
from rca_agent.daemon.health.check import HealthCheck
from rca_agent.daemon.health.jobs import Jobs
from rca_agent.daemon.health.logs import log
from rca_agent.daemon.health.metrics import Metrics
from rca_agent.daemon.health.status import Status
from rca_agent.daemon.incident import Delivery, utc
from rca_agent.daemon.interfaces.secret import required_tokens
from rca_agent.daemon.knowledge.learner import Learner
from rca_agent.daemon.knowledge.live_map import LiveMap
from rca_agent.daemon.knowledge.traced import TracedCalls
from rca_agent.daemon.notifications import Notifier, Outbox
from rca_agent.daemon.notifications.dispatcher import Dispatcher
from rca_agent.daemon.store import Store, retention
from rca_agent.daemon.store.intake import Intake, Receipt
from rca_agent.daemon.window.cache import WindowCache, cache_key
from rca_agent.daemon.window.refresher import Refresher
from rca_agent.daemon.window.rolling import RollingWindow
from rca_agent.daemon.worker import Worker
from rca_agent.details.second_look.leads import Leads
from rca_agent.discovery.graph import Edge
from rca_agent.report.model import Report

_NEEDS_RESTART = ("listen", "data_dir", "tls_cert_file", "tls_key_file", "log_format")
_WINDOW_SETTINGS = ("step", "window", "budget")
_TURN_SECONDS = 20
_RECENT_ROWS = 1.4  # a window that lags by no more still gives a full answer
_DRAIN_SECONDS = 2  # a message that takes longer is sent again at the next start


class Service:
    """One daemon, without its threads and its HTTP server.

    `sources` and `clock` replace the configured sources and the real time, as in a replay. Timers run on
    `steady`, which defaults to a monotonic clock, or to `clock` if that is given.
    """

    def __init__(
        self,
        config: Config,
        sources: Sources | None = None,
        clock: Callable[[], float] = time.time,
        steady: Callable[[], float] | None = None,
        worker: Worker | None = None,
    ):
        self.steady = steady or (SteadyClock() if clock is time.time else clock)
        self.clock, self._given_sources = clock, sources
        self.tokens = required_tokens(config.daemon)
        find_method(config.analysis.method)
        sources = sources or connect(config.sources, clock)
        kubernetes = Kubernetes(config.kubernetes, clock)
        self.store = Store(config.daemon.data_dir, self.steady)
        self.store.database.policy = config.details.policy
        self.cases = Cases(config.daemon.data_dir / "cases")
        self.jobs, self.metrics = Jobs(clock), Metrics(self.status, clock)
        self.refresher, self._analyzer = Refresher(self.jobs, clock), Analyzer(worker or Worker())
        self.learner = Learner(self._analyzer.worker, self.store, self.jobs, clock)
        self._cache = WindowCache(config.daemon.data_dir / "window.db", self.steady)
        window = self._new_window(sources, config)
        self._traced = TracedCalls(self.jobs, self.steady)
        self.investigation = Investigation(
            config, sources, window, self.store, self._analyzer, self._traced, kubernetes, Leads(sources)
        )
        self.outbox = Outbox(self.store.database, steady)
        self.notifier = Notifier(config.notifications, self.outbox, config.details.policy)
        self.live_map = LiveMap(self.store, self._with_context, clock)
        self.work_arrived = threading.Event()
        self.follow_up = FollowUp(clock, self.turn, self.work_arrived.set)
        self._health = HealthCheck(self.store, self.jobs, self.refresher, self.learner, clock)
        self._questions = threading.Lock()
        self.page_preparers: list[Callable[[], object]] = []  # what the UI wants done ahead of a visit

    def _new_window(self, sources: Sources, config: Config) -> RollingWindow:
        return RollingWindow(
            sources, config.daemon, self.clock, sources.delay, self._cache, cache_key(config)
        )

    @property
    def config(self) -> Config:
        return self.investigation.config

    @property
    def window(self) -> RollingWindow:
        return self.investigation.window

    # What the API and the UI call

    def receive(self, delivery: Delivery) -> Receipt:
        """Stores the alerts. They are on disk when this returns."""
        now = self.clock()
        with self.jobs.recorded("receive"), self.store.database.write() as db:
            receipt = Intake(db, self.config.daemon.incidents, now).receive(delivery)
        for outcome, count in receipt.outcomes.items():
            self.metrics.alerts.labels(outcome).inc(count)
        if any(alert.labels.get("alertname") == "Watchdog" for alert in delivery.alerts):
            self._health.watchdog_at = utc(now)
        if receipt.incidents:
            self.work_arrived.set()
        return receipt

    def analyze(self, target: str | None = None, at: datetime | None = None) -> Report:
        """Answers a question that no alert has raised, without storing the answer."""
        investigation = self.investigation  # a reload may replace it meanwhile
        with self.turn():
            return investigation.answer(investigation.request_for_series(target, self._refreshed_for(at)))

    def ask(self, target: str | None = None, at: datetime | None = None) -> str:
        """Like `analyze`, but stores the answer, and returns its id in `store.analyses`."""
        return self.store.analyses.add(self.analyze(target, at), target, self.clock())

    def history(self, at: datetime | None = None) -> Batch:
        """The series as they were at that time."""
        with self.turn():
            asked = self._refreshed_for(at)
            return self.investigation.rows(asked, asked, asked)

    def _refreshed_for(self, at: datetime | None) -> float:
        """Refreshes the window, and returns the time to analyse. A failure matters only for newer rows."""
        now = self.clock()
        if at and at.timestamp() > now + 60:
            raise InputError(f"{at.isoformat()} is in the future. Choose a time that has passed.")
        if at and at.year < 1971:
            raise InputError("give a time after 1970, in RFC 3339 or as Unix seconds.")
        asked = min(at.timestamp(), now) if at else now
        try:
            self.refresh()
        except SourceError:
            normal_lag = (self.window.step or 0) + self.config.daemon.refresh_interval
            if asked > (self.window.end or 0) + normal_lag:
                raise
        return asked

    def check_edges(self, edges: Sequence[Edge]) -> list[Edge]:
        """Edges of the scheduled graph, with their bootstrap support and diagnostics."""
        with self.turn():
            return self.investigation.check_edges(edges)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Admits one question at a time, so that people cannot crowd out alerts or exhaust the memory."""
        if not self._questions.acquire(timeout=_TURN_SECONDS):
            raise Overloaded("other analyses are running. Try again in a moment.")
        try:
            yield
        finally:
            self._questions.release()

    def confirm(
        self,
        id: str,
        entity: str | None,
        seen: str | UnsetType | None = UNSET,
        by: str | None = None,
        kind: str | None = None,
    ) -> str | None:
        """Records the true cause, or withdraws it if `entity` is None. Returns the cause that it replaces.

        `seen` is the confirmed cause that the person was shown. A change since then raises Conflict.
        """
        if entity is not None:
            entity = KnownNames(self.store.incident(id), self.window.batch).resolve(checked_cause(entity))
        return self.store.confirm(
            id, entity, None if seen is UNSET else seen or "", by, checked_kind(kind, entity)
        )

    def series(self) -> list[str]:
        return sorted(self.window.batch.frame.columns)

    def context(self) -> Context:
        return self._with_context().context

    def _with_context(self) -> Batch:
        return self.investigation.knowledge.added_to(self.window.batch)

    def problems(self) -> list[str]:
        return self._health.problems(self.window, self.notifier, self.investigation.kubernetes)

    def status(self) -> Status:
        return self._health.status(self.window, self.notifier, self.investigation.kubernetes)

    # Jobs

    def refresh(self) -> None:
        self.refresher.refresh(self.window)

    def collect(self) -> None:
        """The scheduled refresh, which also checks the watched series and saves the window."""
        self.refresher.refresh_if_due(self.window, self.config.daemon, then=self._after_refresh)

    def _after_refresh(self) -> None:
        try:
            self._watch()
        finally:
            self.window.save()
            self.investigation.leads.refresh(self.window.batch)

    def backfill(self) -> None:
        self.jobs.run("backfill", self.window.backfill)

    def learn(self) -> None:
        self.learner.learn_if_due(self.window, self.investigation.knowledge)

    def read_traced_calls(self) -> None:
        self._traced.refresh_if_due(self.config.traces, self.window.batch)

    def keep_warm(self) -> None:
        with suppress(RcaError):  # the next analysis will report the same error
            self.investigation.keep_warm()

    def prepare_pages(self) -> None:
        """Skips its turn while the window is being read or an alert waits, since those need the CPU."""
        with suppress(RcaError):  # a page will report the same error
            has_rows = self.window.end is not None and not self.window.is_filling
            if has_rows and not self.store.queue.due("answer", 1):
                for prepare in self.page_preparers:
                    prepare()

    def _watch(self) -> None:
        if selectors := self.config.daemon.triggers.watch:
            with self.jobs.recorded("watch"):
                batch = self.investigation.knowledge.added_to(self.window.batch, closed_before=self.clock())
                signals, unmatched = triggers.select_watched(selectors, batch.frame.columns.tolist())
                self.receive(triggers.watch(batch, signals, self.clock()))
                if unmatched:
                    raise InputError(
                        f"no series matches {', '.join(unmatched)}. Correct daemon.triggers.watch."
                    )

    def poll(self) -> None:
        if self.config.daemon.triggers.poll_alerts:
            self.jobs.run(
                "poll", lambda: self.receive(triggers.poll(self.investigation.sources, self.clock()))
            )

    def respond(self) -> bool:
        """Runs the next analysis, and queues the messages that are due. False if nothing more can be done."""
        started, has_answered = time.perf_counter(), False
        with self.store.queue.claim("answer") as task:
            if task:
                refresh = self.refresh if self.window.is_filled else self._refresh_after_first_read
                with suppress(Exception), self.jobs.recorded("analyze"):
                    Responder(self.investigation, refresh, self.notify, self.clock).respond(task)
                    self.metrics.analysis.observe(time.perf_counter() - started)
                    has_answered = True
        # If even a failure cannot be stored, the same task stays first.
        has_moved_on = has_answered or (
            task is not None and self.store.queue.due("answer", 1) != [task.subject]
        )
        return self.notify() or has_moved_on

    def _refresh_after_first_read(self) -> None:
        """An alert that has waited for the first read does not also wait for a row that came meanwhile."""
        window, newest = self.window, self.clock() - self.investigation.sources.delay()
        if not window.is_filled or newest - (window.end or 0) > _RECENT_ROWS * (window.step or 0):
            self.refresh()

    def notify(self) -> bool:
        """Queues the notifications that are due. True if more may be due."""
        with suppress(Exception), self.jobs.recorded("notify"):
            return Dispatcher(self.store, self.notifier, self.config.daemon.incidents, self.clock).run_due()
        return False

    def add_details(self) -> None:
        # `jobs` records an error, or else the probes report that the store cannot be used.
        with suppress(Exception):
            while self.follow_up.is_due(self.investigation):
                with self.jobs.recorded("details"):
                    if not self.follow_up.run(self.investigation):
                        return

    def save_cases(self) -> None:
        if self.store.queue.due("case", 1):
            self.jobs.run("cases", lambda: self.cases.save_due(self.investigation))

    def tidy(self) -> None:
        with suppress(Exception), self.jobs.recorded("tidy"):
            retention.tidy(self.store.database, self.config.daemon, self.clock())
            self.cases.prune(self.store, self.config.daemon.retention.cases_limit)

    # Start, reload and end

    def start(self) -> None:
        """From now on, heavy work runs in another process and notifications are sent."""
        for part in (self._analyzer.worker, self.notifier, self.investigation.kubernetes):
            part.start()

    def reload(self, load: Callable[[], Config]) -> None:
        """All of the new settings take effect, or none."""
        self.metrics.reloaded.set(0)
        with self.jobs.recorded("reload"):
            config, old = load(), self.investigation

            def changed(names: tuple[str, ...]) -> list[str]:
                return [n for n in names if getattr(config.daemon, n) != getattr(old.config.daemon, n)]

            if fixed := changed(_NEEDS_RESTART):
                raise InputError(f"daemon.{fixed[0]} changes only with a restart. The old settings stay.")
            find_method(config.analysis.method)
            tokens, new = required_tokens(config.daemon), replace(old, config=config)
            if config.sources != old.config.sources or changed(_WINDOW_SETTINGS):
                sources = self._given_sources or connect(config.sources, self.clock)
                new = replace(
                    new,
                    sources=sources,
                    window=self._new_window(sources, config),
                    leads=Leads(sources),
                )
            notifier = Notifier(config.notifications, self.outbox, config.details.policy)
            if config.kubernetes != old.config.kubernetes:
                new = replace(new, kubernetes=Kubernetes(config.kubernetes, self.clock))
                old.kubernetes.stop()
                new.kubernetes.start()
            self.notifier.stop()
            self.tokens, self.investigation, self.notifier = tokens, new, notifier
            self.store.database.policy = config.details.policy
            notifier.start()
        self.metrics.reloaded.set(1)
        log("settings reloaded")

    def close(self) -> None:
        """Drops the work that is under way. It stays in the queue for the next start."""
        self.jobs.quiet = True
        self.investigation.kubernetes.stop()
        self.notifier.stop()
        self.outbox.drain(_DRAIN_SECONDS)
        self.store.database.close()
        self._analyzer.worker.stop()
