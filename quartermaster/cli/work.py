"""Commands that create and change assignments: delegate, follow-up, heard, close, reassign and redo."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate.cli.arguments import text_argument
from coop_substrate.formats.errors import Refusal
from coop_substrate.protocol.grammar import short_form
from quartermaster.cli.completion import Id, TextArgument, complete_id, complete_nick
from quartermaster.cli.frame import Call, command, group, minutes, print_note
from quartermaster.cli.wait import Timeout, wait_for

if TYPE_CHECKING:
    from quartermaster.overseer import Overseer
    from quartermaster.results import DelegateResult

app = group("")

Agent = Annotated[str, typer.Argument(metavar="AGENT", help="A nick, or a team's room.", autocompletion=complete_nick)]
Request = Annotated[str, typer.Argument(metavar="REQUEST", help="What to do, or - to read it from stdin.")]
Check = Annotated[str | None, typer.Option(metavar="NAME", help="One of your [checks], to be run on `done`.")]
Value = Annotated[int | None, typer.Option(metavar="N", min=1, max=10**12, help="What it ships, in karma.")]
Expect = Annotated[str | None, typer.Option(metavar="DURATION", help="The normal silence, after which it is chased.")]
Due = Annotated[str | None, typer.Option(metavar="D|TIME", help="A deadline: 2h, 17:00 or 2027-01-31T17:00.")]
Key = Annotated[str | None, typer.Option(metavar="K", help="Makes a retry safe: one key, one message.")]
Wait = Annotated[bool, typer.Option("--wait", help="Then wait for it, as `qm wait` does.")]
_MESSAGE_HELP = "The message to cite."


def _describe_sent(result: Mapping[str, Any], did: str) -> str:
    """Describe a posted message in one line: the id, what was done, to whom and where."""
    already = "already " if result["repeated"] else ""
    whom = result["agent"] or f"the team in {result['room']}"
    return f"{result['id']}: {already}{did} {whom} ({short_form(result['message'])})."


@command(app, "delegate", 'qm delegate librarian "file the receipts" --expect 30m --due 17:00')
def delegate(
    call: Call,
    agent: Agent,
    request: Request,
    expect: Expect = None,
    due: Due = None,
    file: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Copy a file into the room, and name it in the request."),
    ] = None,
    check: Check = None,
    after: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Hold it until that is done, and add its result.", autocompletion=complete_id),
    ] = None,
    value: Value = None,
    key: Key = None,
    wait: Wait = False,
    timeout: Timeout = None,
) -> None:
    """Ask an agent to do something."""
    from quartermaster.tools import delegate as tool
    from quartermaster.tools.arguments import validated

    overseer, timeout_minutes = call.as_owner(), minutes(timeout)
    given = {"agent": agent, "expect_minutes": minutes(expect), "due": due, "key": key}
    text = _attach_files(overseer, agent, text_argument(request, keep_line_break=True), file or [])
    arguments, more = validated(tool.Arguments, given | {"request": text}), tool.OwnersTerms(check=check, value=value)
    result: Any = (
        tool.run(overseer, arguments, more) if after is None else tool.run_after(overseer, arguments, more, after)
    )
    if result.get("state") != "waiting":
        _report_opened(call, overseer, result, wait or bool(timeout), timeout_minutes)
    elif wait or timeout:
        wait_for(call, overseer, result["id"], timeout_minutes, {})
    else:
        call.answer(result, f"{result['id']}: {result['standing']}.")


def _attach_files(overseer: "Overseer", agent: str, request: str, files: list[Path]) -> str:
    """Copy files into the addressee's room, and return the request with their paths appended."""
    from coop_substrate.membership.enrol import provision_new_members
    from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, check_text
    from quartermaster.tools.addressees import resolve_addressee

    if not files:
        return request
    check_text(request, "request")
    provision_new_members(overseer.home.coop, overseer.roster)
    room, contents = resolve_addressee(overseer, agent)[1], []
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


