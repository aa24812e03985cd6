"""Commands that hand out work and move it on."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate.cli.arguments import text_argument
from coop_substrate.errors import Refusal
from coop_substrate.rooms.grammar import short_form
from coop_substrate.text import one_line, printable
from quartermaster.cli.completion import Id, Words, complete_nick
from quartermaster.cli.frame import Call, command, group, minutes, remark

if TYPE_CHECKING:
    from quartermaster.overseer import Overseer
    from quartermaster.results import DelegateResult

app = group("")

Expect = Annotated[str | None, typer.Option(metavar="DURATION", help="The normal silence, after which it is chased.")]
Due = Annotated[str | None, typer.Option(metavar="D|TIME", help="A deadline: 2h, 17:00 or 2027-01-31T17:00.")]
Key = Annotated[str | None, typer.Option(metavar="K", help="Makes a retry safe: one key, one message.")]
Wait = Annotated[bool, typer.Option("--wait", help="Then wait for it, as `qm wait` does.")]
Timeout = Annotated[
    str | None, typer.Option(metavar="DURATION", help="Stop waiting after this long. The work goes on.")
]
_MESSAGE_HELP = "The message to cite."


def _sent(result: Mapping[str, Any], did: str) -> str:
    already = "already " if result["repeated"] else ""
    whom = result["agent"] or f"the team in {result['room']}"
    return f"{result['id']}: {already}{did} {whom} ({short_form(result['message'])})."


@command(app, "delegate", 'qm delegate librarian "file the receipts" --expect 30m --due 17:00')
def delegate(
    call: Call,
    agent: Annotated[
        str, typer.Argument(metavar="AGENT", help="A nick, or a team's room.", autocompletion=complete_nick)
    ],
    request: Annotated[str, typer.Argument(metavar="REQUEST", help="What to do, or - to read it from stdin.")],
    expect: Expect = None,
    due: Due = None,
    file: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Copy a file into the room, and name it in the request."),
    ] = None,
    key: Key = None,
    wait: Wait = False,
    timeout: Timeout = None,
) -> None:
    """Ask an agent to do something."""
    from quartermaster.tools import registry

    overseer, patience = call.as_owner(), minutes(timeout)
    given = {"agent": agent, "expect_minutes": minutes(expect), "due": due, "key": key}
    text = _with_files(overseer, agent, text_argument(request, keep_line_break=True), file or [])
    _opened(
        call,
        overseer,
        registry.call(overseer, "delegate", given | {"request": text}),
        wait or bool(timeout),
        patience,
    )


def _with_files(overseer: "Overseer", agent: str, request: str, files: list[Path]) -> str:
    from coop_substrate.enrol import settle_newcomers
    from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, check_text
    from quartermaster.tools.addressing import resolve

    if not files:
        return request
    check_text(request, "request")
    settle_newcomers(overseer.home.coop, overseer.roster)
    room, contents = resolve(overseer, agent)[1], []
    for path in files:
        try:
            with path.open("rb") as source:
                contents.append(source.read(MOST_TEXT_BYTES + 1))
        except OSError as error:
            raise Refusal("bad_file", f"Could not read --file {path}: {error.strerror}. Nothing was sent.") from None
        if len(contents[-1]) > MOST_TEXT_BYTES:
            raise Refusal("too_long", f"{path} is over 10 MB. Nothing was sent. Give its path in the request instead.")
    kept = [overseer.rooms.attach(room, path.name, content) for path, content in zip(files, contents, strict=True)]
    return "\n".join([request.removesuffix("\n"), "", *(f"Attached: {path}" for path in kept)])


def _opened(call: Call, overseer: "Overseer", result: "DelegateResult", wait: bool, patience: float | None) -> None:
    from datetime import timedelta

    from coop_substrate.times import spoken
    from quartermaster.wording import local_time

    said = _sent(result, "asked")
    if normal := result["expect_minutes"]:
        said += f" It is chased after {spoken(timedelta(minutes=normal))} of silence."
    elif not result["agent"]:
        said += " The first of them that is free takes it."
    elif not wait:
        said += " With no --expect it is never chased."
    if result["due_at"]:
        said += f" Due {local_time(result['due_at'], overseer.now(), overseer.config.timezone)}."
    if not wait:
        call.answer(result, said)
        return
    if not call.as_json:
        remark(f"{said} {result.get('note', '')}".strip())
    _wait(
        call,
        overseer,
        result["id"],
        patience,
        {name: value for name, value in result.items() if name != "note"},
    )


@command(app, "follow-up", 'qm follow-up a-7 "yes, drop the old column too"')
def follow_up(
    call: Call,
    id: Id,
    text: Words,
    amend: Annotated[bool, typer.Option("--amend", help="The text changes the work.")] = False,
    key: Key = None,
) -> None:
    """Answer an agent, chase it, or change the work."""
    send_follow_up(call, call.as_owner(), {"id": id, "text": text_argument(text), "amend": amend, "key": key})


def send_follow_up(call: Call, overseer: "Overseer", given: dict[str, object]) -> None:
    from quartermaster.tools import registry

    result = registry.call(overseer, "follow_up", given)
    did = {"chase": "chased", "answer": "answered", "amend": "sent the change to"}[result["verb"]]
    said = _sent(result, did)
    if "rebound_from" in result:
        said += f" The request was restated, since the room {result['rebound_from']} was re-made or left."
    call.answer(result, said)


@command(app, "heard", "qm heard a-7 --message librarian:12")
def heard(call: Call, id: Id, message: Annotated[str, typer.Option(metavar="ROOM:LINE", help=_MESSAGE_HELP)]) -> None:
    """Count an agent's untagged message as its word on an assignment."""
    from quartermaster.tools import registry

    result = registry.call(call.as_owner(), "heard", {"id": id, "message": message})
    call.answer(
        result,
        f"{result['id']}: {short_form(result['message'])} counts as its agent's word.",
    )


