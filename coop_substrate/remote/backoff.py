"""Per-room backoff: pause calls for a room in which the service keeps failing, so that the other rooms go on."""

import time
from collections.abc import Callable, Iterable

from coop_substrate.formats.errors import Refusal
from coop_substrate.remote.http import LONGEST_BACKOFF_SECONDS, backoff_seconds
from coop_substrate.remote.status import LinkStatus, RoomBackoff

# A call that hangs stops every room while it lasts, so it is made more rarely than one that fails at once.
_LONGEST_DELAY_SECONDS = 300.0


def backoff_after(earlier: RoomBackoff | None, refusal: Refusal) -> RoomBackoff:
    """Return a room's backoff state after one more failure."""
    failures = earlier["failures"] + 1 if earlier else 1
    delay = LONGEST_BACKOFF_SECONDS * failures if refusal.details.get("hung") else backoff_seconds(failures, refusal)
    return RoomBackoff(
        failures=failures, retry_at=time.time() + min(delay, _LONGEST_DELAY_SECONDS), reason=refusal.reason
    )


def is_backing_off(backoff: RoomBackoff) -> bool:
    """Return whether it is still too early to retry."""
    return 0 < backoff["retry_at"] - time.time() <= _LONGEST_DELAY_SECONDS


class RoomBackoffs:
    """The backoff of every room, by room id. It is stored in the status, for posters and the next command."""

    def __init__(self, status: LinkStatus, update_status: Callable[..., None]) -> None:
        self._status = status
        self._update_status = update_status
        self._skipped: set[str] = set()

    def begin_round(self) -> None:
        self._skipped.clear()

    def attempt(self, key: str, call: Callable[[], object]) -> bool:
        """Make a call unless its key is backing off. Return False if it failed or was skipped.

        All later calls under that key in this round are then skipped too, which keeps posts in order. A refusal that
        may apply to the whole service is raised. If a server error applies to it, the next read will show that.
        """
        earlier = self._status.setbacks.get(key)
        if key in self._skipped or (earlier and is_backing_off(earlier)):
            self._skipped.add(key)
            return False
        try:
            call()
        except Refusal as refusal:
            if refusal.details.get("hung") or refusal.details.get("server_error"):
                self._update_status(setbacks=self._status.setbacks | {key: backoff_after(earlier, refusal)})
            if not refusal.details.get("server_error"):
                raise
            self._skipped.add(key)
            return False
        if earlier:
            self._keep(self._status.setbacks.keys() - {key})
        return True

    def end_round(self, untried: Iterable[str]) -> None:
        """Drop the backoff of keys with nothing waiting: a post may have been stored though its call failed."""
        self._keep({*self._skipped, *untried})

    def _keep(self, keys: set[str]) -> None:
        if self._status.setbacks.keys() - keys:
            self._update_status(
                setbacks={key: backoff for key, backoff in self._status.setbacks.items() if key in keys}
            )
