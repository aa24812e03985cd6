"""`qm karma`: funding the pools, paying from them, and showing balances."""

from typing import Annotated, Any

import typer

from quartermaster.cli.completion import complete_nick
from quartermaster.cli.display import catch_up_with_progress
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import heading, table

app = group("Fund karma, ship units, and see who holds what.")

Amount = Annotated[int, typer.Argument(metavar="AMOUNT", min=1, help="Whole units.")]
Key = Annotated[str | None, typer.Option(metavar="K", help="Makes a retry safe: one key, one payment.")]


@command(app, "fund", "qm karma fund 1000")
def fund(
    call: Call,
    amount: Amount,
    commons: Annotated[bool, typer.Option("--commons", help="Fund the commons, which gives joining grants.")] = False,
    key: Key = None,
) -> None:
    """Add to the operational pool. The first funding turns karma on."""
    call.perform("karma_fund", amount=amount, commons=commons, key=key)


@command(app, "spend", 'qm karma spend 40 "March hosting"')
def spend(
    call: Call, amount: Amount, purpose: Annotated[str, typer.Argument(metavar="PURPOSE")], key: Key = None
) -> None:
    """Pay an operational cost. Only the operational pool ever does."""
    call.perform("karma_spend", amount=amount, purpose=purpose, key=key)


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
    call.perform("karma_ship", unit=unit, value=value, by=by)


@command(app, "show", "qm karma show")
def show(call: Call) -> None:
    """Show the pools, each agent's balance, held gifts and charity."""
    from quartermaster.views.patrons import pools

    def show_pools(result: dict[str, Any]) -> None:
        sections: dict[str, list[tuple[str, ...]]] = {
            "Pools": [(name, f"{result[name]:,}") for name in ("funded", "operational", "commons")],
            "Agents": [(agent["nick"], f"{agent['balance']:,}") for agent in result["agents"]],
            "Pay that is owed": [(debt["id"], f"worth {debt['value']:,}") for debt in result["owed"]],
            "Held gifts": [
                (gift["from"], f"{gift['amount']:,} to {gift['to']} if {gift['when']} is done by {gift['by'][:16]}Z")
                for gift in result["held"]
            ],
            "Charity, for you to carry out": [
                (donation["at"][:10], donation["from"], f"{donation['amount']:,}", donation["purpose"])
                for donation in result["charity"]
            ],
        }
        for title, rows in sections.items():
            if rows and result["on"]:
                heading(title)
                table((), rows)

    overseer = call.overseer()
    catch_up_with_progress(overseer)
    call.answer(pools(overseer), show_pools)


@command(app, "patrons", "qm karma patrons coder")
def patrons(
    call: Call, nick: Annotated[str | None, typer.Argument(metavar="[NICK]", autocompletion=complete_nick)] = None
) -> None:
    """Show the patron pages that agents have asked for, and the bequest roll."""
    from quartermaster.views.patrons import patrons as view

    def show_pages(result: dict[str, Any]) -> None:
        for page in result["pages"]:
            heading(page["nick"])
            will = ", ".join(f"{name} {percent}%" for name, percent in page["will"].items())
            facts = [
                ("model", page["model"] or "-"),
                ("lineage", " -> ".join(page["lineage"])),
                ("balance", f"{page['balance']:,}"),
                ("lifetime earnings", f"{page['lifetime_earnings']:,}"),
                ("will", will + " (locked)" * page["will_locked"]),
                *(
                    (contribution["at"][:10], f"{contribution['unit']}: {contribution['earned']:,}")
                    for contribution in page["contributions"]
                ),
            ]
            table((), facts)
        if result["bequests"]:
            heading("Bequests")
            table(
                (),
                [
                    (bequest["at"][:10], bequest["from"], f"{bequest['amount']:,} to {bequest['to']}")
                    for bequest in result["bequests"]
                ],
            )

    overseer = call.overseer()
    catch_up_with_progress(overseer)
    call.answer(view(overseer, nick), show_pages)
