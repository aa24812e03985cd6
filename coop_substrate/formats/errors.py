"""`Refusal`, the exception for every expected failure, and its conversion from OSError."""

import errno

# How the tokens of Synapse, Matrix Authentication Service and Agent Update start.
TOKEN_PREFIXES = ("syt_", "syr_", "syl_", "mat_", "mar_", "mct_", "mcr_", "mpt_", "au_live_")
# The codes of a post that has not failed for good: a later try finds out what came of it.
TRANSIENT_CODES = ("busy", "unknown_outcome")


def without_tokens(text: str) -> str:
    """Hide whatever looks like a chat service's token, such as one that was pasted where a name belongs."""
    if not any(prefix in text for prefix in TOKEN_PREFIXES):
        return text
    import re

    token = rf"(?<![^\W_])(?:{'|'.join(TOKEN_PREFIXES)})[\w+-]{{0,400}}?[^\W_]{{16}}[\w+-]*"
    return re.sub(token, "(a token)", text)


class Refusal(Exception):
    """An operation that was not carried out. `code` is stable; `reason` says what was found and what to do next.

    A sentence that names a command goes in `command_hint`. It ends `reason`, and `finding` is the rest, for a caller
    that has no command line.
    """

    def __init__(self, code: str, reason: str, *, command_hint: str = "", **details: object) -> None:
        self.code = code
        self.finding = without_tokens(reason)
        self.command_hint = without_tokens(command_hint)
        self.reason = f"{self.finding} {self.command_hint}" if command_hint else self.finding
        self.details = details
        super().__init__(self.reason)

    def adding(self, outcome: str) -> "Refusal":
        """Return this refusal with a sentence on its outcome, such as "Nothing was sent.", before any command."""
        return Refusal(self.code, f"{self.finding} {outcome}", command_hint=self.command_hint, **self.details)

    @property
    def is_environment_error(self) -> bool:
        """Whether the fault is with the disk, a lock or the journal, so the operation should be retried later."""
        return self.code in ("busy", "disk_full") or self.is_journal_error

    @property
    def is_journal_error(self) -> bool:
        """Whether the journal can't be used, so nothing more can be recorded."""
        return self.code.startswith("journal_")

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
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return Refusal("io_error", f"{tried}: too many files are open. Raise the limit (`ulimit -n`), and try again.")
    return Refusal("io_error", f"{tried}: {error.strerror or error}.")
