"""The "Ask why" page: an analysis without an alert. Every outcome has an address that can be shared."""

import secrets
from zlib import crc32

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from connectors.errors import InputError, RcaError
from rca_agent.daemon.errors import status_code
from rca_agent.daemon.interfaces.ui.pages import Form, Pages, details_version, download, link
from rca_agent.daemon.interfaces.ui.recent import Recent
from rca_agent.daemon.interfaces.ui.times import read_time
from rca_agent.daemon.service import Service
from rca_agent.report import sentences
from rca_agent.report.model import Report
from rca_agent.report.render import render
from rca_agent.targets import AmbiguousTarget, search

_MAX_SUGGESTED = 2000  # series; a browser is slow to offer more
_MAX_ADDRESS_LENGTH = 3000  # nginx has 4 KiB for the headers of an answer


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    refusals = Recent[str, tuple[int, dict[str, object]]]()  # a status, and what the page says

    def page(series: str, at: str, code: int = 200, **shown: object) -> Response:
        batch = service.window.batch
        suggested = search("", batch) if len(batch.frame.columns) <= _MAX_SUGGESTED else []
        try:  # a browser empties the field unless the time has this form
            at = f"{moment:%Y-%m-%dT%H:%M:%S}" if (moment := read_time(at)) else ""
        except InputError as error:
            at, code, shown = "", 400, {"error": str(error)} | shown
        return pages.render("why.html", code, series=series, at=at, suggested=suggested, **shown)

    @routes.get("/why")
    def question(series: str = "", at: str = "", refusal: str = "") -> Response:
        code, shown = refusals.get(refusal) or (200, {})
        return page(series, at, code, **shown)

    # A POST, so that a link on another site cannot start an analysis.
    @routes.post("/why")
    def ask(form: Form) -> Response:
        series, at, key = form.get("series", ""), form.get("at", ""), secrets.token_hex(4)
        try:
            id = service.ask(series or None, read_time(at))
            return _redirect(f"/why/{id}", series, at)
        except AmbiguousTarget as several:
            refusals[key] = 200, {"choices": several.choices, "total": several.total}
        except RcaError as error:
            refusals[key] = status_code(error), {"error": str(error)}
        return _redirect("/why", series, at, refusal=key)

    @routes.get("/why/{id}")
    def answer(id: str, series: str = "", at: str = "", format: str = "") -> Response:
        report = service.store.analyses.get(id)
        if format:
            return download(render(report, format), "analysis", format)
        here = f"/why/{id}"
        following = {"follow": f"{here}/banner", "version": _version(report)}
        return page(series or sentences.target_name(report), at, 200, report=report, here=here, **following)

    @routes.get("/why/{id}/banner")
    def banner(id: str) -> Response:
        return pages.banner(_version(service.store.analyses.get(id)))


def _version(report: Report) -> str:
    """Includes the headline, since the look-back may change the answer itself."""
    return str(crc32(ascii((sentences.headline(report), details_version(report))).encode()))


def _redirect(path: str, series: str, at: str, **query: str) -> Response:
    """Redirects with the question in the address, to refill the form, unless that would be too long."""
    address = link(path, series=series, at=at, **query)
    return RedirectResponse(address if len(address) <= _MAX_ADDRESS_LENGTH else link(path, **query), 303)
