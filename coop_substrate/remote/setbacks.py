"""Leaving alone for a while a room that its service keeps failing in, so that the other rooms go on."""

import time
from collections.abc import Callable, Iterable

from coop_substrate.errors import Refusal
from coop_substrate.remote.calling import LONGEST_BACKOFF_SECONDS, rest_seconds
from coop_substrate.remote.standing import Setback, Status

# A call that hangs stops every room while it lasts, so it is made more rarely than one that fails at once.
_LONGEST_REST_SECONDS = 300.0


def setback_after(earlier: Setback | None, refusal: Refusal) -> Setback:
    failures = earlier["failures"] + 1 if earlier else 1
    rest = LONGEST_BACKOFF_SECONDS * failures if refusal.details.get("hung") else rest_seconds(failures, refusal)
    return Setback(failures=failures, retry_at=time.time() + min(rest, _LONGEST_REST_SECONDS), reason=refusal.reason)


def is_resting(setback: Setback) -> bool:
    return 0 < setback["retry_at"] - time.time() <= _LONGEST_REST_SECONDS


class Setbacks:
    """They are kept in the status, where posters and the next command find them. A room's key is its id."""

    def __init__(self, status: Status, note: Callable[..., None]) -> None:
        self._status = status
        self._note = note
        self._put_off: set[str] = set()

    def begin_round(self) -> None:
        self._put_off.clear()

    def attempt(self, key: str, call: Callable[[], object]) -> bool:
        """False if it failed or was put off, as is all else under that key in this round, which keeps the order.

        A refusal that may be the whole service's is raised. If a server error is, reading will show that.
        """
        earlier = self._status.setbacks.get(key)
        if key in self._put_off or (earlier and is_resting(earlier)):
            self._put_off.add(key)
            return False
        try:
            call()
        except Refusal as refusal:
            if refusal.details.get("hung") or refusal.details.get("server_error"):
                self._note(setbacks=self._status.setbacks | {key: setback_after(earlier, refusal)})
            if not refusal.details.get("server_error"):
                raise
            self._put_off.add(key)
            return False
        if earlier:
            self._keep(self._status.setbacks.keys() - {key})
        return True

    def end_round(self, untried: Iterable[str]) -> None:
        """Forget those that nothing waits behind: a post may have been stored though its call failed."""
        self._keep({*self._put_off, *untried})

    def _keep(self, keys: set[str]) -> None:
        if self._status.setbacks.keys() - keys:
            self._note(setbacks={key: one for key, one in self._status.setbacks.items() if key in keys})
