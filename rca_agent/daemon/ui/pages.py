"""What all pages share: rendering, addresses, forms, and errors as pages."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from connectors.errors import RcaError
from rca_agent.daemon.errors import status_code
from rca_agent.report.html.environment import POLICY, environment

# Only a header can forbid framing; the rest of the policy is also in each page.
_HEADERS = {"Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'", "Cache-Control": "no-store"}


@dataclass(frozen=True)
class Pages:
    sign_out: bool = False

    def render(self, template: str, code: int = 200, **values: object) -> HTMLResponse:
        page = environment("rca_agent.daemon.ui").get_template(template)
        return HTMLResponse(page.render(values, link=link, sign_out=self.sign_out), code, _HEADERS)

    def sign_in(self, next: str = "/", failed: str = "") -> HTMLResponse:
        return self.render("login.html", next=next, failed=failed)


class PageRoute(APIRoute):
    """Answers an error with a page, where the API would with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_with_error_page(request: Request) -> Response:
            try:
                return await handle(request)
            except RcaError as error:
                return Pages().render("error.html", status_code(error), message=str(error))

        return handle_with_error_page


def link(path: str, **query: object) -> str:
    given = urlencode({key: value for key, value in query.items() if value}, errors="replace")
    return f"{path}?{given}" if given else path


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


Form = Annotated[dict[str, str], Depends(_form)]
