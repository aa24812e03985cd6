"""`qm team` and `qm search`: showing the agents' task queues, and searching their messages."""

from typing import Annotated, Any

import typer

from coop_substrate.formats.text import counted, one_line, well_formed
from coop_substrate.protocol.grammar import short_form
from quartermaster.cli.display import catch_up_with_progress, show_steps
from quartermaster.cli.frame import Call, command, group, print_note
from quartermaster.cli.output import Cell, heading, table

app = group("")

_SECTIONS = {"urgent": "Urgent", "blocked": "Blocked", "open": "Open", "finished": "Finished this week"}


def _task_cells(row: dict[str, Any]) -> tuple[str, str, Cell]:
    ended = f", which ended {row['assignment_outcome']}" if row.get("assignment_outcome") else ""
    notes = [
        row["blocked_on"] and f"on: {one_line(row['blocked_on'], 200)}",
        row["assignment"] and f"for {one_line(row['assignment'], 30)}{ended}",
        "" if row["outcome"] in (None, "done") else f"ended: {one_line(row['outcome'], 30)}",
        row["trouble"] and f"can't be read: {row['trouble']}",
    ]
    number = "-" if row["number"] is None else f"{row['number']:03}"
    return row["agent"], number, Cell(row["title"], more="; ".join(filter(None, notes)))


@command(app, "team", "qm team")
def team(call: Call) -> None:
    """Show every agent's own queue: urgent, blocked, open and finished this week."""
    from quartermaster.views.team import team as view

    def show(result: dict[str, Any]) -> None:
        for section, title in _SECTIONS.items():
            if result[section]:
                heading(title)
                table((), list(map(_task_cells, result[section])))
        if result["mail_in_transit"]:
            heading("Mail not yet fetched")
            table((), [(nick, str(count)) for nick, count in result["mail_in_transit"].items()])
        if result["unreadable"]:
            heading("Could not be read")
            table((), [(problem["agent"], problem["reason"]) for problem in result["unreadable"]])

    overseer = call.overseer()
    catch_up_with_progress(overseer)
    call.answer(view(overseer), show)


@command(app, "search", "qm search receipts march")
def search(
    call: Call,
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help="Every word must appear, in any form.")],
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10**9, help="At most N matches, newest first.")] = 50,
) -> None:
    """Find messages in the journal, and what the agents said among themselves."""
    from quartermaster.audit.event_text import timeline_row
    from quartermaster.ledger.search import cited_by_matches, find
    from quartermaster.views.room_search import search_outside_journal

    overseer, wanted = call.overseer(), well_formed(" ".join(words)).replace("\0", " ")
    observation = catch_up_with_progress(overseer)
    events, total = find(overseer.journal, limit, text=wanted)
    elsewhere = search_outside_journal(overseer, wanted, limit, cited_by_matches(overseer.journal, wanted))
    found = {
        "ok": True,
        "total": total,
        "matches": [timeline_row(event) for event in events],
        "elsewhere": elsewhere,
        "unreachable": observation.unreachable,
    }

    def show(found: dict[str, Any]) -> None:
        show_steps(found["matches"], overseer.config.timezone, with_ids=True)
        if total > len(events):
            print(f"The newest {len(events)} of {counted(total, 'match', 'matches')}. --limit shows more.")
        if others := elsewhere["matches"]:
            heading("Outside the journal")
            places = [short_form(match["where"]) if match["kind"] == "room" else match["where"] for match in others]
            table(
                (),
                [
                    (place, match["nick"] or "-", one_line(match["text"], 200))
                    for place, match in zip(places, others, strict=True)
                ],
            )
        if elsewhere["total"] > len(others):
            print(f"{len(others)} of {counted(elsewhere['total'], 'match', 'matches')}. --limit shows more.")
        if not (total or others):
            print("No message in the journal, the rooms, the mail or the mesh holds all of those words.")
        for reason in elsewhere["unread"] or [problem["reason"] for problem in observation.unreachable]:
            print_note(f"Not searched: {reason}")

    call.answer(found, show)
