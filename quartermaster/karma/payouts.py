"""Pay out the karma that is due (earnings, grants, escrowed gifts and wills), and tell the agents."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.times import iso
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.runtimes.briefing.inheritance import write_karma
from quartermaster.journal.events import Event, KarmaMoved, KarmaNoted, Move
from quartermaster.karma import shares
from quartermaster.karma.book import COMMONS, ESCROW, HEIR, MEMORY, Book, account, check
from quartermaster.karma.load import read_book
from quartermaster.ledger import authorship, deferred
from quartermaster.ledger.acceptance import Stage, acceptance_of
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.overseer import Overseer


def pay_due(overseer: Overseer) -> dict[str, str]:
    """Record the payouts that are due, send receipts and write each agent's balance.

    Return, by assignment, why its pay has to wait.
    """
    with overseer.ledger.writing():
        payouts, unpaid = plan_payouts(overseer, book := read_book(overseer.journal))
        for moved in payouts:
            overseer.ledger.record(None, OVERSEER, moved)
    _send_receipts(overseer, book)
    _write_balances(overseer, book)
    return unpaid


def plan_payouts(
    snapshot: Snapshot, book: Book, *, income_only: bool = False
) -> tuple[list[KarmaMoved], dict[str, str]]:
    """Return the payouts that are due and, by assignment, why its pay has to wait. They are applied only to `book`."""
    payouts: list[KarmaMoved] = []
    unpaid, head_seq = {}, snapshot.ledger.journal.head().seq
    for moved in _due_payouts(snapshot, book):
        if income_only and moved.why not in ("shipped", "grant", "gift_released"):
            continue
        try:
            payouts.append(check(book, moved))
            book.apply(Event(head_seq + len(payouts), iso(snapshot.now()), moved.kind, None, OVERSEER, moved))
        except Refusal as refusal:
            if moved.about and moved.why == "shipped":
                unpaid[moved.about] = refusal.reason
    return payouts, unpaid


def _due_payouts(snapshot: Snapshot, book: Book) -> Iterator[KarmaMoved]:
    """Yield the payouts that are due. Each is worked out only once the one before it is in the book."""
    settings, agents = snapshot.config.karma, snapshot.roster.agents
    for assignment in snapshot.ledger.unpaid().load():
        contributors = [assignment.agent, *assignment.worked_on_by]
        if assignment.needs_acceptance or (assignment.closed and assignment.closed.verdict):
            stage, id, _, _ = acceptance_of(snapshot.ledger, assignment.id)
            if stage is not Stage.ACCEPTED:
                continue
            attempts = authorship.attempts(snapshot.ledger, id)
            reworks = attempts[[attempt.id for attempt in attempts].index(assignment.id) + 1 :]
            contributors = list(dict.fromkeys([*(rework.agent for rework in reworks), *contributors]))
        yield shares.shipping(book, assignment.id, assignment.terms.value or 0, settings.percent, contributors)
    for gift in [moved for _, moved in book.moved if book.balances[ESCROW + (moved.key or "")]]:
        yield from _resolve_escrow(snapshot, book, gift)
    for elder in book.heirs:
        if book.balances[account(elder)]:
            yield shares.bequest(book, elder, agents)
    heirs = {*book.heirs.values(), *(member.heir.lower() for member in agents.values())}
    for nick, member in agents.items() if settings.joining_grant else ():
        if not (member.heir or nick in heirs or nick in book.retiring or f"grant {nick}" in book.keys):
            grant = Move(source=COMMONS, to=account(nick), amount=settings.joining_grant)
            yield KarmaMoved(why="grant", key=f"grant {nick}", moves=[grant])


def _resolve_escrow(snapshot: Snapshot, book: Book, gift: KarmaMoved) -> Iterator[KarmaMoved]:
    """Yield the move that releases or returns an escrowed gift, if its outcome is known."""
    (escrow,), until = gift.moves, datetime.fromisoformat(gift.until or "")
    assignment = snapshot.ledger.find(gift.about or "")
    closed = assignment.closed if assignment else None
    if closed and closed.outcome == "done" and datetime.fromisoformat(closed.message.at) <= until:
        why, to = "gift_released", gift.agents[0]
    elif (
        assignment
        and assignment.state(snapshot.now()) == "checking"
        and assignment.hold
        and assignment.hold.message.at <= (gift.until or "")
    ):
        return  # It said done in time, and only the check is outstanding.
    elif closed or snapshot.now() > until or not (assignment or deferred.find(snapshot.ledger, gift.about or "")):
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
            if isinstance(data, KarmaMoved) and data.until:
                verdict += f" It comes back unless {data.about} is done by {data.until}."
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
        write_karma(overseer.home.coop, nick, balance=book.balances[account(nick)], index_lines=bought)
