"""An answer belongs to its alert's episode: when to ask, and which answers may stand."""

from collections.abc import Collection
from datetime import timedelta

from rca_agent.config.daemon import IncidentSettings
from rca_agent.daemon.incident import Alert, Inquiry
from rca_agent.daemon.outages import RATE_LAG, Condition
from rca_agent.report import sentences, series_rows, words
from rca_agent.report.model import RIVAL, Cause, Report

_CLOCK_BEHIND = 120  # seconds by which a sender's clock may make an alert look older than its cause
_CLOCK_FAR_BEHIND = 3900  # an hour, as with summer time, and Alertmanager's `group_interval`
_BUILDS_UP = ("saturation", "unknown")  # kinds that may follow their cause slowly, as a queue does


def moment_of(alert: Alert, settings: IncidentSettings, now: float) -> float:
    """When to ask: soon after the alert began and while it surely fired, however late the analysis runs."""
    start = alert.starts_at.timestamp()
    lasted = (alert.ends_at.timestamp() - start) / 2 if alert.ends_at else settings.revise_for
    return min(now, start + min(lasted, settings.revise_for))


def began(cause: Cause) -> float:
    """Its first sign. A rate, or a series that stops, shows a fault later than a gauge."""
    return min(evidence.onset for evidence in cause.evidence).timestamp()


def is_further_fault(suspect: Cause, first: Cause, slack: float) -> bool:
    """Delay and failure spread at once, so what was well after `first` had fully shown is not its victim."""
    shown = max(evidence.onset for evidence in first.evidence).timestamp()
    return suspect.evidence[0].kind not in _BUILDS_UP and began(suspect) > shown + max(slack, RATE_LAG)


def further_faults(report: Report, first: Cause, slack: float) -> set[str]:
    """The suspects that would explain why the target moved only well after `first`."""
    felt = series_rows.row(report, report.target).onset if report.target else None
    return {
        one.entity
        for one in report.causes
        if is_further_fault(one, first, slack) and (felt is None or felt.timestamp() >= began(one) - slack)
    }


def is_too_late(report: Report, inquiry: Inquiry, slack: float) -> bool:
    """An effect does not precede its cause."""
    start = inquiry.alert.starts_at.timestamp()
    latest = max(start + slack, min(inquiry.opened_at.timestamp(), start + _CLOCK_BEHIND))
    return report.top_cause is not None and began(report.top_cause) > latest


def is_coincidence(report: Report, slack: float) -> bool:
    """A doubtful cause elsewhere, which the alert's series did not follow, as when a disk fills for days."""
    cause = report.top_cause
    if cause is None or report.target is None or sentences.certainty(cause.confidence) == "likely":
        return False
    symptom = series_rows.row(report, report.target)
    if symptom.entity == cause.entity:
        return False
    if symptom.onset is None:
        return report.target_change == "faint"
    return symptom.onset.timestamp() < began(cause) - slack - RATE_LAG


def later_fault(
    old: Report, new: Report, alert: Alert, slack: float, others: Collection[str]
) -> Cause | None:
    """A suspect of `new` that came after what `old` explains. `others` have their own incidents."""
    assert old.top_cause and old.onset
    felt = series_rows.row(old, old.target).onset if old.target else None
    limit = max(old.onset, min(felt or alert.starts_at, alert.starts_at)) + timedelta(seconds=slack)
    for one in new.causes:
        if one is new.top_cause and _has_worsened(old.top_cause, one):
            continue
        known = one.entity != old.top_cause.entity and one.entity in others
        if one.confidence >= RIVAL and (known or one.evidence[0].onset > limit):
            return one
    return None


def _has_worsened(old: Cause, new: Cause) -> bool:
    """Without having recovered in between, as when a slow service dies."""
    lasted = not all(evidence.ended for evidence in old.evidence)
    return new.entity == old.entity and lasted and Condition.of(new).is_worse_than(Condition.of(old))


def may_be_misdated(inquiry: Inquiry) -> bool:
    """It arrived so late that no cause may stand, yet no later than a wrong clock would explain."""
    return _CLOCK_BEHIND < (inquiry.opened_at - inquiry.alert.starts_at).total_seconds() <= _CLOCK_FAR_BEHIND


def why_unknown(report: Report) -> str:
    """An alert says that something is wrong, so an analysis that sees nothing is no all-clear."""
    if report.target is None:
        reason = "The alert fired, but its series was not found. Nothing within its labels has changed."
    elif series_rows.evidence_on(report, report.target):
        reason = "The alert's series moved, but nothing that is measured explains that."
    else:
        reason = (
            "The alert fired, but its series shows no sudden change. "
            "It may have crept past its threshold, or been past it all along."
        )
    if names := list(dict.fromkeys(words.name(one.evidence.entity) for one in report.unrelated)):
        reason += f" Apart from this alert, series of {words.listing(names)} did change."
    return reason
