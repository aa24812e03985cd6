"""Parse and validate an agent's `/karma` line."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt
from coop_substrate.formats.times import iso, parse_future
from coop_substrate.roster.members import Roster
from quartermaster.home.config import Config
from quartermaster.journal.events import KarmaMoved, KarmaNoted, Move, StoredMessage
from quartermaster.journal.text_match import TextIndex
from quartermaster.karma.book import CHARITY, COMMONS, ESCROW, HEIR, MAX_AMOUNT, Book, account, check, check_on
from quartermaster.ledger import deferred
from quartermaster.ledger.assignments import LedgerReader


class OrderContext(NamedTuple):
    config: Config
    roster: Roster
    ledger: LedgerReader


class _Order(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True, str_max_length=500)

    do: Literal["balance", "spend", "gift", "will", "split", "page"]
    on: Literal["projects", "memory", "charity", "heir"] | None = None
    amount: int = 0
    purpose: str = ""
    to: str = ""
    when: str = ""
    by: str = ""
    unit: str = ""
    shares: list[tuple[str, Annotated[int, Field(ge=1, le=MAX_AMOUNT)]]] = Field([], max_length=50)
    shown: Literal["on", "off"] = "on"


def interpret_order(
    book: Book, context: OrderContext, message: StoredMessage, arguments: str
) -> KarmaMoved | KarmaNoted:
    """Return the event for a `/karma` order. One that can't be carried out is noted as refused, with the reason."""
    try:
        check_on(book)
        try:
            order = _Order.model_validate_json(arguments[:20_000])
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
            where = excerpt(str(problem["loc"][0]), 40) if problem["loc"] else "the order"
            raise Refusal("bad_argument", f"{where}: {problem['msg'].lower()}. See `coop karma --help`.") from None
        return (
            _payment(book, context, message, order)
            if order.do in ("spend", "gift")
            else _note(book, context, message, order)
        )
    except Refusal as refusal:
        shortened = message.model_copy(update={"text": excerpt(message.text)})
        return KarmaNoted(message=shortened, what="refused", reason=refusal.reason)


def _payment(book: Book, context: OrderContext, message: StoredMessage, order: _Order) -> KarmaMoved:
    if not order.purpose.strip():
        raise Refusal("karma_refused", "Say what it is for.")
    with TextIndex.of([order.purpose]) as purpose:
        for term in filter(purpose.containing, context.config.karma.conflicts):
            raise Refusal("karma_refused", f'"{term}" is on the owner\'s list of conflicts.')
    key, about, until, recipients = message.citation, None, None, []
    if order.do == "spend":
        to: str = order.on or "nothing"
    else:
        peer = context.roster.active_agent(order.to.removeprefix("@")).nick
        to = account(peer)
        if (order.when or order.by) and to != account(message.nick):
            about, until = _condition(context, message, order)
            to, recipients = ESCROW + key, [peer.lower()]
    move = Move(source=account(message.nick), to=to, amount=order.amount)
    why = "spent" if order.do == "spend" else "gift"
    terms = {"purpose": order.purpose, "about": about, "until": until, "agents": recipients}
    return check(
        book, KarmaMoved.model_validate({"why": why, "moves": [move], "key": key, "message": message, **terms})
    )


def _condition(context: OrderContext, message: StoredMessage, order: _Order) -> tuple[str, str]:
    if not (order.when and order.by):
        raise Refusal("bad_argument", "A held gift needs both the assignment and the date: --when ID --by TIME.")
    until = parse_future(order.by, datetime.fromisoformat(message.at), context.config.timezone)
    return (deferred.find(context.ledger, order.when) or context.ledger.get(order.when)).id, iso(until)


def _note(book: Book, context: OrderContext, message: StoredMessage, order: _Order) -> KarmaNoted:
    shares: dict[str, int] = {}
    for name, share in order.shares:
        if not (order.do == "will" and name.lower() in (HEIR, COMMONS, CHARITY)):
            name = context.roster.active_agent(name.removeprefix("@")).nick
            name = account(name) if order.do == "will" else name
        shares[name.lower()] = shares.get(name.lower(), 0) + share
    if order.do == "will":
        # Rooms are read one after another, so a retirement in another room may have been seen before an earlier will.
        if (begun := book.retiring.get(message.nick.lower())) and (begun.room == message.room or begun.at < message.at):
            raise Refusal("karma_refused", "A will locks when retirement begins.")
        if sum(shares.values()) != 100 or account(message.nick) in shares:
            raise Refusal("bad_argument", "A will's shares are percentages for others, and add up to 100.")
    unit = unit_name(order.unit) if order.do == "split" else None
    if order.do == "split" and not (unit and shares):
        raise Refusal("bad_argument", "A split names its unit, and at least one share.")
    if f"ship {unit}" in book.keys:
        raise Refusal("karma_refused", f"{unit} has been paid already.")
    return KarmaNoted(
        message=message, what=order.do, shares=shares, unit=unit, shown=order.do == "page" and order.shown == "on"
    )


def unit_name(text: str) -> str:
    return " ".join(text.lower().split())
