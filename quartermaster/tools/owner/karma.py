"""The owner's karma commands: fund it, pay costs from the operational pool, and ship a unit of work."""

import re

from coop_substrate.formats.errors import Refusal
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import KarmaMoved, Move
from quartermaster.karma import shares
from quartermaster.karma.book import COMMONS, COSTS, OPERATIONAL, OWNER, Book, check, check_on
from quartermaster.karma.load import read_book
from quartermaster.karma.orders import unit_name
from quartermaster.overseer import Overseer


def _record(overseer: Overseer, book: Book, moved: KarmaMoved) -> dict[str, object]:
    """Record a karma move and return the result. The same key with the same terms is a retry, and changes nothing."""
    earlier = book.keys.get(moved.key or "")
    same_unit = earlier and moved.why == "shipped" and (earlier.value, earlier.agents) == (moved.value, moved.agents)
    if not (repeated := bool(earlier == moved or same_unit)):
        book.apply(overseer.ledger.record(None, overseer.actor, check(book, moved)))
    moves = [move.model_dump() for move in (earlier or moved).moves]
    pools = {name: book.balances[name] for name in (OPERATIONAL, COMMONS)}
    return {"ok": True, "moves": moves, "purpose": (earlier or moved).purpose, **pools, "repeated": repeated}


def fund(overseer: Overseer, amount: int, *, commons: bool, key: str | None) -> dict[str, object]:
    move = Move(source=OWNER, to=COMMONS if commons else OPERATIONAL, amount=amount)
    with overseer.ledger.writing():
        return _record(
            overseer, read_book(overseer.journal), KarmaMoved(why="funded", moves=[move], key=key and f"owner {key}")
        )


def pay_cost(overseer: Overseer, amount: int, purpose: str, key: str | None) -> dict[str, object]:
    if not purpose.strip():
        raise Refusal("empty_text", "Say what the cost is. Nothing was spent.")
    move = Move(source=OPERATIONAL, to=COSTS, amount=amount)
    with overseer.ledger.writing():
        check_on(book := read_book(overseer.journal))
        return _record(
            overseer, book, KarmaMoved(why="cost", moves=[move], purpose=purpose, key=key and f"owner {key}")
        )


def ship(overseer: Overseer, unit: str, value: int, contributors: list[str]) -> dict[str, object]:
    """Pay the contributors of a unit of work. A unit is paid once, by its name."""
    catch_up(overseer)
    nicks = [overseer.roster.agent(nick.removeprefix("@"), "Nothing was paid.").nick for nick in contributors]
    if not (unit := unit_name(unit)):
        raise Refusal("empty_text", "The unit needs a name. Nothing was paid.")
    with overseer.ledger.writing():
        check_on(book := read_book(overseer.journal))
        if re.fullmatch(r"a-\d+", unit):
            assignment = overseer.ledger.get(unit)
            if not assignment.closed or assignment.closed.outcome != "done":
                raise Refusal("still_open", f"{unit} has not ended done, so it has shipped nothing. Nothing was paid.")
            nicks = nicks or [assignment.agent, *assignment.worked_on_by]
        if not nicks:
            raise Refusal("bad_argument", "Name the contributors with --by. Nothing was paid.")
        return _record(overseer, book, shares.shipping(book, unit, value, overseer.config.karma.percent, nicks))
