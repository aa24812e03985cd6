"""`qm karma`."""

from typing import Annotated, Any

import typer

from coop_substrate.text import well_formed
from quartermaster.cli.completion import complete_nick
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import heading, table
from quartermaster.cli.showing import caught_up

app = group("Fund karma, ship units, and see who holds what.")

Amount = Annotated[int, typer.Argument(metavar="AMOUNT", min=1, help="Whole units.")]
Key = Annotated[str | None, typer.Option(metavar="K", help="Makes a retry safe: one key, one payment.")]


def _done(call: Call, result: dict[str, Any], did: str) -> None:
    pools = f"The operational pool holds {result['operational']:,}, and the commons {result['commons']:,}."
    call.answer(result, f"{'That was done already.' if result['repeated'] else did} {pools}")


@command(app, "fund", "qm karma fund 1000")
def fund(
    call: Call,
    amount: Amount,
    commons: Annotated[bool, typer.Option("--commons", help="Fund the commons, which gives joining grants.")] = False,
    key: Key = None,
) -> None:
    """Add to the operational pool. The first funding turns karma on."""
    from quartermaster.tools import owners_karma

    _done(call, owners_karma.fund(call.as_owner(), amount, commons=commons, key=key), f"Added {amount:,}.")


@command(app, "spend", 'qm karma spend 40 "March hosting"')
def spend(
    call: Call, amount: Amount, purpose: Annotated[str, typer.Argument(metavar="PURPOSE")], key: Key = None
) -> None:
    """Pay an operational cost. Only the operational pool ever does."""
    from quartermaster.tools import owners_karma

    _done(call, owners_karma.pay_cost(call.as_owner(), amount, well_formed(purpose), key), f"Spent {amount:,}.")


@command(app, "ship", "qm karma ship checkout-v2 500 --by coder,reviewer")
def ship(
    call: Call,
    unit: Annotated[str, typer.Argument(metavar="UNIT", help="A name, or the id of an assignment that ended done.")],
    value: Annotated[int, typer.Argument(metavar="VALUE", min=1, max=10**12, help="What it is worth.")],
    by: Annotated[
        list[str] | None, typer.Option(metavar="NICKS", help="Its contributors, with commas between.")
    ] = None,
) -> None:
    """Pay a unit's contributors their percentage of its value, once."""
    from coop_substrate.settings import terms
    from quartermaster.tools import owners_karma

    result: dict[str, Any] = owners_karma.ship(
        call.as_owner(), well_formed(unit), value, list(terms(",".join(by or ())))
    )
    paid = (
        ", ".join(f"{move['to'][1:]} {move['amount']:,}" for move in result["moves"])
        or "nothing, as it is under a whole unit each"
    )
    _done(call, result, f"Paid {paid} ({result['purpose']}).")


@command(app, "show", "qm karma show")
def show(call: Call) -> None:
    """Show the pools, each agent's balance, held gifts and charity."""
    from quartermaster.views.patrons import pools

    def show_them(result: dict[str, Any]) -> None:
        sections: dict[str, list[tuple[str, ...]]] = {
            "Pools": [(name, f"{result[name]:,}") for name in ("funded", "operational", "commons")],
            "Agents": [(one["nick"], f"{one['balance']:,}") for one in result["agents"]],
            "Pay that is owed": [(one["id"], f"worth {one['value']:,}") for one in result["owed"]],
            "Held gifts": [
                (one["from"], f"{one['amount']:,} to {one['to']} if {one['when']} is done by {one['by'][:16]}Z")
                for one in result["held"]
            ],
            "Charity, for you to carry out": [
                (one["at"][:10], one["from"], f"{one['amount']:,}", one["purpose"]) for one in result["charity"]
            ],
        }
        for title, rows in sections.items():
            if rows and result["on"]:
                heading(title)
                table((), rows)

    overseer = call.overseer()
    caught_up(overseer)
    call.answer(pools(overseer), show_them)


@command(app, "patrons", "qm karma patrons coder")
def patrons(
    call: Call, nick: Annotated[str | None, typer.Argument(metavar="[NICK]", autocompletion=complete_nick)] = None
) -> None:
    """Show the patron pages that agents have asked for, and the bequest roll."""
    from quartermaster.views.patrons import patrons as view

    def show_them(result: dict[str, Any]) -> None:
        for page in result["pages"]:
            heading(page["nick"])
            will = ", ".join(f"{name} {percent}%" for name, percent in page["will"].items())
            facts = [
                ("model", page["model"] or "-"),
                ("lineage", " -> ".join(page["lineage"])),
                ("balance", f"{page['balance']:,}"),
                ("lifetime earnings", f"{page['lifetime_earnings']:,}"),
                ("will", will + " (locked)" * page["will_locked"]),
                *((one["at"][:10], f"{one['unit']}: {one['earned']:,}") for one in page["contributions"]),
            ]
            table((), facts)
        if result["bequests"]:
            heading("Bequests")
            table(
                (), [(one["at"][:10], one["from"], f"{one['amount']:,} to {one['to']}") for one in result["bequests"]]
            )

    overseer = call.overseer()
    caught_up(overseer)
    call.answer(view(overseer, nick), show_them)
