"""Logging for loops that try again: each trouble is told once, however often it is met."""

import logging

from coop_substrate.errors import Refusal, refusal_for

log = logging.getLogger("coop")


class Complaints:
    def __init__(self, prefix: str = "") -> None:
        """`prefix` begins each line of the log, and may name the `{subject}`."""
        self._prefix = prefix
        self._standing: dict[str, str] = {}

    def about(self, subject: str, trouble: str | Exception) -> None:
        """An empty `trouble` clears the subject. An error that is not a refusal or the system's gets a traceback."""
        text = str(refusal_for(trouble) if isinstance(trouble, OSError) else trouble)
        unexpected = None if isinstance(trouble, str | Refusal | OSError) else trouble
        if trouble == "":
            self.clear(subject)
        elif self._standing.get(subject) != text:
            self._standing[subject] = text
            log.warning("%s%s", self._prefix.format(subject=subject), text, exc_info=unexpected)

    def clear(self, subject: str) -> None:
        """It has passed, so it is news if it comes back."""
        self._standing.pop(subject, None)

    def stands(self, subject: str) -> bool:
        return subject in self._standing
