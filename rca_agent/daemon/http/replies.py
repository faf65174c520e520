"""JSON answers."""

from collections.abc import Mapping

import msgspec
from starlette.responses import Response

from connectors.errors import RcaError
from rca_agent.daemon.errors import status_code


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, media_type="application/json")


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply({"error": message}, status, headers)


def refusal_for(error: RcaError) -> Response:
    status = status_code(error)
    return refusal(status, str(error), {"Retry-After": "5"} if status == 503 else None)
