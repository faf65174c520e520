"""What all pages share: rendering, the daemon's health, addresses, forms and files to save."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from rca_agent.daemon.interfaces.visitor import VISITOR
from rca_agent.daemon.service import Service
from rca_agent.report.html.environment import POLICY, environment
from rca_agent.report.model import Report

# Only a header can forbid framing; the rest of the policy is also in each page.
_HEADERS = {"Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'", "Cache-Control": "no-store"}
_PACKAGE = "rca_agent.daemon.interfaces.ui"
_EXTENSIONS = {"html": "html", "markdown": "md", "json": "json", "text": "txt"}


@cache
def compile_templates() -> None:
    jinja = environment(_PACKAGE)
    for name in jinja.list_templates():
        jinja.get_template(name)


def render(
    template: str, code: int = 200, headers: Mapping[str, str] | None = None, /, **values: object
) -> HTMLResponse:
    page = environment(_PACKAGE).get_template(template)
    return HTMLResponse(page.render(values, link=link), code, {**_HEADERS, **(headers or {})})


@dataclass(frozen=True)
class Pages:
    """Renders pages for authorised users. Each page has a banner with the daemon's problems."""

    service: Service

    def render(
        self, template: str, code: int = 200, headers: Mapping[str, str] | None = None, /, **values: object
    ) -> HTMLResponse:
        visitor = VISITOR.get()
        shared = {
            "problems": self.service.problems(),
            "visitor": visitor,
            "may_change": visitor.role == "full",
        }
        return render(template, code, headers, **shared | values)

    def banner(self, version: str | None = None) -> HTMLResponse:
        """The fragment that an open page polls, to update its banner and learn if it is out of date."""
        return self.render("banner.html", version=version)

    def error(self, error: HTTPException, again: bool) -> HTMLResponse:
        """With `again`, a page that failed with 503 reloads itself when the daemon's problem ends."""
        again = again and error.status_code == 503
        return self.render("error.html", error.status_code, error.headers, message=error.detail, again=again)


def link(path: str, **query: object) -> str:
    given = urlencode({key: value for key, value in query.items() if value}, errors="replace")
    return f"{path}?{given}" if given else path


def details_version(report: Report | None) -> str:
    """A text that changes when details are added, so that an open page reloads to show them."""
    details = report.details if report else None
    return f"{details.at} {len(details.pending)} {len(details.missing)}" if details else ""


def download(text: str, name: str, format: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{_EXTENSIONS[format]}"'}
    return Response(text, media_type="application/octet-stream", headers=headers)


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True))


Form = Annotated[dict[str, str], Depends(_form)]
