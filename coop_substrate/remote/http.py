"""The HTTP client for a chat service. Every failure becomes one of four refusals, and none contains the token."""

import json
import math
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import httpx2

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.services import SERVICES

TIMEOUT_SECONDS = 20.0
FIRST_BACKOFF_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 30.0
_MOST_ANSWER_BYTES = 200_000_000
_LONGEST_RETRY_AFTER_SECONDS = 86_400.0
# For one call. The first may bring a token that another process saved, and that has expired too.
_MOST_RENEWALS = 3

# Loading the certificates takes longer than a call does.
_ssl_context = cache(httpx2.create_ssl_context)


def backoff_seconds(failures: int, refusal: Refusal) -> float:
    """Return how long to wait before a retry: exponential backoff, on top of any delay the service asked for.

    The jitter keeps a fleet's hosts from all retrying at once.
    """
    asked = refusal.details.get("retry_after_seconds")
    backoff = min(LONGEST_BACKOFF_SECONDS, FIRST_BACKOFF_SECONDS * 2.0 ** min(failures - 1, 20))
    return (asked if isinstance(asked, float) else 0.0) + backoff * random.uniform(0.5, 1)


def _retry_after(header: str, body: Mapping[str, Any]) -> float | None:
    asked = []
    with suppress(ValueError):
        asked.append(float(header))
    with suppress(ValueError, TypeError, OverflowError):
        asked.append(parsedate_to_datetime(header).timestamp() - time.time())
    with suppress(KeyError, TypeError, OverflowError):
        asked.append(body["retry_after_ms"] / 1000)
    return (
        min(max(0.0, *asked), _LONGEST_RETRY_AFTER_SECONDS) if (asked := list(filter(math.isfinite, asked))) else None
    )


class HttpClient:
    """An HTTP client for one account. Safe to share between threads."""

    def __init__(self, account: Account, token: str, renew: Callable[[str], str] | None = None) -> None:
        """Make a client that sends `token`, unless that is empty.

        `renew` takes a token that the service has refused, and returns another or "".
        """
        self._account = account
        self._token = token
        self._renew = renew
        self._hidden: tuple[str, ...] = ()
        self._where = f"{account.title} at {account.url}"
        self.date = ""  # The service's own time, from its latest answer.
        try:
            self._client = httpx2.Client(verify=_ssl_context())
        except (ImportError, ValueError, OSError, httpx2.InvalidURL) as error:  # Its text may hold a proxy's password.
            what = "SSL_CERT_FILE or SSL_CERT_DIR" if isinstance(error, OSError) else "a *_PROXY variable"
            raise Refusal("remote_unreachable", f"{self._where} can't be reached: {what} can't be used.") from None

    def close(self) -> None:
        self._client.close()

    def hide(self, secret: str) -> None:
        """Keep one more secret out of every refusal, as the token is."""
        self._hidden += (secret,)

    def json(self, method: str, path: str, **request: Any) -> Any:
        try:
            return json.loads(self.fetch(method, path, **request))
        except (ValueError, RecursionError):
            raise self.garbled() from None

    def garbled(self) -> Refusal:
        """Build the refusal for a response that does not fit the service's API."""
        return Refusal("remote_unreachable", f"{self._where} gave an answer that its API does not have.")

    def fetch(self, method: str, path: str, **request: Any) -> bytes:
        """Make a request and return the response body. If the token is refused and can be renewed, ask again."""
        renewals = 0
        while True:
            token = self._token
            try:
                return self._fetch_with(token, method, path, **request)
            except Refusal as refusal:
                if refusal.code != "token_refused" or not self._renew or renewals == _MOST_RENEWALS:
                    raise
                if not (renewed := self._renew(token)):
                    raise
                self._token, renewals = renewed, renewals + 1

    def _fetch_with(
        self,
        token: str,
        method: str,
        path: str,
        *,
        wait_seconds: float = 0,
        most_bytes: int = _MOST_ANSWER_BYTES,
        **request: Any,
    ) -> bytes:
        """Make one request. `wait_seconds` is the length of a long poll, if it is one."""
        if token:
            request["headers"] = request.get("headers", {}) | {"Authorization": f"Bearer {token}"}
        timeout, body = httpx2.Timeout(TIMEOUT_SECONDS + wait_seconds, connect=10), bytearray()
        try:
            with self._client.stream(method, self._account.url + path, timeout=timeout, **request) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > most_bytes:
                        raise Refusal("remote_refused", f"{self._where} sent over {most_bytes:,} bytes.")
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            is_late = isinstance(error, httpx2.TimeoutException)
            why = "it did not answer in time" if is_late else self._redacted(error, token)
            hung = isinstance(error, httpx2.ReadTimeout)
            raise Refusal("remote_unreachable", f"{self._where} can't be reached: {why}.", hung=hung) from None
        self.date = response.headers.get("Date", "")
        if not response.is_success:
            raise self._refusal(response, bytes(body), token)
        return bytes(body)

    def _redacted(self, said: object, token: str) -> str:
        """Format an error as one line, without the token or any other secret."""
        text = str(said)
        for secret in filter(None, (token, *self._hidden)):
            text = text.replace(secret, "(the token)" if secret == token else "(a secret)")
        return one_line(text, 200).rstrip(".") or "the connection broke"

    def _refusal(self, response: httpx2.Response, content: bytes, token: str) -> Refusal:
        body: dict[str, Any] = {}
        with suppress(ValueError, TypeError, RecursionError):
            body = dict(json.loads(content))
        status = response.status_code
        said = f"{status} {self._redacted(body.get('error') or response.reason_phrase, token)}"
        retry_after = _retry_after(response.headers.get("Retry-After", ""), body)
        details: dict[str, Any] = {} if retry_after is None else {"retry_after_seconds": retry_after}
        if status == 429:
            return Refusal("rate_limited", f"{self._where} is limiting this account's rate.", **details)
        if status == 401 and token:
            fix = self._account.token_advice()
            return Refusal("token_refused", f"{self._where} refused the token ({said}).", command_hint=fix)
        # A proxy answers so while the homeserver behind it is down. Taking that for a refusal would drop a post.
        error_key = SERVICES[self._account.service].error_key
        is_from_proxy = error_key and error_key not in body and (status == 404 or status < 400)
        if status >= 500 or status == 408 or is_from_proxy:
            server_error = status >= 500 and retry_after is None  # A retry time applies to every room.
            reason = f"{self._where} is not working ({said})."
            return Refusal("remote_unreachable", reason, server_error=server_error, **details)
        return Refusal("remote_refused", f"{self._where} refused ({said}).", status=status)
