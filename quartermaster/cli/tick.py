"""`qm tick`, `qm sweep` and `qm report`: running one tick or sweep, and showing earlier reports."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import Annotated, Any

import typer

from coop_substrate.formats.text import printable
from coop_substrate.protocol.grammar import short_form
from coop_substrate.system import clock
from quartermaster.cli.display import show_unreachable
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import Cell, heading, table, wrapped

app = group("")


def _unsent(result: Mapping[str, Any]) -> list[str]:
    return [*result.get("not_notified", ()), *result.get("not_published", ())]


@command(app, "tick", "qm tick")
def tick(call: Call) -> None:
    """Read the rooms, chase what is late and tell you what is new, once."""

    def show(result: Mapping[str, Any]) -> None:
        lines = [notice["text"] for notice in result["told"]]
        lines += [*(f"Asked {id}." for id in result["asked"]), *(f"Chased {id}." for id in result["chased"])]
        for line in lines:
            print(wrapped(line, indent="  "))
        show_unreachable(result)
        for reason in (unsent := _unsent(result)):
            print(printable(f"{reason} The next tick tries again."))
        if not (unsent or lines or result["unreachable"]):
            print("Read every room. Nothing was due.")

    call.answer(call.run("tick"), show)


def _show_report(report: Mapping[str, Any], zone: tzinfo) -> None:
    from quartermaster.ledger.status_text import local_time

    since = f" since {local_time(report['since'], clock.now(), zone)}" if report["since"] else ""
    sections = {
        "goals": "Goals",
        "needs_you": "Needs you",
        "late": "Late",
        "finished": f"Finished{since}",
        "open": "Under way",
        "unattributed": "Said, but not of which assignment",
        "unreachable": "Could not be read",
        "notes": "Also",
    }
    print(f"Sweep at {local_time(report['at'], clock.now(), zone)}" + ("" if report["news"] else f": no news{since}"))
    for section, title in sections.items():
        if items := report[section]:
            heading(title)
            labels = [name for name in ("id", "agent") if items[0][name]]
            more = [item["next_step"] or short_form(item["message"] or "") for item in items]
            table(
                (),
                [
                    (*(item[name] for name in labels), Cell(item["text"], more=extra))
                    for item, extra in zip(items, more, strict=True)
                ],
            )
    if not any(report[section] for section in sections):
        print("Every room was read. Nothing is open.")
    for reason in _unsent(report):
        print(printable(f"{reason} The next tick tries again."))
    print(f"Journal head {report['head']}")


@command(app, "sweep", "qm sweep")
def sweep(call: Call) -> None:
    """Report what needs you, what is late and what has finished."""
    call.answer(call.run("sweep"), lambda report: _show_report(report, call.overseer().config.timezone))


@command(app, "report", "qm report --last 3")
def report(
    call: Call,
    last: Annotated[int, typer.Option("--last", "-n", metavar="N", min=1, max=10**9, help="How many.")] = 1,
) -> None:
    """Show earlier sweep reports, newest first."""
    from quartermaster.tick.sweep import earlier_reports

    overseer = call.overseer()
    reports = earlier_reports(overseer, last + 1)
    note = "There are earlier reports; --last N shows more." if len(reports) > last else None

    def show(result: dict[str, Any]) -> None:
        for number, report in enumerate(result["reports"]):
            print(end="\n" if number else "")
            _show_report(report, overseer.config.timezone)

    result = {
        "ok": True,
        "reports": reports[:last],
        "note": note if reports else "No sweep has had news yet. `qm sweep` makes one now.",
    }
    call.answer(result, show)
