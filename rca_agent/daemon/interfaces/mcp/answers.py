"""Turns reports and incidents into results for an LLM agent."""

from functools import partial

from connectors.names import format_series
from rca_agent.daemon.incident import Alert, Incident
from rca_agent.daemon.interfaces.mcp.details import of_details
from rca_agent.daemon.interfaces.mcp.results import Fields, Result, Verbatim, ranked
from rca_agent.report import record, sentences, words
from rca_agent.report.model import Cause, Diagnosis, Evidence, Link, Report, Unrelated
from rca_agent.report.series_rows import evidence_on, suspect

_MEANINGS = {
    "likely": "The first cause is likely, but not certain. Check it with its PromQL before you act.",
    "possible": "The first cause is only possible. Check it, and the other suspects, before you act.",
    "guess": "The first cause is only a guess. Do not report it as the cause.",
    "cause_unknown": "Something is wrong, and nothing measured explains it. Do not report a cause.",
    "no_anomaly": "No ongoing fault was found in what was asked about. What is not measured may be wrong.",
    "insufficient_data": "There is too little data to tell. This does not mean that all is well.",
}
_NOT_ANALYSED = "There is no analysis yet. This does not mean that all is well. Ask again shortly."
_CONFIRMED = "A person has named the cause in data.confirmed_cause, which outranks the analysis."
_FIGURES = {
    "all": "The figures are of all replicas together.",
    "worst": "The figures are of the worst replica at each time.",
}


def probability(value: float | None) -> float | None:
    """Rounds to two digits, but never up to 1."""
    return None if value is None else min(round(value, 2), 0.99)


def of_report(report: Report, overruled: bool = False) -> Result:
    cause, times = report.top_cause, report.times
    facts = {
        **_verdict(report),
        "meaning": _MEANINGS[sentences.certainty(cause.confidence) if cause else report.verdict],
        "as_of": report.at,
        "onset": report.onset,
        "ended": report.ended,
        "promql_range": {"start": words.utc(times[0]), "end": words.utc(times[-1])} if times else None,
    }
    data = {
        "summary": sentences.headline(report),
        "advice": sentences.advice(report),
        "limits": ranked(sentences.limits(report), str, most=6, least=2),
        "target": _series(report, report.target) if report.target else None,
        "causes" if cause else "unproven_suspects": ranked(
            report.causes, partial(_cause, report, overruled), most=4, least=2
        ),
        **of_details(report),
        "affected": ranked(report.affected, _movement, most=5, least=0),
        "set_aside": ranked(report.unrelated, _set_aside, most=3, least=0),
    }
    return Result(facts, data)


def of_incident(incident: Incident) -> Result:
    answer = Result({"meaning": _NOT_ANALYSED}, {})
    if report := incident.report:
        answer = of_report(
            report, sentences.overruled(report, incident.confirmed_cause, incident.confirmed_kind)
        )
    facts = {**_state(incident), **answer.facts}
    data = {
        **_remarks(incident),
        **answer.data,
        "runbook": Verbatim(address) if (address := record.runbook(incident.alerts)) else None,
        "alerts": ranked(incident.alerts, _alert, most=5, total=incident.alert_count),
    }
    if incident.confirmed_cause:
        facts["meaning"] = _CONFIRMED
        if incident.report:
            data |= {"summary": _summary(incident), "advice": None}
    return Result(facts, data)


def list_entry(incident: Incident) -> Fields:
    report = incident.report
    return {
        **_state(incident),
        "alert": incident.alerts[0].labels.get("alertname") if incident.alerts else None,
        "alert_count": incident.alert_count,
        **(_verdict(report) if report else {}),
        "cause": report.top_cause.entity if report and report.top_cause else None,
        **_remarks(incident),
        "summary": _summary(incident),
    }


def _summary(incident: Incident) -> str | None:
    report = incident.report
    return sentences.headline(report, incident.confirmed_cause, incident.confirmed_kind) if report else None


def _state(incident: Incident) -> Fields:
    return {
        "id": incident.id,
        "status": incident.status,
        "opened_at": incident.opened_at,
        "resolved_at": incident.ended_at,
        **({} if incident.report else {"verdict": "not_analysed"}),
    }


def _remarks(incident: Incident) -> Fields:
    return {
        "confirmed_cause": incident.confirmed_cause,
        "confirmed_kind": incident.confirmed_kind,
        "last_analysis_error": incident.error,
    }


def _verdict(report: Report) -> Fields:
    cause = report.top_cause
    return {"verdict": report.verdict, "confidence": probability(cause.confidence if cause else None)}


def _alert(alert: Alert) -> Fields:
    return {
        "alert": format_series(alert.labels.get("alertname", ""), alert.labels | {"alertname": ""}),
        "fingerprint": alert.fingerprint,
        "status": alert.status,
        "starts_at": alert.starts_at,
        "summary": alert.annotations.get("summary"),
        "verdict": alert.verdict,
        "cause": alert.cause,
        "confidence": probability(alert.confidence),
    }


def _cause(report: Report, overruled: bool, cause: Cause) -> Fields:
    first = cause is report.causes[0]
    series = list(
        dict.fromkeys([suspect(report, cause).series, cause.series, *(one.series for one in cause.evidence)])
    )
    steps = [link for link in cause.links if link.basis != "same_entity"]
    with_checks = cause is report.top_cause and not overruled
    return {
        "entity": cause.entity,
        "confidence": probability(cause.confidence),
        "diagnosis": _diagnosis(cause.diagnosis, with_checks) if cause.diagnosis else None,
        "independent_fault": cause.independent or None,
        "evidence": ranked(series, partial(_series, report), most=4 if first else 1),
        "path": ranked(steps, partial(_step, report), most=8, least=4 if first else 0),
        "changes": ranked(sorted(cause.changes, reverse=True), sentences.change_words, most=3),
    }


def _diagnosis(diagnosis: Diagnosis, with_checks: bool) -> Fields:
    return {
        "kind": diagnosis.kind,
        "confidence": probability(diagnosis.confidence),
        "summary": diagnosis.summary,
        "series": diagnosis.series,
        "checks": ranked(diagnosis.checks, Verbatim, most=3, least=3) if with_checks else None,
    }


def _step(report: Report, link: Link) -> Fields:
    return {"from": _entity(report, link.cause), "to": _entity(report, link.effect), "basis": link.basis}


def _entity(report: Report, series: str) -> str:
    known = evidence_on(report, series) or report.charts.get(series)
    return known.entity if known else series


def _series(report: Report, name: str) -> Fields:
    evidence, chart = evidence_on(report, name), report.charts.get(name)
    return {
        "series": name,
        "entity": evidence.entity if evidence else None,
        **(_figures(evidence) if evidence else {}),
        "promql": Verbatim(chart.query) if chart and chart.query else None,
        "note": _FIGURES[chart.joined] if chart and chart.joined else None,
    }


def _figures(evidence: Evidence) -> Fields:
    return {
        "movement": evidence.movement,
        "usual": evidence.usual,
        evidence.measure or "current": evidence.current,
        **({} if evidence.latest is None else {"latest": evidence.latest}),
        "unit": evidence.unit,
        "onset": evidence.onset,
        "ended": evidence.ended,
        "instance": evidence.instance,
    }


def _movement(evidence: Evidence) -> Fields:
    return {"entity": evidence.entity, "series": evidence.series, "movement": evidence.movement}


def _set_aside(other: Unrelated) -> Fields:
    return {**_movement(other.evidence), "reason": other.reason}
