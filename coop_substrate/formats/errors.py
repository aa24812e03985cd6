"""`Refusal`, the exception for every expected failure, and its conversion from OSError."""

import errno


class Refusal(Exception):
    """An operation that was not carried out. `code` is stable; `reason` says what was found and what to do next."""

    def __init__(self, code: str, reason: str, **details: object) -> None:
        super().__init__(reason)
        self.code = code
        self.reason = reason
        self.details = details

    @property
    def is_environment_error(self) -> bool:
        """Whether the fault is with the disk, a lock or the journal, so the operation should be retried later."""
        return self.code in ("busy", "disk_full") or self.code.startswith("journal_")

    def as_result(self) -> dict[str, object]:
        return {"ok": False, "code": self.code, "reason": self.reason, **self.details}


def refusal_for(error: OSError | Refusal, trying_to: str = "") -> Refusal:
    """Convert an OSError to a Refusal. A Refusal is returned unchanged.

    `trying_to` completes the sentence "Could not ...".
    """
    if isinstance(error, Refusal):
        return error
    tried = f"Could not {trying_to or 'use ' + str(error.filename or 'a file')}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return Refusal("disk_full", f"{tried}: the disk is full. Free some space and try again.")
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return Refusal("not_permitted", f"{tried}: it is read-only or not yours. Check its permissions.")
    return Refusal("io_error", f"{tried}: {error.strerror or error}.")
