"""All that the rest of the product knows of karma. Most homes have none, so its modules are imported on first use."""

from typing import TYPE_CHECKING

from coop_substrate.formats.text import one_line
from quartermaster.journal.events import Event, KarmaMoved, KarmaNoted, StoredMessage
from quartermaster.journal.store import Journal

if TYPE_CHECKING:
    from quartermaster.ledger.snapshot import Snapshot
    from quartermaster.overseer import Overseer


def require_funded(journal: Journal) -> None:
    """Refuse unless karma is on."""
    from quartermaster.karma import book, load

    book.check_on(load.read_book(journal))


def interpret_order(
    snapshot: "Snapshot", message: StoredMessage, body: str
) -> tuple[list[KarmaMoved], KarmaMoved | KarmaNoted]:
    """Return the income that is due, and then the verdict on an agent's `/karma` line.

    Income comes first so that the agent can spend what it has earned without waiting for a tick.
    """
    from quartermaster.karma import load, orders, payouts

    book = load.read_book(snapshot.ledger.journal)
    income, _ = payouts.plan_payouts(snapshot, book, income_only=True)
    context = orders.OrderContext(snapshot.config, snapshot.roster, snapshot.ledger)
    return income, orders.interpret_order(book, context, message, body)


def pay_due(overseer: "Overseer") -> dict[str, str]:
    """Pay what is due. Return, by assignment, why its pay has to wait."""
    with overseer.ledger.reading():
        if not any(overseer.journal.latest(kind) for kind in (KarmaMoved, KarmaNoted)):
            return {}
    from quartermaster.karma import payouts

    return payouts.pay_due(overseer)


def news_for_owner(moved: KarmaMoved) -> str:
    """Describe a gift to charity, which the owner has to carry out. Empty for any other move."""
    from quartermaster.karma.book import CHARITY

    for gift in (move for move in moved.moves if move.to == CHARITY):
        purpose = f': "{one_line(moved.purpose, 300)}"' if moved.purpose else ""
        return f"{gift.source[1:]} gave {gift.amount} karma to charity, for you to carry out{purpose}"
    return ""


class KarmaChecker:
    """A replay of the journal that refuses a move which should never have been made."""

    def __init__(self) -> None:
        from quartermaster.karma import book

        self._book, self._check = book.Book(), book.check

    def take(self, event: Event) -> None:
        if isinstance(event.data, KarmaMoved):
            self._check(self._book, event.data)
        self._book.apply(event)
