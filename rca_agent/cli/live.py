"""Analyses live data as the daemon would. Prometheus's ALERTS series replaces the daemon's incidents."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from connectors.context import Context
from connectors.errors import InputError, SourceError
from connectors.kubernetes.source import Kubernetes
from connectors.protocol import Batch
from connectors.replay import between
from connectors.sources import Sources, connect
from rca_agent.config import Config
from rca_agent.daemon.window.longer_window import with_baseline
from rca_agent.daemon.window.rolling import RollingWindow
from rca_agent.report import words
from rca_agent.report.model import Report
from rca_agent.targets import Target, resolve
from rca_agent.targets.alerting import with_server_alerts
from rca_agent.targets.past import past_alerts, with_incidents

log = logging.getLogger(__name__)

_CLOCK_SKEW = 60


@dataclass(frozen=True)
class Live:
    config: Config
    known: Context  # from the user's topology and context files
    target: str | None
    at: float
    sources: Sources
    window: RollingWindow
    kubernetes: Kubernetes

    @classmethod
    def read(cls, config: Config, known: Context, target: str | None, at: float | None) -> Self:
        """Fetches the window that the daemon would have held at time `at`."""
        if not config.sources:
            raise InputError(
                "there is nothing to read. Name files, or pass --prometheus URL or --config FILE."
            )
        now = float(int(time.time()))
        if at is not None and at > now + _CLOCK_SKEW:
            raise InputError(f"--at is {words.stamp(at)}, which is in the future. Check it, and --timezone.")
        end = now if at is None else min(at, now)
        sources, kubernetes = connect(config.sources), Kubernetes(config.kubernetes)
        kubernetes.start()
        window = RollingWindow(sources, config.daemon, lambda: end)
        window.refresh()
        if window.left_out:
            log.warning(
                "Left out %d series. Raise daemon.budget.memory to read them.", window.left_out.total()
            )
        for failure in kubernetes.read_once():
            log.warning("Kubernetes: %s", failure)
        return cls(config, known, target, end, sources, window, kubernetes)

    def ask_in(self, window: RollingWindow) -> Target:
        """Adds alerts and the known context to the window's samples, and finds the target in them."""
        if window.batch.frame.empty:
            raise SourceError(
                f"no known metric has samples in the {words.duration(window.span)} up to "
                f"{words.stamp(self.at)}. Choose another --at, or run `rca-agent check` to see what this "
                "Prometheus has."
            )
        assert window.step
        batch, settings = window.batch, self.config.daemon.incidents
        try:
            batch = with_incidents(batch, past_alerts(batch, self.sources, window.step, settings))
        except SourceError as error:
            log.warning("Earlier incidents count as normal history, because %s", error)
        context = self.kubernetes.state.added_to(batch.context, batch.frame.index[0], self.at)
        batch = between(Batch(batch.frame, self.known.over(context)), -math.inf, self.at)
        found = resolve(self.target, batch, self.sources)
        try:
            batch = with_server_alerts(found.batch, found.name, self.sources, self.at, window.step, settings)
        except SourceError as error:
            log.warning("Alerts that fire are not taken into account, because %s", error)
            return found
        return replace(found, batch=batch)

    def answer(self, batch: Batch, name: str | None) -> tuple[Target, Report]:
        """Returns the report and the data behind it, which is a longer window if the baseline needed one."""
        asked = Target(name, batch, self.target or "")
        return with_baseline(asked, self._analyze(asked), self.window, self.ask_in, self._analyze)

    def answer_with_details(self, batch: Batch, name: str | None, wait: bool) -> Report:
        from rca_agent.details.complete import analyze_live  # these load SciPy
        from rca_agent.details.second_look import second_look
        from rca_agent.details.second_look.leads import Leads

        asked, first = self.answer(batch, name)
        leads = Leads(self.sources)

        def again(ruled_out: Sequence[str]) -> Report:
            whole = leads.added_to(asked.batch)
            context = replace(whole.context, usual=tuple(ruled_out))
            return self._analyze(replace(asked, batch=Batch(whole.frame, context)))

        look = partial(second_look, batch=asked.batch, leads=leads, settings=self.config.details)
        return analyze_live(first, again, look, asked.batch, self.config, wait)

    def _analyze(self, asked: Target) -> Report:
        from rca_agent.analysis import analyze  # it loads SciPy

        frame, context = asked.batch.frame, asked.batch.context
        return analyze(frame, asked.name, self.at, context=context, settings=self.config.analysis)
