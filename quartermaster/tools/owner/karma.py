"""The owner's karma commands: fund it, pay costs from the operational pool, and ship a unit of work."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.toml_file import terms
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import KarmaMoved, Move
from quartermaster.karma import shares
from quartermaster.karma.book import COMMONS, COSTS, OPERATIONAL, OWNER, Book, check, check_on
from quartermaster.karma.load import read_book
from quartermaster.karma.orders import unit_name
from quartermaster.ledger.acceptance import Stage, acceptance_of
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Prose, Text, ToolArguments

Amount = Annotated[int, Field(ge=1, description="Whole units.")]
PaymentKey = Annotated[Text | None, Field(description="Makes a retry safe: one key, one payment.")]


class FundArguments(ToolArguments):
    amount: Amount
    commons: bool = Field(False, description="Fund the commons, which gives joining grants.")
    key: PaymentKey = None


class SpendArguments(ToolArguments):
    amount: Amount
    purpose: Prose
    key: PaymentKey = None


class ShipArguments(ToolArguments):
    unit: Text = Field(description="A name, or the id of an assignment that ended done.")
    value: int = Field(ge=1, le=10**12)
    by: list[Text] = Field([], description="Its contributors. One text may name several, with commas between.")


class KarmaResult(TypedDict):
    ok: Literal[True]
    moves: list[dict[str, Any]]
    purpose: str | None
    operational: int
    commons: int
    repeated: bool


def _with_balances(result: KarmaResult, did: str) -> str:
    """Say what was done, followed by the balances of the pools."""
    pools = f"The operational pool holds {result['operational']:,}, and the commons {result['commons']:,}."
    return f"{'That was done already.' if result['repeated'] else did} {pools}"


def _describe_pay(context: Context, arguments: ShipArguments, result: KarmaResult) -> str:
    paid = ", ".join(f"{move['to'][1:]} {move['amount']:,}" for move in result["moves"])
    return _with_balances(result, f"Paid {paid or 'nothing, as it is under a whole unit each'} ({result['purpose']}).")


def _record(context: Context, book: Book, moved: KarmaMoved) -> KarmaResult:
    """Record a karma move and return the result. The same key with the same terms is a retry, and changes nothing."""
    earlier = book.keys.get(moved.key or "")
    same_unit = earlier and moved.why == "shipped" and (earlier.value, earlier.agents) == (moved.value, moved.agents)
    if not (repeated := bool(earlier == moved or same_unit)):
        book.apply(context.record(None, check(book, moved)))
    moves = [move.model_dump() for move in (earlier or moved).moves]
    return {
        "ok": True,
        "moves": moves,
        "purpose": (earlier or moved).purpose,
        "operational": book.balances[OPERATIONAL],
        "commons": book.balances[COMMONS],
        "repeated": repeated,
    }


@action(lambda context, arguments, result: _with_balances(result, f"Added {arguments.amount:,}."))
def karma_fund(context: Context, arguments: FundArguments) -> KarmaResult:
    """Add to the operational pool, or the commons. The first funding turns karma on."""
    overseer, key = context.overseer, arguments.key
    move = Move(source=OWNER, to=COMMONS if arguments.commons else OPERATIONAL, amount=arguments.amount)
    with overseer.ledger.writing():
        return _record(
            context, read_book(overseer.journal), KarmaMoved(why="funded", moves=[move], key=key and f"owner {key}")
        )


@action(lambda context, arguments, result: _with_balances(result, f"Spent {arguments.amount:,}."))
def karma_spend(context: Context, arguments: SpendArguments) -> KarmaResult:
    """Pay a cost from the operational pool."""
    overseer, purpose, key = context.overseer, arguments.purpose, arguments.key
    if not purpose.strip():
        raise Refusal("empty_text", "Say what the cost is. Nothing was spent.")
    move = Move(source=OPERATIONAL, to=COSTS, amount=arguments.amount)
    with overseer.ledger.writing():
        check_on(book := read_book(overseer.journal))
        return _record(context, book, KarmaMoved(why="cost", moves=[move], purpose=purpose, key=key and f"owner {key}"))


@action(_describe_pay)
def karma_ship(context: Context, arguments: ShipArguments) -> KarmaResult:
    """Pay the contributors of a unit of work. A unit is paid once, by its name."""
    overseer, contributors = context.overseer, terms(",".join(arguments.by))
    catch_up(overseer)
    nicks = [overseer.roster.agent(nick.removeprefix("@"), "Nothing was paid.").nick for nick in contributors]
    if not (unit := unit_name(arguments.unit)):
        raise Refusal("empty_text", "The unit needs a name. Nothing was paid.")
    with overseer.ledger.writing():
        check_on(book := read_book(overseer.journal))
        if re.fullmatch(r"a-\d+", unit):
            assignment = overseer.ledger.get(unit)
            if not assignment.closed or assignment.closed.outcome != "done":
                raise Refusal("still_open", f"{unit} has not ended done, so it has shipped nothing. Nothing was paid.")
            if assignment.needs_acceptance and acceptance_of(overseer.ledger, unit).stage is not Stage.ACCEPTED:
                raise Refusal("still_open", f"{unit} is not accepted yet, so it has shipped nothing. Nothing was paid.")
            nicks = nicks or [assignment.agent, *assignment.worked_on_by]
        if not nicks:
            raise Refusal("bad_argument", "Name the contributors with --by. Nothing was paid.")
        return _record(
            context, book, shares.shipping(book, unit, arguments.value, overseer.config.karma.percent, nicks)
        )
