"""`qm stats`: printing each agent's response times, outcomes and spend."""

import math
from datetime import timedelta
from typing import Annotated, Any

import typer

from coop_substrate.formats.text import counted
from coop_substrate.formats.times import format_duration
from quartermaster.cli.completion import complete_nick
from quartermaster.cli.display import catch_up_with_progress
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import heading, table

app = group("")

_BARS = "▁▂▃▄▅▆▇█"
_MAX_BARS = 30
_TIME_LABELS = {"pick_up": "to pick-up", "first_word": "to first word", "done": "to done"}


def chart(seconds: list[float]) -> str:
    """Draw a sparkline of the latest durations, scaled to the longest of them."""
    latest = seconds[-_MAX_BARS:]
    return "".join(_BARS[max(0, math.ceil(duration / (max(latest) or 1) * len(_BARS)) - 1)] for duration in latest)


def _show_agent(row: dict[str, Any]) -> None:
    from quartermaster.ledger.status_text import describe_usage

    def span(seconds: float) -> str:
        return format_duration(timedelta(seconds=seconds))

    heading(f"{row['nick']}: {row['normal']['wording']}")
    times = [
        (
            label,
            f"{chart(summary['seconds'])} median {span(summary['median'])}, nine in ten within {span(summary['p90'])}",
        )
        for name, label in _TIME_LABELS.items()
        if (summary := row[name])
    ]
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in sorted(row["outcomes"].items()))
    checked = f" ({row['checked']} checked)" if row["checked"] else ""
    spend = [("spend", describe_usage(row["usage"]))] if row["usage"] else []
    table((), [*times, ("outcomes", f"{outcomes or 'none'}{checked}; {counted(row['chases'], 'chase')}"), *spend])


@command(app, "stats", "qm stats librarian")
def stats(
    call: Call,
    nick: Annotated[str | None, typer.Argument(metavar="[NICK]", autocompletion=complete_nick)] = None,
    latest: Annotated[int, typer.Option(metavar="N", min=1, max=10**9, help="How many assignments of each.")] = 200,
) -> None:
    """Show each agent's pace, outcomes, chases and spend."""
    from quartermaster.ledger.status_text import describe_usage
    from quartermaster.views.stats import stats as view

    def show(result: dict[str, Any]) -> None:
        for row in result["agents"]:
            if row["assignments"] or row["usage"]:
                _show_agent(row)
        if result["brain_usage"]:
            heading("The overseer's brain")
            table((), [("spend", describe_usage(result["brain_usage"]))])

    overseer = call.overseer()
    catch_up_with_progress(overseer)
    call.answer(view(overseer, nick, latest), show)
