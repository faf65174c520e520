"""Write a ranking up as a Report."""

from dataclasses import replace

from connectors.context import Context
from rca_agent.ranking.explanation.view import IncidentView
from rca_agent.ranking.parameters import DIGITS, EVEN_ODDS, SURE, Parameters
from rca_agent.ranking.rank import Ranking, loudest_span
from rca_agent.ranking.reporting.causes import causes_of
from rca_agent.ranking.reporting.evidence import EvidenceBuilder
from rca_agent.ranking.reporting.other_anomalies import most_unusual, other_anomalies
from rca_agent.report import words
from rca_agent.report.model import Report

_BESIDE = "the series asked about did not move with it"
_UNEXPLAINED = "Something is wrong that nothing measured explains."
_UNCHANGED = "The alert fired, but its series shows no sudden change that anything measured explains."
_DOUBTFUL = "Something may be wrong, but there is too little evidence to name a cause."


def build_report(blank: Report, ranking: Ranking, context: Context, p: Parameters) -> Report:
    report = replace(blank, verdict=ranking.posterior.verdict(ranking.observations.question, p))
    return (_with_cause if report.verdict == "cause_found" else _without_cause)(report, ranking, context, p)


def _with_cause(report: Report, ranking: Ranking, context: Context, p: Parameters) -> Report:
    suspect, target = ranking.posterior.suspects[0], ranking.observations.window.target
    incident = IncidentView(ranking, suspect.span, p)
    row = incident.rows_of(suspect)[0]
    builder = EvidenceBuilder(incident, context, incident.span_of(row).start)
    first = builder.first_cause(row)
    symptom = None if target is None else builder.if_moved(target) or builder.if_appeared_or_vanished(target)
    causes, steps = causes_of(incident, builder)
    affected, unrelated = other_anomalies(suspect, causes, incident, builder)
    aside = {other.evidence.entity for other in unrelated}
    ends = [one.ended for one in (first, symptom) if one]
    observed = [symptom, *(builder.if_moved(step) for step in steps)]
    report = replace(
        report,
        onset=first.onset,
        causes=[cause for cause in causes if cause.entity not in aside],
        affected=affected,
        unrelated=unrelated,
        observed=list({one.series: one for one in observed if one}.values()),
        target_change=None if target is None else "clear" if symptom else "faint",
        ended=max(filter(None, ends)) if all(ends) else None,
    )
    return _charted(report, builder)


def _without_cause(report: Report, ranking: Ranking, context: Context, p: Parameters) -> Report:
    """Report what the target did, also some time ago, and what is most unusual elsewhere."""
    deviations, target, reason = ranking.observations.deviations, ranking.observations.window.target, None
    score = (
        deviations.score.max(axis=1)
        if target is None
        else deviations.two_sided_score[:, deviations.position(target)]
    )
    span = int(score.round(DIGITS).argmax()) if score.max() > p.noise else loudest_span(deviations, p)
    incident = IncidentView(ranking, span, p)
    builder = EvidenceBuilder(incident, context, deviations.spans[span].start)
    if target is not None:
        # The best of many spans passes `noise` by chance, so a harmless deviation must be clearer.
        is_clear = ranking.posterior.trouble >= EVEN_ODDS or score.max() > 2 * p.noise
        symptom = builder.if_appeared_or_vanished(target) or (builder.if_moved(target) if is_clear else None)
        flat = not symptom and builder.is_flat(target)
        report = replace(
            report,
            observed=[symptom] if symptom else [],
            target_change="clear" if symptom else "none" if flat else "faint",
        )
        reason = _BESIDE if flat else None
    report = replace(report, unrelated=most_unusual(incident, builder, reason))
    if report.verdict == "cause_unknown":
        report = replace(report, notes=[_why_unknown(report, ranking), *report.notes])
    return _charted(report, builder)


def _why_unknown(report: Report, ranking: Ranking) -> str:
    question = ranking.observations.question
    if question.alerting and report.target and ranking.posterior.trouble < EVEN_ODDS:
        names = list(dict.fromkeys(words.name(one.evidence.entity) for one in report.unrelated))
        return _UNCHANGED + (f" Apart from it, series of {words.listing(names)} did change." if names else "")
    is_sure = question.alerting or (question.entities and ranking.posterior.trouble >= SURE)
    return _UNEXPLAINED if is_sure else _DOUBTFUL


def _charted(report: Report, builder: EvidenceBuilder) -> Report:
    """Add the charts. A target with replicas takes the name that its chart and its evidence have."""
    report, (times, charts) = replace(report, target=builder.target), builder.charts()
    shown = {report.target, *(one.series for one in report.evidence)}
    shown.update(series for cause in report.causes for series in cause.path)
    return replace(
        report, times=times, charts={name: chart for name, chart in charts.items() if name in shown}
    )
