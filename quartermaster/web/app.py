"""The web desk's routes. Those under /page and /static serve the page only, and may change in any release."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from coop_substrate.formats.errors import Refusal
from quartermaster.desk import conversation
from quartermaster.home.web_tokens import SESSION_SECONDS, Tokens
from quartermaster.overseer import Overseer
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.arguments import validated
from quartermaster.tools.principal import Role
from quartermaster.web import (
    assignment,
    audit,
    changes,
    downloads,
    find,
    goals,
    mesh,
    metrics,
    morning,
    panes,
    proofs,
    rooms,
    routine,
    team,
    today,
    watch,
)
from quartermaster.web.guard import Authenticator, Guard
from quartermaster.web.http import arguments, json_response
from quartermaster.web.pool import OverseerPool
from quartermaster.web.sse import ChangeFeed

STATIC = Path(__file__).parent / "static"
_MAX_SIGN_IN_BYTES = 1_000

# Each takes an overseer and, if it has a second parameter, arguments of that parameter's type.
View = Callable[..., Mapping[str, object]]
VIEWS: dict[str, View] = {
    "/page/today": today.today,
    "/page/morning": morning.morning,
    "/page/goals/{id}": goals.goal,
    "/page/schedules": routine.schedules,
    "/page/reports": routine.reports,
    "/page/doctor/{agent}": team.doctor,
    "/page/addressees": team.addressees,
    "/page/work/{id}": assignment.assignment,
    "/page/work/{id}/text/{part}": assignment.whole_text,
    "/page/work/{id}/file": downloads.check_file,
    "/page/work/{id}/turn": watch.turn,
    "/page/changes": changes.listing,
    "/page/changes/{id}": changes.change,
    "/page/changes/{id}/files": changes.files,
    "/page/changes/{id}/so-far": changes.work_so_far,
    "/page/changes/{id}/file": changes.file,
    "/page/rooms/{room}": rooms.lines,
    "/page/rooms/{room}/{line}": rooms.whole_line,
    "/page/journal": audit.events,
    "/page/journal/{seq}": audit.whole_event,
    "/page/find": find.find,
    "/page/verify": audit.verification,
    "/page/signing": proofs.how_far_signed,
    "/page/proofs/{id}": proofs.proof,
    "/page/as-of": audit.ledger_as_of,
    "/page/team/agents": team.agents,
    "/page/team/queues": team.queues,
    "/page/team/lineage": team.lineage,
    "/page/team/mesh": mesh.graphs,
    "/page/mesh": mesh.conversation,
    "/page/team/patrons": team.patron_pages,
    "/page/panes/{agent}": panes.output,
}
# A terminal may show anything, secrets too, and none of it is in the journal.
OWNER_ONLY = {"/page/panes/{agent}", "/page/work/{id}/turn"}
OWNER_ONLY |= {"/page/doctor/{agent}"}  # It may start an agent's program, to ask for its version.
_DOWNLOADS: dict[str, Callable[..., Response]] = {
    "/page/changes/{id}/patch": downloads.patch,
    "/page/download/{id}/{part}": downloads.text,
    "/page/download/{id}": downloads.file,
}


class _Endpoints:
    """The request handlers, with the state that they share."""

    def __init__(self, pool: OverseerPool, changes: ChangeFeed, authenticator: Authenticator) -> None:
        self._pool, self._changes, self._authenticator = pool, changes, authenticator

    async def _with_overseer(self, action: Callable[[Overseer], Any]) -> Any:
        """Run `action` on a worker thread, with an overseer from the pool."""

        def act() -> Any:
            with self._pool.borrowed() as overseer:
                return action(overseer)

        return await run_in_threadpool(act)

    def for_view(
        self, view: View | Callable[..., Response], *, owner_only: bool = False
    ) -> Callable[[Request], Awaitable[Response]]:
        """Wrap a view as an endpoint that validates its arguments and returns its result: JSON, or a download."""
        models = [parameter.annotation for parameter in inspect.signature(view).parameters.values()][1:]

        async def endpoint(request: Request) -> Response:
            if owner_only and request.state.principal.role is not Role.OWNER:
                raise Refusal("read_only", "Only the owner sees an agent's pane, its turns and its checkup.")
            given = await arguments(request)
            taken = [validated(model, given) for model in models]
            result = await self._with_overseer(lambda overseer: view(overseer, *taken))
            return result if isinstance(result, Response) else json_response({"ok": True, **result})

        return endpoint

    async def action(self, request: Request) -> Response:
        """Call the action that the path names, as whoever holds the token."""
        name, principal = request.path_params.pop("action"), request.state.principal
        if request.method != "POST" and (action := registry.find(name)) and not action.reads_only:
            raise Refusal("bad_method", f"{name} changes things, so it takes a POST. Nothing was done.")
        registry.permitted(principal, name)
        given = await arguments(request)

        def call(overseer: Overseer) -> Any:
            return registry.call(Context(overseer, principal, conversation), name, given)

        return json_response(await self._with_overseer(call))

    async def metrics(self, request: Request) -> Response:
        return PlainTextResponse(await self._with_overseer(metrics.exposition), media_type=metrics.MEDIA_TYPE)

    async def export(self, request: Request) -> Response:
        style = validated(audit.Export, await arguments(request)).format
        return StreamingResponse(
            await self._with_overseer(lambda overseer: audit.exported(overseer, style)),
            media_type="text/csv" if style == "csv" else "application/x-ndjson",
            headers={"Content-Disposition": f'attachment; filename="journal.{style}"'},
        )

    async def events(self, request: Request) -> Response:
        """Stream change notifications to the page as server-sent events."""

        def state() -> object:
            overseer = self._pool.shared_reader()
            try:
                with overseer.journal.reading():
                    return overseer.journal.head(), overseer.config, overseer.roster
            except Refusal as refusal:  # The page then reads again, and shows why it can't.
                return refusal.code

        events = self._changes.events(state, lambda: self._authenticator.role_now(request) is not None)
        return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    async def session(self, request: Request) -> Response:
        return json_response(
            {"ok": True, "role": request.state.principal.role.value, **await self._with_overseer(today.page_header)}
        )

    async def sign_in(self, request: Request) -> Response:
        """Serve the sign-in page or, on a POST, exchange a token for a session cookie and its CSRF proof."""
        if request.method != "POST":
            return FileResponse(STATIC / "signin.html")
        tokens, given = self._authenticator.tokens, await arguments(request, _MAX_SIGN_IN_BYTES)
        role = self._authenticator.admit(request, str(given.get("token", "")).strip())
        session = tokens.new_session(role)
        response = json_response({"ok": True, "role": role, "proof": tokens.proof(role, session)})
        secure = request.headers.get("origin", "").startswith("https:")
        # Lax, since a notice's link is opened from another app. No GET changes anything.
        response.set_cookie(tokens.cookie, session, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")
        return response

    async def sign_out(self, request: Request) -> Response:
        response = json_response({"ok": True})
        response.delete_cookie(self._authenticator.tokens.cookie, httponly=True)
        return response


async def _health(request: Request) -> Response:
    return json_response({"ok": True})


async def _page(request: Request) -> Response:
    return FileResponse(STATIC / "index.html")


async def _no_route(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405:
        raise Refusal("bad_method", f"That address does not take a {request.method[:10]}.")
    raise Refusal("no_route", "There is nothing at that address. The desk is at /, and the tools at /api/TOOL.")


def build(pool: OverseerPool, changes: ChangeFeed) -> ASGIApp:
    """Create the ASGI application, with every route behind the guard."""
    authenticator = Authenticator(Tokens(pool.home))
    endpoints = _Endpoints(pool, changes, authenticator)
    routes = [
        Route("/", _page),
        Route("/healthz", _health),
        Route("/metrics", endpoints.metrics),
        Route("/api/{action}", endpoints.action, methods=["GET", "POST"]),
        Route("/signin", endpoints.sign_in, methods=["GET", "POST"]),
        Route("/signout", endpoints.sign_out, methods=["POST"]),
        Route("/page/session", endpoints.session),
        Route("/page/events", endpoints.events),
        Route("/page/export", endpoints.export),
        *(Route(path, endpoints.for_view(view, owner_only=path in OWNER_ONLY)) for path, view in VIEWS.items()),
        *(Route(path, endpoints.for_view(download)) for path, download in _DOWNLOADS.items()),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    guard = Middleware(Guard, authenticator, lambda: pool.shared_reader().config.web)
    return Starlette(routes=routes, middleware=[guard], exception_handlers={HTTPException: _no_route})
