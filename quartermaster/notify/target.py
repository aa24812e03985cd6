"""One notification target, through Apprise: how much it takes, and why a send to it failed.

Nothing that Apprise or the service says is passed on, since it may quote the URL, which is usually a secret.
"""

import logging
import re
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from coop_substrate.formats.errors import Refusal
from quartermaster.home import secret_refs
from quartermaster.home.paths import Home

if TYPE_CHECKING:
    from apprise import Apprise

TIMEOUT_SECONDS = 20
# Room for the markup that Apprise puts around a title when it moves it into the body.
_TITLE_MARKUP = 16
_TRY_LATER = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)


class SendFailed(Refusal):
    """A target did not take a message. `status` is the HTTP status that it answered with, if any."""

    def __init__(self, label: str, status: int | None) -> None:
        self.status = status
        if self.is_permanent:
            why = f"it refused with HTTP {status}. Check its URL under [notify]."
        elif status:
            why = f"it answered HTTP {status}, so it may be down or busy."
        else:
            why = "it could not be reached, or gave no reason."
        super().__init__("notify_failed", f"{label} did not take the notice: {why}")

    @property
    def is_permanent(self) -> bool:
        """Whether the same message would be refused again. The fault may be the message's or the URL's."""
        return self.status is not None and 400 <= self.status < 500 and self.status not in _TRY_LATER


class Target:
    """The target that an entry of `urls` under [notify] names. Raises Refusal if it is not a usable URL."""

    def __init__(self, home: Home, reference: str) -> None:
        self.label = secret_refs.label(reference)
        self._url = secret_refs.reveal(home, reference)
        self._services = list(self._load())

    def _load(self) -> "Apprise":
        import apprise

        its_log = logging.getLogger("apprise")
        its_log.propagate = False
        its_log.setLevel(logging.INFO)  # `send` reads it.
        loaded = apprise.Apprise()
        if not loaded.add(self._url):
            raise Refusal("bad_config", f"{self.label} under [notify] is not a URL that Apprise knows.")
        for service in loaded:
            if service.overflow_mode == apprise.OverflowMode.TRUNCATE:  # It would cut off the link and how to answer.
                service.overflow_mode = apprise.OverflowMode.UPSTREAM
        return loaded

    def fits(self, title: str, body: str) -> bool:
        """Return whether a message is within the limit that Apprise states. With `overflow=split`, any is."""
        return all(
            service.overflow_mode == "split" or _length_as_sent(service, title, body) <= service.body_maxlen
            for service in self._services
        )

    def send(self, title: str, body: str) -> bool:
        """Send a message, and return whether all of the URL's recipients took it. Raises SendFailed if none did."""
        import apprise

        for service in self._services:
            body = _within_line_limit(service, body)
        # Loaded afresh, since a service that is used twice sleeps for seconds between messages.
        with self._load().notify(
            body, title, body_format=apprise.NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS, log_level=logging.INFO
        ) as result:
            if result:
                return True
            # A plugin returns only True or False. The status, and which recipients were reached, are in its log.
            logged = [(entry.level, entry.message) for entry in result.logs()]
            has_many = any(len(service) > 1 + service.retry for service in self._services)
            if result.success_count or (has_many and any(message.startswith("Sent ") for _, message in logged)):
                return False
        warnings = "\n".join(message for level, message in logged if level != "INFO")
        statuses = re.findall(r"\b(?:error|code|status)[=:] ?([45][0-9]{2})\b", warnings)
        raise SendFailed(self.label, int(statuses[-1]) if statuses else None)


def _within_line_limit(service: Any, body: str) -> str:
    """Join the lines of a body that has more of them than the service shows."""
    lines = body.splitlines()
    return " ".join(lines) if 0 < service.body_max_line_count < len(lines) else body


def _length_as_sent(service: Any, title: str, body: str) -> int:
    """Measure a message after Apprise has escaped it for the service. An emoji counts as two, as in UTF-16."""
    from apprise import NotifyFormat
    from apprise.conversion import convert_between

    style = service.resolve_format(NotifyFormat.TEXT)
    shares_limit = title and (service.title_maxlen <= 0 or service.overflow_amalgamate_title)
    text = f"{title}\n{body}" if shares_limit else body
    converted = convert_between(NotifyFormat.TEXT, style, text)  # type: ignore[no-untyped-call]
    sent = service.dialect_convert(converted, style)
    return len(sent.encode("utf-16-le", "replace")) // 2 + (_TITLE_MARKUP if shares_limit else 0)
