"""JSON answers, and the status that each error has."""

from collections.abc import Mapping

import msgspec
from starlette.responses import Response

from connectors.errors import InputError, RcaError
from rca_agent.daemon.errors import NotFound


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, media_type="application/json")


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply({"error": message}, status, headers)


def refusal_for(error: RcaError) -> Response:
    """Alertmanager retries a 5xx at once, and nothing else."""
    if isinstance(error, InputError):
        return refusal(404 if isinstance(error, NotFound) else 400, str(error))
    return refusal(503, str(error), {"Retry-After": "5"})
