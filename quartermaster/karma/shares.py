"""Divide karma in whole units: a unit of work's pay among its contributors, and an estate by its will. Pure."""

from collections import Counter
from collections.abc import Collection, Iterable

from quartermaster.journal.events import KarmaMoved, Move
from quartermaster.karma.book import CHARITY, COMMONS, HEIR, OPERATIONAL, PERSONAL, Book, account

DEFAULT_WILL = {HEIR: 100}


def _moves(source: str, amounts: Iterable[tuple[str, int]]) -> list[Move]:
    summed: Counter[str] = Counter()
    for to, amount in amounts:
        summed[to] += amount
    return [Move(source=source, to=to, amount=amount) for to, amount in sorted(summed.items()) if amount]


def shipping(book: Book, unit: str, value: int, percent: int, contributors: Iterable[str]) -> KarmaMoved:
    """Build the payout for a shipped unit of work.

    A split among the contributors counts if all have declared it. What does not divide stays in the pool.
    """
    team = sorted({book.current(nick) for nick in contributors})
    latest = {
        book.current(nick): {book.current(name): share for name, share in shares.items()}
        for (about, nick), shares in book.splits.items()
        if about == unit and {book.current(name) for name in shares} <= set(team)
    }
    declared = [latest.get(nick) for nick in team]
    agreed = declared[0] if declared and all(split == declared[0] for split in declared) else None
    weights, pay = agreed or dict.fromkeys(team, 1), value * percent // 100
    amounts = [(account(book.current(nick)), pay * weight // sum(weights.values())) for nick, weight in weights.items()]
    purpose = f"{percent}% of {value}, " + ("by their declared split" if agreed else "equally")
    moves = _moves(OPERATIONAL, amounts)
    return KarmaMoved(
        why="shipped", key=f"ship {unit}", about=unit, value=value, agents=team, purpose=purpose, moves=moves
    )


def bequest(book: Book, elder: str, members: Collection[str]) -> KarmaMoved:
    """Build the payout of a retired agent's balance, by its will.

    The heir gets what does not divide, and the share of a peer that is no longer among `members`.
    """
    estate, heir = book.balances[account(elder)], account(book.current(elder))
    amounts = []
    for name, percent in book.wills.get(elder, DEFAULT_WILL).items():
        peer = book.current(name[1:]) if name.startswith(PERSONAL) else None
        to = name if name in (COMMONS, CHARITY) else account(peer) if peer and peer in members else heir
        amounts.append((to, estate * percent // 100))
    amounts.append((heir, estate - sum(amount for _, amount in amounts)))
    return KarmaMoved(why="bequest", agents=[elder], moves=_moves(account(elder), amounts))