@command(app, "close", "qm close a-7 --accept")
def close(
    call: Call,
    id: Id,
    message: Annotated[str | None, typer.Option(metavar="ROOM:LINE", help=_MESSAGE_HELP)] = None,
    outcome: Annotated[
        str | None, typer.Option(metavar="O", help="done (default), failed, declined or cancelled.")
    ] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Cite the agent's latest prose.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Withdraw the work, on your own word.")] = False,
    summary: Annotated[str | None, typer.Option(metavar="TEXT", help="A note to keep beside the evidence.")] = None,
) -> None:
    """Close an assignment on a message, or cancel it."""
    if (message is not None) + accept + cancel != 1 or (cancel and outcome not in (None, "cancelled")):
        raise typer.BadParameter("give one of --message ROOM:LINE [--outcome O], --accept or --cancel.")
    from quartermaster.tools import owners_word, registry
    from quartermaster.wording import quoted

    overseer = call.as_owner()
    if cancel:
        result = owners_word.cancel(overseer, id, summary)
    elif accept:
        result = owners_word.accept(overseer, id, outcome or "done", summary)
    else:
        result = registry.call(
            overseer,
            "close_assignment",
            {"id": id, "message": message, "outcome": outcome, "summary": summary},
        )
    with overseer.ledger.reading():
        closed = overseer.ledger.get(result["id"]).closed
    assert closed is not None
    cited = f"{closed.message.nick}'s word at {closed.message.place}{quoted(closed.message)}"
    call.answer(result, f"{result['id']}: closed as {result['outcome']}, on {cited}")


@command(app, "redo", 'qm redo a-7 "March is missing; file that too"')
def redo(
    call: Call,
    id: Id,
    text: Words,
    expect: Expect = None,
    due: Due = None,
    key: Key = None,
    wait: Wait = False,
    timeout: Timeout = None,
) -> None:
    """Take up closed work again, as a new assignment with its thread."""
    from quartermaster.tools import owners_word

    overseer, patience = call.as_owner(), minutes(timeout)
    result = owners_word.redo(overseer, id, text_argument(text), expect_minutes=minutes(expect), due=due, key=key)
    _opened(call, overseer, result, wait or bool(timeout), patience)


@command(app, "wait", "qm wait a-7 --timeout 10m")
def wait(call: Call, id: Id, timeout: Timeout = None) -> None:
    """Wait for an assignment, and print its result.

    Exits 0 on done, 1 on another ending, 3 when you are needed and 4 on timeout.
    """
    _wait(call, call.overseer(), id, minutes(timeout), {})


def _wait(call: Call, overseer: "Overseer", id: str, patience_minutes: float | None, known: dict[str, Any]) -> None:
    from quartermaster import wording
    from quartermaster.tick.listen import catch_up

    deadline = time.monotonic() + (patience_minutes or float("inf")) * 60
    observation, warned = catch_up(overseer), False
    while True:
        with overseer.ledger.reading():
            assignment = overseer.ledger.get(id)
        if assignment.turn(overseer.now()) == "owner" or assignment.closed or time.monotonic() >= deadline:
            break
        if not (observation.saw(assignment.room) or warned):
            remark(f"The room {assignment.room} can't be read just now. Still waiting.")
            warned = True
        time.sleep(0.15)
        with suppress(Refusal):  # A config in mid-edit leaves the last good one in force.
            overseer.refresh()
        observation = catch_up(overseer, [assignment.room])
    row = wording.row(assignment, overseer.now(), overseer.config.timezone, observed=observation.saw(assignment.room))
    closed = assignment.closed
    status = int(closed.outcome != "done") if closed else 3 if row["turn"] == "owner" else 4
    said = f"{assignment.id} ({assignment.party}) {row['standing']}"
    result = known | {"ok": True, **row, "result": wording.result_of(assignment) if closed else None}
    if status:
        result |= {
            "ok": False,
            "code": closed.outcome if closed else "owner_needed" if status == 3 else "timeout",
            "reason": said,
        }
    if call.as_json:
        call.answer(result, "")
    elif status == 0:
        print(printable(str(result["result"])))
    elif closed:
        remark(f"{assignment.id} ended {closed.outcome} ({closed.message.place}): {result['result']}")
    else:
        remark(
            ("Still open: " if status == 4 else "")
            + one_line(said, 500)
            + (f"\n  {row['next_step']}" if row["next_step"] else "")
        )
    raise typer.Exit(status)
