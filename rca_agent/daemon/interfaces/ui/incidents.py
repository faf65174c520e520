"""The list of incidents."""

from fastapi import APIRouter, Response

from connectors.errors import InputError
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.interfaces.ui.pages import Pages
from rca_agent.daemon.service import Service

PAGE_SIZE = 50


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    store = service.store

    @routes.get("/")
    def incidents(
        q: str = "", status: str = "", cause: str = "", before: str = "", after: str = ""
    ) -> Response:
        error = None
        try:
            found = store.incidents(status, q, cause, before, PAGE_SIZE, after)
        except NotFound:
            raise
        except InputError as wrong:  # shown beside the search field, where it can be corrected
            found, error, before, after = [], str(wrong), "", ""
        newer = store.count(status, q, cause, after=found[0].id) if found and (before or after) else 0
        is_all = len(found) < PAGE_SIZE and not (before or after)
        return pages.render(
            "incidents.html",
            400 if error else 200,
            error=error,
            incidents=found,
            newer=newer,
            total=len(found) if is_all else store.count(status, q, cause),
            filters={"q": q, "status": status, "cause": cause},
            page_size=PAGE_SIZE,
            paged=before or after,
        )
