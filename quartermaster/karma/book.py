"""Fold karma events into balances, and check which moves are allowed. Pure.

Every change is a list of moves from one account to another, so nothing is made or lost except by the owner's funding.
`_ROUTES` is the whole of what may move where: no route leads from a personal account to a cost.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from coop_substrate.formats.errors import Refusal
from quartermaster.journal.events import Event, KarmaMoved, KarmaNoted, Retired, RetirementAsked, StoredMessage

OWNER, OPERATIONAL, COMMONS = "owner", "operational", "commons"
# Accounts for karma that has been spent: nothing moves out of them.
COSTS, PROJECTS, MEMORY, CHARITY, HEIR = "costs", "projects", "memory", "charity", "heir"
# An agent's account is "@" and its nick in lower case. An escrowed gift's is "#" and the gift's key.
PERSONAL, ESCROW = "@", "#"
MAX_AMOUNT = 10**12

# why: (the kind of account that it takes from, the kinds that it may pay)
_ROUTES: dict[str, tuple[str, tuple[str, ...]]] = {
    "funded": (OWNER, (OPERATIONAL, COMMONS)),
    "cost": (OPERATIONAL, (COSTS,)),
    "shipped": (OPERATIONAL, (PERSONAL,)),
    "grant": (COMMONS, (PERSONAL,)),
    "spent": (PERSONAL, (PROJECTS, MEMORY, CHARITY, HEIR)),
    "gift": (PERSONAL, (PERSONAL, ESCROW)),
    "gift_released": (ESCROW, (PERSONAL,)),
    "gift_returned": (ESCROW, (PERSONAL,)),
    "bequest": (PERSONAL, (PERSONAL, COMMONS, CHARITY)),
}


def account(nick: str) -> str:
    return PERSONAL + nick.lower()


def _kind(name: str) -> str:
    return name[0] if name[:1] in (PERSONAL, ESCROW) else name


@dataclass
class Book:
    """The state of karma: balances, wills, splits and heirs. Nicks are in lower case."""

    balances: Counter[str] = field(default_factory=Counter)  # The owner's is minus all that has been funded.
    moved: list[tuple[Event, KarmaMoved]] = field(default_factory=list)
    keys: dict[str, KarmaMoved] = field(default_factory=dict)
    wills: dict[str, dict[str, int]] = field(default_factory=dict)
    retiring: dict[str, StoredMessage] = field(default_factory=dict)  # With the line that began it.
    heirs: dict[str, str] = field(default_factory=dict)
    splits: dict[tuple[str, str], dict[str, int]] = field(default_factory=dict)  # By unit and who declared it.
    pages: set[str] = field(default_factory=set)
    _totals: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    @property
    def is_on(self) -> bool:
        return self.balances[OWNER] < 0

    def current(self, nick: str) -> str:
        """Return the latest heir of `nick`, or `nick` itself if it has not retired."""
        nick = nick.lower()
        for _ in self.heirs:
            nick = self.heirs.get(nick, nick)
        return nick

    def total(self, why: str, *, source: str, to: str) -> int:
        return self._totals[why, source, to]

    def apply(self, event: Event) -> None:
        match event.data:
            case KarmaMoved() as moved:
                self.moved.append((event, moved))
                self.keys |= {moved.key: moved} if moved.key else {}
                for move in moved.moves:
                    self.balances[move.source] -= move.amount
                    self.balances[move.to] += move.amount
                    self._totals[moved.why, move.source, move.to] += move.amount
            case KarmaNoted(what="will") as noted:
                self.wills[noted.message.nick.lower()] = noted.shares
            case KarmaNoted(what="split") as noted:
                self.splits[noted.unit or "", noted.message.nick.lower()] = noted.shares
            case KarmaNoted(what="page") as noted:
                (self.pages.add if noted.shown else self.pages.discard)(noted.message.nick.lower())
            case RetirementAsked(agent=agent, message=message):
                self.retiring[agent.lower()] = message
            case Retired(agent=agent, heir=heir, message=message):
                self.retiring.setdefault(agent.lower(), message)
                self.heirs[agent.lower()] = heir.lower()


def fold_book(events: Iterable[Event]) -> Book:
    book = Book()
    for event in events:
        book.apply(event)
    return book


def check_on(book: Book) -> None:
    if not book.is_on:
        raise Refusal("karma_off", "Karma is off until the owner funds it: qm karma fund AMOUNT")


def check(book: Book, moved: KarmaMoved) -> KarmaMoved:
    """Return the event, or refuse if it may not be written now.

    `qm journal verify` checks each event in the same way.
    """
    if moved.key in book.keys:
        raise Refusal("key_conflict", f'"{moved.key}" has been done already.')
    takes_from, pays = _ROUTES.get(moved.why, ("", ()))
    taken: Counter[str] = Counter()
    for move in moved.moves:
        if not 0 < move.amount <= MAX_AMOUNT:
            raise Refusal("bad_argument", f"An amount is a whole number from 1 to {MAX_AMOUNT:,}.")
        if _kind(move.source) != takes_from or _kind(move.to) not in pays or move.source == move.to:
            raise Refusal("karma_refused", f'Karma can\'t go from {move.source} to {move.to} as "{moved.why}".')
        taken[move.source] += move.amount
    for source, amount in taken.items():
        if source != OWNER and amount > book.balances[source]:
            holder = source[1:] if _kind(source) == PERSONAL else f"The {source} pool"
            raise Refusal("not_enough_karma", f"{holder} holds {book.balances[source]:,}, and this takes {amount:,}.")
        if _kind(source) == PERSONAL and not _is_authorised_by(book, moved, source[1:]):
            raise Refusal("karma_refused", f"Only {source[1:]}'s own verified word spends its karma.")
    return moved


def _is_authorised_by(book: Book, moved: KarmaMoved, nick: str) -> bool:
    if moved.why == "bequest":
        return nick in book.heirs
    said = moved.message
    return bool(said and said.nick.lower() == nick and said.trust == "verified" and (moved.purpose or "").strip())
