"""Commands that create and change assignments: delegate, follow-up, heard, close, reassign, priority and redo."""

from pathlib import Path
from typing import Annotated

import typer

from coop_substrate.cli.arguments import text_argument
from quartermaster.cli.completion import Id, IfVersion, TextArgument, complete_id, complete_nick
from quartermaster.cli.frame import Call, command, group, minutes, print_note
from quartermaster.cli.wait import Timeout, wait_for

app = group("")

Agent = Annotated[str, typer.Argument(metavar="AGENT", help="A nick, or a team's room.", autocompletion=complete_nick)]
Request = Annotated[str, typer.Argument(metavar="REQUEST", help="What to do, or - to read it from stdin.")]
Check = Annotated[str | None, typer.Option(metavar="NAME", help="One of your [checks], to be run on `done`.")]
Reviewer = Annotated[
    str | None,
    typer.Option(metavar="NICK", help="Another agent, who must approve the result.", autocompletion=complete_nick),
]
Value = Annotated[int | None, typer.Option(metavar="N", min=1, max=10**12, help="What it ships, in karma.")]
Expect = Annotated[str | None, typer.Option(metavar="DURATION", help="The normal silence, after which it is chased.")]
Due = Annotated[str | None, typer.Option(metavar="D|TIME", help='A deadline: 2h, 5pm, EOD, "tomorrow 9am" or "jan 5".')]
Project = Annotated[str | None, typer.Option(metavar="NAME", help='The project, if not the agent\'s own; "" for none.')]
Key = Annotated[str | None, typer.Option(metavar="K", help="Makes a retry safe: one key, one message.")]
Wait = Annotated[bool, typer.Option("--wait", help="Then wait for it, as `qm wait` does.")]
_LEVEL_HELP = "urgent, high, normal or low. An agent takes the most urgent work first."
_MESSAGE_HELP = "The message to cite."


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
        list[str] | None,
        typer.Option(
            metavar="ID",
            help="Hold it until that is accepted, and add its result. Repeat it to wait for several.",
            autocompletion=complete_id,
        ),
    ] = None,
    priority: Annotated[str | None, typer.Option(metavar="LEVEL", help=_LEVEL_HELP)] = None,
    reviewer: Reviewer = None,
    project: Project = None,
    value: Value = None,
    key: Key = None,
    wait: Wait = False,
    timeout: Timeout = None,
) -> None:
    """Ask an agent to do something."""
    text = text_argument(request, keep_line_break=True)
    terms = {"expect": expect, "due": due, "key": key, "check": check, "after": after, "value": value, "files": file}
    _ask(
        call,
        "delegate",
        {"agent": agent, "request": text, "priority": priority, "reviewer": reviewer, "project": project, **terms},
        wait,
        timeout,
    )


def _ask(call: Call, action: str, given: dict[str, object], wait: bool, timeout: str | None) -> None:
    """Call an action that opens an assignment. Print its result or, if asked to, wait for the work."""
    from quartermaster.tools.delegate import describe_request

    timeout_minutes = minutes(timeout)
    if not (wait or timeout):
        call.perform(action, **given)
        return
    result = call.run(action, **given)
    opened = {} if result.get("state") == "waiting" else {name: result[name] for name in result if name != "note"}
    if opened and not call.as_json:
        said = describe_request(call.context(action), None, result, will_wait=True)
        print_note(f"{said} {result.get('note', '')}".strip())
    wait_for(call, call.overseer(), result["id"], timeout_minutes, opened)


@command(app, "follow-up", 'qm follow-up a-7 "yes, drop the old column too"')
def follow_up(
    call: Call,
    id: Id,
    text: TextArgument,
    amend: Annotated[bool, typer.Option("--amend", help="The text changes the work.")] = False,
    key: Key = None,
    if_version: IfVersion = None,
) -> None:
    """Answer an agent, chase it, or change the work."""
    call.perform("follow_up", id=id, text=text_argument(text), amend=amend, key=key, if_version=if_version)


@command(app, "heard", "qm heard a-7 --message librarian:12")
def heard(call: Call, id: Id, message: Annotated[str, typer.Option(metavar="ROOM:LINE", help=_MESSAGE_HELP)]) -> None:
    """Count an agent's untagged message as its word on an assignment."""
    call.perform("heard", id=id, message=message)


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
    if_version: IfVersion = None,
) -> None:
    """Close an assignment on a message, or cancel it."""
    if (message is not None) + accept + cancel != 1 or (cancel and outcome not in (None, "cancelled")):
        raise typer.BadParameter("give one of --message ROOM:LINE [--outcome O], --accept or --cancel.")
    if message and if_version:
        raise typer.BadParameter(
            "--if-version goes with --accept or --cancel. A close on --message names its own evidence."
        )
    if cancel:
        call.perform("cancel", id=id, summary=summary, if_version=if_version)
    elif accept:
        call.perform("accept", id=id, outcome=outcome or None, summary=summary, if_version=if_version)
    else:
        call.perform("close_assignment", id=id, message=message, outcome=outcome, summary=summary)


@command(app, "reassign", "qm reassign a-7 scout")
def reassign(
    call: Call,
    id: Id,
    agent: Annotated[str, typer.Argument(metavar="AGENT", autocompletion=complete_nick)],
    if_version: IfVersion = None,
) -> None:
    """Give open work to another agent, with its thread. The first is told to stop."""
    call.perform("reassign", id=id, agent=agent, if_version=if_version)


@command(app, "priority", "qm priority a-7 urgent")
def priority(call: Call, id: Id, level: Annotated[str, typer.Argument(metavar="LEVEL", help=_LEVEL_HELP)]) -> None:
    """Change how soon open or waiting work is taken."""
    call.perform("priority", id=id, level=level)


@command(app, "redo", 'qm redo a-7 "March is missing; file that too"')
def redo(
    call: Call,
    id: Id,
    text: Annotated[
        str | None,
        typer.Argument(metavar="TEXT", help="What to change, or - for stdin. Left out, the request is repeated."),
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NICK", help="Ask this agent or team instead.", autocompletion=complete_nick)
    ] = None,
    no_thread: Annotated[bool, typer.Option("--no-thread", help="Send only the text.")] = False,
    expect: Expect = None,
    due: Due = None,
    key: Key = None,
    wait: Wait = False,
    timeout: Timeout = None,
    if_version: IfVersion = None,
) -> None:
    """Have closed work done again, as a new assignment on the same terms."""
    options = {"agent": agent, "no_thread": no_thread, "expect": expect, "due": due, "key": key}
    _ask(
        call,
        "redo",
        {"id": id, "if_version": if_version, "text": text and text_argument(text), **options},
        wait,
        timeout,
    )
