"""The events that move karma, or refuse to."""

from quartermaster.journal.events.base import Payload, Record, StoredMessage, WithMessage


class Move(Record):
    source: str
    to: str
    amount: int


class KarmaMoved(Payload, kind="karma_moved"):
    """Karma moved between accounts. `karma/book.py` has the accounts, and which of them each `why` may use."""

    why: str
    moves: list[Move] = []
    key: str | None = None
    purpose: str | None = None
    about: str | None = None  # A unit that shipped, or the assignment that a gift waits for.
    agents: list[str] = []  # A unit's contributors, the recipient of a gift in escrow, or whose will this is.
    value: int | None = None
    until: str | None = None
    message: StoredMessage | None = None


class KarmaNoted(WithMessage, kind="karma_noted"):
    """A karma order that moved nothing: a `will`, `split`, `page` or `balance` query, or one that was `refused`."""

    what: str
    shares: dict[str, int] = {}
    unit: str | None = None
    shown: bool = False
    reason: str | None = None
