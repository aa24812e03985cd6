"""The owner's views of karma. Agents are ordered by name and events by date, never by balance."""

from typing import Any

from coop_substrate.formats.errors import Refusal
from quartermaster.karma.book import CHARITY, COMMONS, ESCROW, OPERATIONAL, OWNER, PERSONAL, Book, account
from quartermaster.karma.load import read_book
from quartermaster.karma.shares import DEFAULT_WILL
from quartermaster.overseer import Overseer
from quartermaster.views.lineage import lineage_of

_OFF = "Karma is off. `qm karma fund AMOUNT` turns it on."


def _holder_name(overseer: Overseer, holder: str) -> str:
    """Return the display name of a karma account: the agent's nick, for a personal one."""
    member = overseer.roster.find(holder[1:]) if holder.startswith(PERSONAL) else None
    return member.nick if member else holder.removeprefix(PERSONAL)


def pools(overseer: Overseer) -> dict[str, Any]:
    """Return the balances of the pools and agents, with pay that is owed, gifts in escrow and charity."""
    book = read_book(overseer.journal)
    holders = {name for name, amount in book.balances.items() if name.startswith(PERSONAL) and amount}
    holders |= {account(nick) for nick, member in overseer.roster.agents.items() if not member.heir}
    in_escrow = [
        {
            "from": _holder_name(overseer, gift.moves[0].source),
            "to": gift.agents[0],
            "amount": amount,
            "when": gift.about,
            "by": gift.until,
        }
        for _, gift in book.moved
        if (amount := book.balances[ESCROW + (gift.key or "")])
    ]
    charity = [
        {
            "at": event.at,
            "from": _holder_name(overseer, move.source),
            "amount": move.amount,
            "purpose": moved.purpose or "its will",
        }
        for event, moved in book.moved
        for move in moved.moves
        if move.to == CHARITY
    ]
    with overseer.ledger.reading():
        owed = [{"id": work.id, "value": work.terms.value} for work in overseer.ledger.unpaid().load()]
    return {
        "ok": True,
        "on": book.is_on,
        "owed": owed,
        "funded": -book.balances[OWNER],
        "operational": book.balances[OPERATIONAL],
        "commons": book.balances[COMMONS],
        "agents": [
            {"nick": _holder_name(overseer, holder), "balance": book.balances[holder]} for holder in sorted(holders)
        ],
        "held": in_escrow,
        "charity": charity,
        **({} if book.is_on else {"note": _OFF}),
    }


def _page(overseer: Overseer, book: Book, nick: str) -> dict[str, Any]:
    """Build one agent's patron page."""
    member, own = overseer.roster.find(nick), account(nick)
    contributions = [
        {"at": event.at, "unit": moved.about, "earned": sum(move.amount for move in moved.moves if move.to == own)}
        for event, moved in book.moved
        if moved.why == "shipped" and (nick in moved.agents or any(move.to == own for move in moved.moves))
    ]
    return {
        "nick": _holder_name(overseer, own),
        "model": (member.model or member.runtime) if member else None,
        "lineage": lineage_of(overseer, nick),
        "balance": book.balances[own],
        "lifetime_earnings": book.total("shipped", source=OPERATIONAL, to=own),
        "contributions": contributions,
        "will": {_holder_name(overseer, name): percent for name, percent in book.wills.get(nick, DEFAULT_WILL).items()},
        "will_locked": nick in book.retiring,
    }


def patrons(overseer: Overseer, nick: str | None = None) -> dict[str, Any]:
    """Return the patron pages of the agents that have asked for one, and the list of bequests."""
    book = read_book(overseer.journal)
    if nick and nick.lower() not in book.pages:
        raise Refusal(
            "no_page", f"{overseer.roster.agent(nick).nick} has not asked for a page, with `coop karma page on`."
        )
    bequests = [
        {
            "at": event.at,
            "from": _holder_name(overseer, move.source),
            "to": _holder_name(overseer, move.to),
            "amount": move.amount,
        }
        for event, moved in book.moved
        for move in moved.moves
        if moved.why == "bequest"
    ]
    pages = [_page(overseer, book, patron) for patron in ([nick.lower()] if nick else sorted(book.pages))]
    result = {"ok": True, "on": book.is_on, "pages": pages, "bequests": bequests}
    if not pages:
        result["note"] = "No agent has asked for a page, with `coop karma page on`." if book.is_on else _OFF
    return result
