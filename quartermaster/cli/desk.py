"""Commands for talking to the overseer: `qm say`, `chat`, `inbox`, `answer`, `mcp` and `notify test`."""

import sys
from typing import Annotated, Any

import typer

from coop_substrate.cli.arguments import text_argument
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import indented
from coop_substrate.formats.times import iso, parse_duration
from quartermaster.cli.completion import TextArgument, complete_answerable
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
    from quartermaster.desk import conversation

    handled = conversation.say(call.as_owner(), text_argument(" ".join(text)))
    call.answer(
        {"ok": True, "message": handled.citation, "reply": handled.reply, "did": handled.did},
        indented(handled.reply, "  "),
    )


@command(app, "chat", "qm chat")
def chat(call: Call) -> None:
    """Talk with the overseer, and see news as it comes."""
    from quartermaster.cli.chat import piped_chat, terminal_chat

    overseer = call.as_owner()
    if sys.stdin.isatty() and sys.stdout.isatty() and not call.as_json:
        terminal_chat(overseer)
    else:
        piped_chat(overseer, as_json=call.as_json)


@command(app, "inbox", "qm inbox --snooze a-7 --for 2h")
def inbox(
    call: Call,
    dismiss: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Hide an item until something new happens to it.")
    ] = None,
    snooze: Annotated[list[str] | None, typer.Option(metavar="ID", help="Hide an item for a while.")] = None,
    duration: Annotated[str, typer.Option("--for", metavar="DURATION", help="How long to snooze.")] = "1h",
    all: Annotated[bool, typer.Option("--all", "-a", help="Dismissed and snoozed items too.")] = False,
) -> None:
    """List all that needs you, each with the command that answers it."""
    from quartermaster.desk.inbox_actions import set_aside
    from quartermaster.ledger.owner_inbox import dedupe_needs, list_needs

    overseer = call.as_owner() if dismiss or snooze else call.overseer()
    observation = catch_up_with_progress(overseer)
    for ids, span in ((dismiss, None), (snooze, parse_duration(duration))):
        for id in dict.fromkeys(ids or ()):
            set_aside(overseer, id, span)
    with overseer.ledger.reading():
        everything, shown = list_needs(overseer, with_set_aside=True), list_needs(overseer, with_set_aside=all)
    items = [{name: value for name, value in need.as_json().items() if name != "key"} for need in shown]
    hidden = len(everything) - len(shown)
    result = {
        "ok": True,
        "checked_at": iso(observation.at),
        "items": items,
        "set_aside": hidden,
        "unreachable": observation.unreachable,
    }

    def show(result: dict[str, Any]) -> None:
        table(
            ("ID", "Agent", "What"),
            [(need.id, need.agent, Cell(need.text, more=need.command)) for need in dedupe_needs(shown)],
        )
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
) -> None:
    """Answer an agent, or a question by option number or whole text."""
    from quartermaster.cli.work import describe_follow_up
    from quartermaster.desk import inbox_actions

    result = inbox_actions.answer(call.as_owner(), id, text_argument(text))
    call.answer(result, indented(result["reply"], "  ") if "reply" in result else describe_follow_up(result))


@command(app, "mcp", "claude mcp add quartermaster -- qm mcp --home ~/fleet")
def mcp(call: Call, desk_turn: Annotated[str | None, typer.Option(hidden=True)] = None) -> None:
    """Serve the six tools over MCP on stdio."""
    from coop_substrate.formats.names import OVERSEER
    from quartermaster.desk.toolbox import BrainTurn, Toolbox
    from quartermaster.mcp.server import serve

    overseer = call.as_owner()
    brain = overseer.config.brain
    overseer.acting_as = f"{OVERSEER}/{brain.kind if desk_turn else 'mcp'}"
    if desk_turn:
        serve(Toolbox(overseer, BrainTurn(*desk_turn.split()), brain.steps), None)
    else:
        serve(Toolbox(overseer), overseer.home.charter())


@command(notify_app, "test", "qm notify test")
def test(call: Call) -> None:
    """Send a test notice to each target, quiet hours or not."""
    from quartermaster.home import secret_refs
    from quartermaster.notify import phone

    overseer, targets = call.as_owner(), []
    if not overseer.config.notify.urls:
        raise Refusal(
            "bad_config", f'No target is set. In {overseer.home.config}, put urls = ["ntfys://..."] under [notify].'
        )
    for reference in overseer.config.notify.urls:
        try:
            phone.send_notification(
                overseer, reference, "Quartermaster", "This is a test. Notices will reach you here."
            )
            targets.append({"target": secret_refs.label(reference), "ok": True})
        except Refusal as refusal:
            targets.append({"target": secret_refs.label(reference), **refusal.as_result()})
    lines = [f"{target['target']}: sent." if target["ok"] else str(target["reason"]) for target in targets]
    if any(not target["ok"] for target in targets):
        raise Refusal("notify_failed", "\n".join(lines), targets=targets)
    call.answer({"ok": True, "targets": targets}, "\n".join(lines))
