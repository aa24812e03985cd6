"""`qm goal`: adding a goal from a file, and starting, following and cancelling it."""

import sys
from typing import Annotated

import typer

from quartermaster.cli.completion import complete_nick
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import table, wrapped

app = group("Plan several steps once, and have them followed through.")

GoalId = Annotated[str, typer.Argument(metavar="G", help="A goal, such as g-1.")]
_BUDGET_HELP = "The reported cost, in US dollars, at which its work is held."


@command(app, "add", "qm goal add plan.toml")
def add(
    call: Call,
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="A TOML plan, a Markdown checklist or issues in JSON, or - for stdin."),
    ],
    agent: Annotated[
        str | None,
        typer.Option(metavar="NICK", help="The agent for steps that name none.", autocompletion=complete_nick),
    ] = None,
    budget: Annotated[str | None, typer.Option(metavar="AMOUNT", help=_BUDGET_HELP)] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Start it without asking.")] = False,
) -> None:
    """Show a plan, and start it as a goal once you say yes."""
    from quartermaster.plans.plan import MOST_BYTES
    from quartermaster.plans.reading import text_of

    if file == "-":
        source = {"text": text_of(sys.stdin.buffer.read(MOST_BYTES + 1) if sys.stdin else b"")}
    else:
        source = {"file": file}
    given = {**source, "agent": agent, "budget": budget}
    if yes or call.as_json or file == "-" or not (sys.stdin and sys.stdin.isatty()):
        call.perform("goal_add", **given, yes=yes)
        return
    result = call.run("goal_add", **given, notify=False)
    print(wrapped(call.done[-1]))
    if result["state"] == "proposed":
        call.perform("goal_start" if typer.confirm(f"Start {result['id']}?") else "goal_cancel", id=result["id"])


@command(app, "start", "qm goal start g-1")
def start(call: Call, id: GoalId) -> None:
    """Start a goal that was proposed."""
    call.perform("goal_start", id=id)


@command(app, "list", "qm goal list")
def list_(call: Call) -> None:
    """List the goals, and how each stands."""
    from quartermaster.ledger.goals import dollars

    result = call.run("goal_list")
    rows = [
        (
            row["id"],
            row["state"].replace("_", " "),
            f"{row['step_count']:,}",
            *("-" if amount is None else dollars(amount) for amount in (row["cost_usd"], row["budget"])),
            row["title"],
        )
        for row in result["goals"]
    ]
    call.answer(result, lambda _: table(("ID", "State", "Steps", "Spent", "Budget", "Title"), rows))


@command(app, "show", "qm goal show g-1")
def show(
    call: Call,
    id: GoalId,
    whole: Annotated[bool, typer.Option("--all", help="Draw every step, with its whole request.")] = False,
) -> None:
    """Draw a goal's steps, with its critical path and when it may finish."""
    call.perform("goal_show", id=id, all=whole)


@command(app, "budget", "qm goal budget g-1 30")
def budget(
    call: Call, id: GoalId, amount: Annotated[str, typer.Argument(metavar="AMOUNT", help=f"{_BUDGET_HELP} Or none.")]
) -> None:
    """Change a goal's budget."""
    call.perform("goal_budget", id=id, amount=amount)


@command(app, "cancel", "qm goal cancel g-1")
def cancel(call: Call, id: GoalId) -> None:
    """Cancel a goal, with all its open and waiting work."""
    call.perform("goal_cancel", id=id)
