"""HTTP conversions: from a request to arguments, and from a result or a Refusal to a response."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import well_formed

MAX_BODY_BYTES = 1_000_000

_STATUSES = {
    401: ("bad_token",),
    403: ("bad_host", "bad_origin", "read_only", "host_only", "typing_off"),
    404: ("no_route", "unknown_tool"),
    405: ("bad_method",),
    413: ("too_long",),
    429: ("too_many_tries",),
    503: ("busy", "disk_full", "io_error", "not_permitted", "journal_damaged", "journal_replaced", "unknown_outcome"),
}


def json_response(result: Mapping[str, object], status: int = 200) -> Response:
    return Response(json.dumps(result), status, media_type="application/json")


def refusal_response(refusal: Refusal) -> Response:
    """Convert a Refusal to a JSON response with the matching HTTP status."""
    status = next((status for status, codes in _STATUSES.items() if refusal.code in codes), 400)
    response = json_response(refusal.as_result(), status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if status == 429:
        response.headers["Retry-After"] = str(refusal.details["retry_after_seconds"])
    return response


async def arguments(request: Request, max_bytes: int = MAX_BODY_BYTES) -> dict[str, Any]:
    """Read a request's arguments: a POST's JSON object or else the query, plus the path parameters.

    A body is refused as soon as it exceeds `max_bytes`, so no more is buffered.
    """
    if request.method != "POST":
        return {**request.query_params, **request.path_params}
    if request.query_params:
        raise Refusal("bad_argument", "A POST takes its arguments as a JSON object in its body, not in the query.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise Refusal("too_long", f"The request is over {max_bytes:,} bytes. Nothing was done.")
    try:
        given = json.loads(body or b"{}")
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise Refusal("bad_argument", 'The body should be a JSON object, such as {"id": "a-7"}. Nothing was done.')
    return {well_formed(name): value for name, value in given.items()} | request.path_params
