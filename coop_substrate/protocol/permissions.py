"""The lines by which a runner asks the owner's permission for a tool call, and is answered. Pure.

    /permission {"tool": "Bash", "detail": "make deploy", ...}    the runner asks, and holds the call
    /permit {"request": DIGEST, "allow": true, ...}               the overseer passes on the owner's word
    /permission-ended {"request": DIGEST, "outcome": "allowed"}   the runner says what became of the call

An agent can post under its runner's name, so an answer names its request by a digest of all that the request says. An
answer to a forged request then fits no call that the runner holds. `/permit` is one of the overseer's record lines.
"""

import hashlib
import json
from enum import StrEnum
from typing import NamedTuple

SHELL = "Bash"  # Every CLI's shell tool goes by this name here, so that one rule fits them all.
MOST_DETAIL_CHARACTERS = 200_000


class Outcome(StrEnum):
    """What became of a held tool call. Only `allowed` means that it was let run."""

    ALLOWED = "allowed"
    DENIED = "denied"
    EXPIRED = "expired"  # Nobody answered in time.
    WITHDRAWN = "withdrawn"  # Its turn ended first, by a cancel, a pause, a restart or a crash.


class PermissionRequest(NamedTuple):
    """A tool call that waits for the owner. Known secrets are masked in it."""

    turn: str = ""
    number: int = 0  # Within the turn, from 1.
    tool: str = ""
    detail: str = ""  # The exact command or edit.
    note: str = ""  # What else the CLI says of it, such as the folder or the model's reason.
    rules: tuple[str, ...] = ()  # What "always" would add to the agent's `allowed_tools`. With none, it is not offered.
    about: tuple[str, ...] = ()  # The assignments that the turn serves.
    until: str = ""  # When it expires.

    def line(self) -> str:
        return f"/permission {json.dumps(self._asdict())}"

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.line().encode()).hexdigest()[:32]


class PermissionEnd(NamedTuple):
    """The runner's word on what became of the request with this digest."""

    request: str = ""
    outcome: str = ""

    def line(self) -> str:
        return f"/permission-ended {json.dumps(self._asdict())}"
