"""Waits for each alert's page, and adds the answer to the paged incident once, and again if it changes."""

import time
from collections.abc import Iterator
from dataclasses import replace

import msgspec

from rca_agent.config.notifications import PagerDutySettings
from rca_agent.daemon.incident import Alert
from rca_agent.daemon.notifications import messages
from rca_agent.daemon.notifications.channels.base import Channel, DeliveryError, NotReady
from rca_agent.daemon.notifications.channels.pagerduty.api import Api
from rca_agent.daemon.notifications.channels.pagerduty.retyping import retyped
from rca_agent.daemon.notifications.channels.pagerduty.triggers import Trigger, alert_key
from rca_agent.daemon.notifications.events import IncidentState, event_between
from rca_agent.daemon.notifications.messages import Notification
from rca_agent.daemon.notifications.outbox import Message, Outbox
from rca_agent.report import words

_MAX_NOTE_LENGTH = 2000
_MAX_ALERTS = 1000
_LOOK_BACK = 3600  # for the page of an alert that began before its incident
_LOG_LAG = 1.1  # a page at the very end of the wait takes a moment to show in the log


class _Firing(msgspec.Struct, frozen=True):
    """One firing of an alert, and the time range in which a page belongs to it."""

    key: str
    since: float
    until: float
    wait_until: float
    retyped_key: str  # the key of its labels after `retyped`

    @property
    def id(self) -> str:
        return f"{self.key}@{self.since:.0f}"

    def caused(self, trigger: Trigger) -> bool:
        is_listed = self.key in trigger.alerts or self.retyped_key in trigger.alerts
        return is_listed and self.since <= trigger.time <= self.until


class _Update(msgspec.Struct):
    state: IncidentState
    note: str
    firings: list[_Firing]


class _Progress(msgspec.Struct):
    paged: dict[str, list[str]] = {}  # PagerDuty's incidents by firing; empty if no page came in time
    noted: dict[str, IncidentState] = {}  # by PagerDuty's incident

    def unpaged(self, firings: list[_Firing]) -> list[_Firing]:
        return [firing for firing in firings if firing.id not in self.paged]


class PagerDuty(Channel):
    def __init__(self, name: str, settings: PagerDutySettings, timeout: float) -> None:
        self.name, self._wait, self._api = name, settings.wait, Api(name, settings, timeout)

    def update(self, notification: Notification) -> object:
        # The alerts of a merged incident get their notes from the incident that they are now in.
        alerts = [] if notification.merged else notification.routed_alerts[:_MAX_ALERTS]
        heading = f"rca-agent, on {messages.without_markup(messages.title(notification))}:"
        note = f"{heading}\n{messages.plain_text(replace(notification, event='answered'))}"[:_MAX_NOTE_LENGTH]
        firings = [self._firing(alert, notification.incident.opened_at.timestamp()) for alert in alerts]
        return _Update(IncidentState.of(notification.report, "open"), note, firings)

    def _firing(self, alert: Alert, opened_at: float) -> _Firing:
        start = int(alert.starts_at.timestamp())  # PagerDuty's times are whole seconds
        received = max(start, opened_at)  # later for an alert that was silenced
        until = (
            min(received + self._wait, alert.ends_at.timestamp()) if alert.ends_at else received + self._wait
        )
        since = max(start, received - _LOOK_BACK)
        retyped_key = alert_key({name: retyped(value) for name, value in alert.labels.items()})
        return _Firing(alert_key(alert.labels), since, until, received + _LOG_LAG * self._wait, retyped_key)

    def send(self, message: Message, outbox: Outbox) -> None:
        update = msgspec.json.decode(message.body, type=_Update)
        progress = outbox.load_memory(message, _Progress) or _Progress()
        refusals = dict[str, DeliveryError]()
        try:
            for incident in self._paged_incidents(update.firings, progress):
                if incident in refusals or not (note := _note_after(progress.noted.get(incident), update)):
                    continue
                try:
                    self._api.add_note(incident, note)
                    progress.noted[incident] = update.state
                except DeliveryError as error:
                    if not error.permanent:
                        raise
                    refusals[incident] = error  # the other incidents still get theirs
        finally:
            outbox.save_memory(message, progress)
        waiting = bool(progress.unpaged(update.firings))
        if refusals:
            raise replace(refusals.popitem()[1], permanent=not waiting)
        if waiting:
            raise NotReady

    def _paged_incidents(self, firings: list[_Firing], progress: _Progress) -> Iterator[str]:
        """Yields the known PagerDuty incidents, then searches for more and records them in `progress`."""
        yield from [incident for firing in firings for incident in progress.paged.get(firing.id, [])]
        if not (sought := progress.unpaged(firings)):
            return
        now, since = time.time(), min(firing.since for firing in sought)
        until = max(since, min(now, max(firing.until for firing in sought)))
        for triggers in self._api.triggers(since, until):
            for firing in sought:
                if incidents := sorted({trigger.incident for trigger in triggers if firing.caused(trigger)}):
                    progress.paged[firing.id] = incidents
                    yield from incidents
            if not (sought := progress.unpaged(sought)):
                return
        progress.paged |= {firing.id: [] for firing in sought if firing.wait_until < now}


def _note_after(noted: IncidentState | None, update: _Update) -> str | None:
    match event_between(noted, update.state):
        case "answered":
            return update.note
        case "revised" if noted and noted.cause:
            previous = messages.without_markup(words.printable(words.name(noted.cause)))
            return f"Revised, was {previous}. {update.note}"
        case "worsened":
            return f"Worse now. {update.note}"
        case "revised" | "doubted":
            return f"Revised. {update.note}"
    return None
