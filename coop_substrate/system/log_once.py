"""Logging for retry loops: each problem is logged once, however often it recurs."""

import logging

from coop_substrate.formats.errors import Refusal, refusal_for

log = logging.getLogger("coop")


class LogOnce:
    """A log that remembers the current problem of each subject, and writes only when it changes."""

    def __init__(self, prefix: str = "") -> None:
        """Start each log line with `prefix`, which may contain `{subject}`."""
        self._prefix = prefix
        self._current: dict[str, str] = {}

    def about(self, subject: str, problem: str | Exception) -> None:
        """Log a problem with `subject`, unless it is the one already logged.

        An empty `problem` clears the subject. An exception other than Refusal or OSError is logged with its traceback.
        """
        text = str(refusal_for(problem) if isinstance(problem, OSError) else problem)
        unexpected = None if isinstance(problem, str | Refusal | OSError) else problem
        if problem == "":
            self.clear(subject)
        elif self._current.get(subject) != text:
            self._current[subject] = text
            log.warning("%s%s", self._prefix.format(subject=subject), text, exc_info=unexpected)

    def clear(self, subject: str) -> None:
        """Forget the subject's problem, so that it is logged again if it comes back."""
        self._current.pop(subject, None)

    def has_problem(self, subject: str) -> bool:
        """Return whether the subject has a problem that has not been cleared."""
        return subject in self._current
