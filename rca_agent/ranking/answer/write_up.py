"""Write a ranking up as a Report."""

from dataclasses import replace

from connectors.context import Context
from rca_agent.ranking.answer.bystanders import TOO_LITTLE, bystanders, most_unusual
from rca_agent.ranking.answer.causes import causes_of
from rca_agent.ranking.answer.episodes import departure_of, earlier_episodes
from rca_agent.ranking.answer.exhibits import Exhibits
from rca_agent.ranking.answer.incident import Incident
from rca_agent.ranking.parameters import Parameters
from rca_agent.ranking.rank import Ranking, loudest_onset
from rca_agent.report.model import Evidence, Report, Unrelated, Verdict

_BESIDE = "the series asked about did not move with it"
_UNEXPLAINED = "Something is wrong that nothing measured explains."
_DOUBTFUL = "Something may be wrong, but there is too little evidence to name a cause."
_FELT, _PLAIN_SIGMAS = ("latency", "errors", "success", "alive"), 20
_PLAIN_FACTOR = 4  # by which traffic falls or memory grows


def write_up(blank: Report, ranking: Ranking, context: Context, p: Parameters) -> Report:
    if (verdict := ranking.posterior.verdict(p)) != "cause_found":
        incident = Incident(ranking, loudest_onset(ranking.observed.moves, p), p)
        return _without_cause(blank, verdict, incident, context, None)

    suspect, target = ranking.posterior.suspects[0], ranking.observed.window.target
    incident = Incident(ranking, suspect.onset, p)
    row = incident.row_of(incident.signals_of(suspect)[0])
    exhibits = Exhibits(incident, context, incident.began(row))
    first = exhibits.first_cause(row)
    symptom = None
    if target is not None:
        symptom = exhibits.if_moved(target) or exhibits.if_came_or_went(target)
        flat = exhibits.is_flat(target) and not incident.is_surprising(target)
        if flat or (symptom is None and exhibits.is_steady(target)):
            return _without_cause(blank, "no_anomaly", incident, context, _BESIDE)

    causes, steps = causes_of(incident, exhibits)
    affected, unrelated = bystanders(suspect, causes, incident, exhibits)
    aside = {other.evidence.entity for other in unrelated}
    ends = [one.ended for one in (first, symptom) if one]
    observed = [symptom, *(exhibits.if_moved(step) for step in steps)]
    report = replace(
        blank,
        verdict="cause_found",
        onset=first.onset,
        causes=[cause for cause in causes if cause.entity not in aside],
        affected=affected,
        unrelated=unrelated,
        observed=list({one.series: one for one in observed if one}.values()),
        target_change=None if target is None else "clear" if symptom else "faint",
        ended=max(filter(None, ends)) if all(ends) else None,
    )
    return _charted(report, exhibits)


def _without_cause(
    blank: Report, verdict: Verdict, incident: Incident, context: Context, reason: str | None
) -> Report:
    """It still says what the target did, also some time ago, and what is most unusual elsewhere."""
    observed, suspects = incident.ranking.observed, incident.ranking.posterior.suspects
    report, target = replace(blank, verdict=verdict), observed.window.target
    past = None if target is None else departure_of(target, incident)
    episodes = earlier_episodes(incident) if target is None else []
    began = min((start for _, start, _ in episodes), default=past[0] if past else incident.split)
    exhibits = Exhibits(incident, context, began)
    if target is not None:
        departure = exhibits.if_came_or_went(target) or (exhibits.departure(target, *past) if past else None)
        if flat := not departure and exhibits.is_flat(target):
            verdict, reason = "no_anomaly", _BESIDE
        elif departure and not departure.ended and departure.movement not in _harmless(incident, target):
            verdict = "cause_unknown"
        report = replace(
            report,
            verdict=verdict,
            observed=[departure] if departure else [],
            target_change="clear" if departure else "none" if flat else "faint",
        )
    unusual = most_unusual(incident, exhibits, reason, suspects[0].entity if suspects else None)
    listed = {one.evidence.entity: one for one in unusual}
    for evidence in (exhibits.departure(*episode) for episode in episodes):
        if evidence:
            why = "it was over by the time asked about" if evidence.ended else TOO_LITTLE
            listed.setdefault(evidence.entity, Unrelated(evidence, why))
    if target is None and any(_is_plain_trouble(one.evidence) for one in listed.values()):
        report = replace(report, verdict="cause_unknown")
    if report.verdict == "cause_unknown":
        report = replace(
            report, notes=[_UNEXPLAINED if observed.question.entities else _DOUBTFUL, *report.notes]
        )
    return _charted(replace(report, unrelated=list(listed.values())), exhibits)


def _is_plain_trouble(evidence: Evidence) -> bool:
    """The longer a fault lasts, the less history speaks against it. That must not end in an all-clear."""
    if evidence.ended or evidence.measure == "peak":
        return False
    if evidence.kind in _FELT:
        return evidence.sigmas >= _PLAIN_SIGMAS
    factor = (evidence.current or 0) / evidence.usual if evidence.usual else 1
    return (evidence.kind == "traffic" and factor < 1 / _PLAIN_FACTOR) or (
        evidence.kind == "memory" and factor > _PLAIN_FACTOR
    )


def _harmless(incident: Incident, row: int) -> set[str]:
    harmful = incident.ranking.observed.window.series[row].harmful
    return {"appeared", {1: "fell", -1: "rose", 0: ""}[harmful]}


def _charted(report: Report, exhibits: Exhibits) -> Report:
    """A target with replicas takes the name of the one that its chart and its evidence have."""
    report, (times, charts) = replace(report, target=exhibits.target), exhibits.charts()
    shown = {report.target, *(one.series for one in report.evidence)}
    shown.update(series for cause in report.causes for series in cause.path)
    return replace(
        report, times=times, charts={name: chart for name, chart in charts.items() if name in shown}
    )
