"""Pay out the karma that is due (earnings, grants, escrowed gifts and wills), and tell the agents."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.runtimes.inheritance import karma_file
from coop_substrate.system.files import read_note, write_atomic
from quartermaster.journal.events import KarmaMoved, KarmaNoted, Move
from quartermaster.karma import shares
from quartermaster.karma.book import COMMONS, ESCROW, HEIR, MEMORY, Book, account, check
from quartermaster.karma.load import read_book
from quartermaster.ledger import deferred
from quartermaster.notify import notices
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult


def pay_due(overseer: Overseer, result: TickResult) -> None:
    """Record the payouts that are due, tell the owner of unpaid work, send receipts and write each agent's balance."""
    with overseer.ledger.reading():
        if not any(overseer.journal.latest(kind) for kind in (KarmaMoved, KarmaNoted)):
            return
    with overseer.ledger.writing():
        unpaid = record_due(overseer, book := read_book(overseer.journal))
        untold = {id: why for id, why in unpaid.items() if "unpaid" not in overseer.ledger.get(id).told}
    for id, why in untold.items():
        text = f"{id} is done, and its karma is not paid yet. {why} -> qm karma fund AMOUNT"
        result["told"].append(notices.tell_once(overseer, id, "unpaid", "unpaid", text))
    _send_receipts(overseer, book)
    _write_balances(overseer, book)


def record_due(overseer: Overseer, book: Book, *, income_only: bool = False) -> dict[str, str]:
    """Record the payouts that are due. Return, by assignment, why its pay has to wait. Call it inside a transaction."""
    unpaid = {}
    for moved in _due_payouts(overseer, book):
        if income_only and moved.why not in ("shipped", "grant", "gift_released"):
            continue
        try:
            book.apply(overseer.ledger.record(None, OVERSEER, check(book, moved)))
        except Refusal as refusal:
            if moved.about and moved.why == "shipped":
                unpaid[moved.about] = refusal.reason
    return unpaid


def _due_payouts(overseer: Overseer, book: Book) -> Iterator[KarmaMoved]:
    """Yield the payouts that are due. Each is worked out only once the one before it is in the book."""
    settings, agents = overseer.config.karma, overseer.roster.agents
    for assignment in overseer.ledger.unpaid().load():
        contributors = [assignment.agent, *assignment.worked_on_by]
        yield shares.shipping(book, assignment.id, assignment.terms.value or 0, settings.percent, contributors)
    for gift in [moved for _, moved in book.moved if book.balances[ESCROW + (moved.key or "")]]:
        yield from _resolve_escrow(overseer, book, gift)
    for elder in book.heirs:
        if book.balances[account(elder)]:
            yield shares.bequest(book, elder, agents)
    heirs = {*book.heirs.values(), *(member.heir.lower() for member in agents.values())}
    for nick, member in agents.items() if settings.joining_grant else ():
        if not (member.heir or nick in heirs or nick in book.retiring or f"grant {nick}" in book.keys):
            grant = Move(source=COMMONS, to=account(nick), amount=settings.joining_grant)
            yield KarmaMoved(why="grant", key=f"grant {nick}", moves=[grant])


def _resolve_escrow(overseer: Overseer, book: Book, gift: KarmaMoved) -> Iterator[KarmaMoved]:
    """Yield the move that releases or returns an escrowed gift, if its outcome is known."""
    (escrow,), until = gift.moves, datetime.fromisoformat(gift.until or "")
    assignment = overseer.ledger.find(gift.about or "")
    closed = assignment.closed if assignment else None
    if closed and closed.outcome == "done" and datetime.fromisoformat(closed.message.at) <= until:
        why, to = "gift_released", gift.agents[0]
    elif (
        assignment
        and assignment.state(overseer.now()) == "checking"
        and assignment.hold
        and assignment.hold.message.at <= (gift.until or "")
    ):
        return  # It said done in time, and only the check is outstanding.
    elif closed or overseer.now() > until or not (assignment or deferred.find(overseer.ledger, gift.about or "")):
        why, to = "gift_returned", escrow.source[1:]
    else:
        return
    yield KarmaMoved(
        why=why, about=gift.about, moves=[Move(source=escrow.to, to=account(book.current(to)), amount=escrow.amount)]
    )


def _send_receipts(overseer: Overseer, book: Book) -> None:
    """Post one reply to each `/karma` order. It is delivered with the agent's next turn, and starts none."""
    journal = overseer.journal
    with journal.reading():
        through = int(journal.mark("karma_told_through") or 0)
        news = sorted(event for kind in (KarmaMoved, KarmaNoted) for event in journal.home_events(kind, through))
    for event in news:
        if isinstance(data := event.data, KarmaMoved | KarmaNoted) and (order := data.message):
            reason = data.reason if isinstance(data, KarmaNoted) else None
            verdict = f"Refused {order.place}. {reason.rstrip('.')}." if reason else f"Accepted {order.place}."
            text = f"@{order.nick} [k-{event.seq}] {verdict} You hold {book.balances[account(order.nick)]:,}."
            with suppress(Refusal):  # The verdict is on record, whatever has become of the room.
                overseer.rooms.post(order.room, OVERSEER, text, new_nonce(f"karma {order.citation}"))
    if news:
        with journal.writing():
            journal.set_mark("karma_told_through", news[-1].seq)


def _write_balances(overseer: Overseer, book: Book) -> None:
    """Write each agent's balance to the file that its briefings read.

    Each unit that it spent on memory, or that its elder spent on its heir, adds one line to its memory index.
    """
    for nick in overseer.roster.agents if book.is_on else ():
        bought = book.total("spent", source=account(nick), to=MEMORY)
        bought += sum(
            book.total("spent", source=account(old), to=HEIR) for old, new in book.heirs.items() if new == nick
        )
        text = json.dumps({"balance": book.balances[account(nick)], "index_lines": bought})
        if read_note(path := karma_file(overseer.home.coop, nick)) != text:
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            write_atomic(path, text, durable=False)