def _report_opened(
    call: Call, overseer: "Overseer", result: "DelegateResult", wait: bool, timeout_minutes: float | None
) -> None:
    """Print a newly opened assignment with its normal and deadline, then wait for it if asked to."""
    from datetime import timedelta

    from coop_substrate.formats.times import format_duration
    from quartermaster.ledger.status_text import describe_normal, local_time

    said = _describe_sent(result, "asked")
    with overseer.ledger.reading():
        terms = overseer.ledger.get(result["id"]).terms
    if normal := result["expect_minutes"]:
        source = f" ({describe_normal(terms)})" if terms.expect_source == "learned" else ""
        said += f" It is chased after {format_duration(timedelta(minutes=normal))} of silence{source}."
    elif not result["agent"]:
        said += " The first of them that is free takes it."
    elif not wait:
        said += " With no --expect it is not chased, as its pace is not yet known."
    if result["due_at"]:
        said += f" Due {local_time(result['due_at'], overseer.now(), overseer.config.timezone)}."
    if not wait:
        call.answer(result, said)
        return
    if not call.as_json:
        print_note(f"{said} {result.get('note', '')}".strip())
    wait_for(
        call,
        overseer,
        result["id"],
        timeout_minutes,
        {name: value for name, value in result.items() if name != "note"},
    )


@command(app, "follow-up", 'qm follow-up a-7 "yes, drop the old column too"')
def follow_up(
    call: Call,
    id: Id,
    text: TextArgument,
    amend: Annotated[bool, typer.Option("--amend", help="The text changes the work.")] = False,
    key: Key = None,
) -> None:
    """Answer an agent, chase it, or change the work."""
    from quartermaster.tools import registry

    given = {"id": id, "text": text_argument(text), "amend": amend, "key": key}
    result = registry.call(call.as_owner(), "follow_up", given)
    call.answer(result, describe_follow_up(result))


def describe_follow_up(result: Mapping[str, Any]) -> str:
    """Describe the result of a follow-up for the terminal."""
    did = {"chase": "chased", "answer": "answered", "amend": "sent the change to", "request": "asked"}[result["verb"]]
    said = _describe_sent(result, did)
    if "rebound_from" in result:
        said += f" The request was restated, since the room {result['rebound_from']} was re-made or left."
    return said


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
    from quartermaster.ledger.status_text import quoted
    from quartermaster.tools import registry
    from quartermaster.tools.owner import assignments

    overseer = call.as_owner()
    if cancel:
        result = assignments.cancel(overseer, id, summary)
    elif accept:
        result = assignments.accept(overseer, id, outcome or "done", summary)
    else:
        result = registry.call(
            overseer,
            "close_assignment",
            {"id": id, "message": message, "outcome": outcome, "summary": summary},
        )
    with overseer.ledger.reading():
        work = overseer.ledger.find(result["id"])
    if not (closed := work.closed if work else None):
        call.answer(result, f"{result['id']}: cancelled before it was asked.")
        return
    cited = f"{closed.message.nick}'s word at {closed.message.place}{'' if cancel else quoted(closed.message)}"
    call.answer(result, f"{result['id']}: closed as {result['outcome']}, on {cited}")


@command(app, "reassign", "qm reassign a-7 scout")
def reassign(
    call: Call, id: Id, agent: Annotated[str, typer.Argument(metavar="AGENT", autocompletion=complete_nick)]
) -> None:
    """Give open work to another agent, with its thread. The first is told to stop."""
    from quartermaster.tools.owner import assignments

    result = assignments.reassign(call.as_owner(), id, agent)
    call.answer(result, f"{result['id']}: passed to {result['agent']} ({short_form(str(result['message']))}).")


@command(app, "redo", 'qm redo a-7 "March is missing; file that too"')
def redo(
    call: Call,
    id: Id,
    text: TextArgument,
    expect: Expect = None,
    due: Due = None,
    key: Key = None,
    wait: Wait = False,
    timeout: Timeout = None,
) -> None:
    """Take up closed work again, as a new assignment with its thread."""
    from quartermaster.tools.owner import assignments

    overseer, timeout_minutes = call.as_owner(), minutes(timeout)
    result = assignments.redo(overseer, id, text_argument(text), expect_minutes=minutes(expect), due=due, key=key)
    _report_opened(call, overseer, result, wait or bool(timeout), timeout_minutes)
