"""The host, origin and token checks that run before every route. Any path not listed as open needs a token."""

import ipaddress
import math
import re
import time
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coop_substrate.formats.errors import Refusal, refusal_for
from quartermaster.home.web_config import WebSettings
from quartermaster.home.web_tokens import TokenRole, Tokens
from quartermaster.tools import registry
from quartermaster.tools.principal import Principal, Role, Via
from quartermaster.web.http import refusal_response

OPEN_TO_ALL = ("/healthz", "/signin", "/static/signin.js", "/static/base.css", "/static/icon.svg")

WRONG_TOKENS_A_MINUTE = 5
_MAX_CLIENTS_REMEMBERED = 1_000

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


class Authenticator:
    """The authenticator of requests. It rate-limits a client that has tried several wrong tokens."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        # When each wrong token was first tried. A script that repeats an outdated one is not guessing.
        self._wrong: dict[str, dict[int, float]] = {}

    def admit(self, request: Request, token: str) -> TokenRole:
        """Return the token's role. Raise Refusal if the token is wrong or the client is rate-limited."""
        client, now = request.state.client, time.monotonic()
        wrong = {tried: at for tried, at in self._wrong.get(client, {}).items() if now - at < 60}
        if len(wrong) >= WRONG_TOKENS_A_MINUTE:  # The right token is refused too, or guessing could simply go on.
            seconds = math.ceil(min(wrong.values()) + 60 - now)
            raise Refusal(
                "too_many_tries", f"Too many wrong tokens. Try again in {seconds} s.", retry_after_seconds=seconds
            )
        if role := self.tokens.role_of_token(token):
            return role
        self._wrong[client] = {hash(token): now} | wrong
        if len(self._wrong) > _MAX_CLIENTS_REMEMBERED:
            del self._wrong[next(iter(self._wrong))]
        raise Refusal("bad_token", "That is not a token of this desk. `qm web token` prints yours.")

    def role_now(self, request: Request) -> TokenRole | None:
        """Return the request's current role, or None, without counting an attempt.

        It rechecks a request that was admitted earlier, whose token may have been rotated since.
        """
        if token := _bearer(request):
            return self.tokens.role_of_token(token)
        return self.tokens.role_of_session(request.cookies.get(self.tokens.cookie, ""))

    def identify(self, request: Request) -> TokenRole:
        """Authenticate a request by its bearer token or session cookie, and return its role.

        A cookie needs the CSRF proof too for any request that changes something.
        """
        if token := _bearer(request):
            return self.admit(request, token)
        role, session = self.role_now(request), request.cookies.get(self.tokens.cookie, "")
        # The page asks for its session first, so one that has lost its proof signs in before anything is typed.
        cookie_will_do = _only_reads(request) and request.scope["path"] != "/page/session"
        if role and (cookie_will_do or self.tokens.proves(role, session, request.headers.get("x-qm-proof", ""))):
            return role
        raise Refusal("bad_token", "Sign in, or send `Authorization: Bearer TOKEN`. `qm web token` prints the token.")


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _only_reads(request: Request) -> bool:
    """Return whether the request changes nothing. A POST is taken to, unless its action says otherwise."""
    path = request.scope["path"]
    if request.method in ("GET", "HEAD") or path == "/signout":
        return True
    action = registry.find(path.removeprefix("/api/"))
    return bool(action and action.reads_only)


def _host_name(authority: str) -> str:
    """Return the host name in a `host:port` string, or "" if it is malformed."""
    match = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9.-]+))(?::[0-9]{1,5})?", authority)
    return (match[1] or match[2]) if match else ""


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _check_host_and_origin(request: Request, settings: WebSettings) -> None:
    """Refuse a request with an unknown Host or a foreign Origin.

    Any IP address is allowed as the host: another site can point a name of its own at this machine, but not a bare
    address. Any port is allowed, since it may be a tunnel's.
    """
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    name = _host_name(host)
    ours = ("localhost", settings.host, _host_name(settings.url.partition("://")[2]))
    if not name or not (name in ours or _is_ip_address(name)):
        raise Refusal("bad_host", "This desk does not answer to that name. If it should, set url under [web].")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", settings.url or None):
        raise Refusal("bad_origin", "This request came from another site's page. Nothing was done.")


def _client_address(request: Request, settings: WebSettings) -> str:
    """Return the client address to rate-limit by.

    Behind the owner's proxy on this machine, use the address that it forwards, so that one client guessing tokens
    does not lock everybody out.
    """
    peer = request.client.host if request.client else ""
    named = request.headers.get("x-forwarded-for", "").rpartition(",")[2].strip()
    return named if settings.url and peer in ("127.0.0.1", "::1") and _is_ip_address(named) else peer


class Guard:
    """Middleware that checks each request, turns any Refusal into a response, and adds the security headers."""

    def __init__(self, app: ASGIApp, authenticator: Authenticator, settings: Callable[[], WebSettings]) -> None:
        self._app, self._authenticator, self._settings = app, authenticator, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                cache_control = "private, no-cache" if scope["path"].startswith("/static/") else "no-store"
                MutableHeaders(scope=message).update({**_HEADERS, "Cache-Control": cache_control})
            await send(message)

        try:
            self._check(Request(scope))
            await self._app(scope, receive, send_safely)
        except (Refusal, OSError) as error:
            refusal = refusal_for(error)
            needs_sign_in = refusal.code == "bad_token" and scope["path"] == "/"
            await (RedirectResponse("/signin", 303) if needs_sign_in else refusal_response(refusal))(
                scope, receive, send_safely
            )
        except ClientDisconnect:
            return  # It hung up before its request was whole, so nothing was done.

    def _check(self, request: Request) -> None:
        settings = self._settings()
        _check_host_and_origin(request, settings)
        request.state.client = _client_address(request, settings)
        if request.scope["path"] not in OPEN_TO_ALL:
            principal = request.state.principal = Principal(Role(self._authenticator.identify(request)), Via.HTTP)
            if principal.role is not Role.OWNER and not _only_reads(request):
                raise registry.read_only()
