"""Commands for talking to the overseer: `qm say`, `chat`, `inbox`, `answer`, `ask-back`, `mcp` and `notify test`."""

import sys
from typing import Annotated, Any

import typer

from coop_substrate.cli.arguments import text_argument
from coop_substrate.formats.times import iso, parse_wait
from quartermaster.cli.completion import IfVersion, TextArgument, complete_answerable
from quartermaster.cli.display import catch_up_with_progress, show_unreachable
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import Cell, table

app = group("")
notify_app = group("Notices to your phone.")


@command(app, "say", 'qm say "ask librarian to file the receipts within 2h"')
def say(
    call: Call, text: Annotated[list[str], typer.Argument(metavar="TEXT", help="Your words, or - to read stdin.")]
) -> None:
    """Say one thing to the overseer, and print its reply."""
    call.perform("say", text=text_argument(" ".join(text)))


@command(app, "chat", "qm chat")
def chat(call: Call) -> None:
    """Talk with the overseer, and see news as it comes."""
    from quartermaster.cli.chat import piped_chat, terminal_chat

    call.as_owner()
    if sys.stdin.isatty() and sys.stdout.isatty() and not call.as_json:
        terminal_chat(call)
    else:
        piped_chat(call)


@command(app, "inbox", "qm inbox --snooze a-7 --for 2h")
def inbox(
    call: Call,
    dismiss: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Hide an item until something new happens to it.")
    ] = None,
    snooze: Annotated[list[str] | None, typer.Option(metavar="ID", help="Hide an item for a while.")] = None,
    duration: Annotated[
        str, typer.Option("--for", "--until", metavar="D|TIME", help='How long to snooze: 2h, or "tomorrow 9am".')
    ] = "1h",
    unhide: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Bring back an item that was dismissed or snoozed.")
    ] = None,
    all: Annotated[bool, typer.Option("--all", "-a", help="Dismissed and snoozed items too.")] = False,
) -> None:
    """List all that needs you, each with the command that answers it."""
    from quartermaster.ledger import permission_text, permissions, versions
    from quartermaster.ledger.owner_inbox import Need, dedupe_needs, list_needs
    from quartermaster.ledger.status_text import local_time

    overseer = call.overseer()
    parse_wait(duration, overseer.now(), overseer.config.timezone)  # A bad one is refused before any is dismissed.
    for id in dict.fromkeys(dismiss or ()):
        call.run("dismiss", id=id)
    for id in dict.fromkeys(unhide or ()):
        call.run("unhide", id=id)
    snoozed = [call.run("snooze", id=id, duration=duration) for id in dict.fromkeys(snooze or ())]
    observation = catch_up_with_progress(overseer)
    with overseer.ledger.reading():
        everything, shown = list_needs(overseer, with_set_aside=True), list_needs(overseer, with_set_aside=all)
        version = {need.id: versions.current(overseer.ledger, need.id) for need in shown}
        held = {need.id: permissions.get(overseer, need.id) for need in shown if need.kind == "permission"}
        details = {id: permission_text.as_json(overseer, permission) for id, permission in held.items()}
    items = [
        {name: value for name, value in need.as_json().items() if name != "key"}
        | {"version": version[need.id], **details.get(need.id, {})}
        for need in shown
    ]
    hidden = len(everything) - len(shown)
    result = {
        "ok": True,
        "checked_at": iso(observation.at),
        "items": items,
        "set_aside": hidden,
        **({"snoozed_until": {item["id"]: item["until"] for item in snoozed}} if snoozed else {}),
        "unreachable": observation.unreachable,
    }

    def commands(need: Need) -> str:
        # A question's id names just that question, but an assignment may ask another before the command is typed.
        is_bound = need.id.startswith("a-") and need.steps and need.steps[0].action in ("answer", "follow_up", "accept")
        return f"{need.command} --if-version {version[need.id]}" if is_bound and len(need.steps) == 1 else need.command

    def show(result: dict[str, Any]) -> None:
        for said in call.done:
            print(said)
        others = [need for need in dedupe_needs(shown) if need.id not in held]
        table(("ID", "Agent", "What"), [(need.id, need.agent, Cell(need.text, more=commands(need))) for need in others])
        for number, asked in enumerate(permission.asked for permission in held.values()):  # A table would rewrap them.
            expires = local_time(asked.until, overseer.now(), overseer.config.timezone)
            print("\n" * bool(others or number) + permission_text.for_a_notice(asked))
            print(permission_text.how_to_answer(asked, expires))
        show_unreachable(result)
        ending = ["" if shown else "Nothing needs you.", f"{hidden} set aside; --all lists them." if hidden else ""]
        print(" ".join(filter(None, ending)), end="\n" if any(ending) else "")

    call.answer(result, show)


@command(app, "answer", "qm answer q-3 2")
def answer(
    call: Call,
    id: Annotated[
        str, typer.Argument(metavar="ID", help="An assignment or a question.", autocompletion=complete_answerable)
    ],
    text: TextArgument,
    if_version: IfVersion = None,
) -> None:
    """Answer an agent, or a question by option number or whole text."""
    call.perform("answer", id=id, text=text_argument(text), if_version=if_version)


@command(app, "ask-back", 'qm ask-back q-3 "which customers?"')
def ask_back(
    call: Call,
    id: Annotated[str, typer.Argument(metavar="ID", help="A question.", autocompletion=complete_answerable)],
    text: TextArgument,
    if_version: IfVersion = None,
) -> None:
    """Ask an agent about its question, without answering it."""
    call.perform("ask_back", id=id, text=text_argument(text), if_version=if_version)


@command(app, "mcp", "claude mcp add quartermaster -- qm mcp --home ~/fleet")
def mcp(
    call: Call,
    desk_turn: Annotated[str | None, typer.Option(hidden=True)] = None,
    goal: Annotated[str, typer.Option(hidden=True)] = "",
) -> None:
    """Serve the six tools over MCP on stdio."""
    from coop_substrate.runtimes.briefing.north_star import hard_nos_first
    from quartermaster.desk.brains.toolbox import BrainTurn, Toolbox
    from quartermaster.mcp.server import serve

    overseer = call.as_owner()
    if desk_turn:
        citation, _, peer = desk_turn.partition(" ")
        serve(Toolbox.for_model(overseer, BrainTurn(citation, peer, goal)), None)
    else:
        serve(Toolbox(overseer), hard_nos_first(overseer.home.charter()))


@command(notify_app, "test", "qm notify test")
def test(call: Call) -> None:
    """Send a test notice to each target, quiet hours or not."""
    call.perform("notify_test")
