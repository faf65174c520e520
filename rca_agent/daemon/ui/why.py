"""Why did this change? An analysis without an alert."""

import re
from datetime import UTC, datetime

from fastapi import APIRouter, Response

from connectors.errors import InputError, RcaError
from rca_agent.daemon.errors import status_code
from rca_agent.daemon.service import Service
from rca_agent.daemon.ui.pages import Form, Pages, download
from rca_agent.report.render import render
from rca_agent.window.series import describe

_CHOICES = 50
_SUGGESTED = 2000  # a browser is slow to offer more; beyond this, words are matched here


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    def page(series: str, at: str, code: int = 200, **answer: object) -> Response:
        names = service.series()
        suggested = names if len(names) <= _SUGGESTED else []
        return pages.render("why.html", code, series=series, at=at, suggested=suggested, **answer)

    @routes.get("/why")
    def question(series: str = "", at: str = "") -> Response:
        return page(series, at)

    # A POST, so that a link on another site cannot set the daemon to work.
    @routes.post("/why")
    def answer(form: Form) -> Response:
        series, at = form.get("series", ""), form.get("at", "")
        matches = _matching(series, service.series())
        if len(matches) > 1:
            return page(series, at, matches=len(matches), choices=describe(matches[:_CHOICES]))
        # A name that the window lacks may have existed at an earlier time.
        target = matches[0] if matches else series.strip()
        try:
            report = service.analyze(target or None, _moment(at))
        except RcaError as error:
            return page(series, at, status_code(error), error=str(error))
        if "format" in form:
            return download(render(report, form["format"]), "analysis", form["format"])
        return page(target, at, report=report)


def _matching(text: str, names: list[str]) -> list[str]:
    if text in names:
        return [text]
    # Split at labels too: the graph names a workload's series without the pod that the window's have.
    words = re.findall(r"[^\s{},]+", text.casefold())
    return [name for name in names if all(word in name.casefold() for word in words)] if words else []


def _moment(text: str) -> datetime | None:
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.year < 1970:
        raise InputError(f"{text[:40]!r} is not a time. Write it as 2026-01-31T03:15, in UTC.")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
