"""Parse the command line and dispatch it. Each command's module is imported only when it runs."""

import argparse
import importlib
import os
import sys

from coop_substrate.cli import parsing
from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.text import printable

# Each module's `define(parser)` declares the commands of its group.
_GROUPS = {
    "task": ("task", "Keep your own queue of tasks."),
    "mail": ("mail", "Send and fetch mail."),
    "karma": ("karma", "Spend, give and bequeath your karma."),
    "remote": ("remote", "Put this host's agent on Matrix."),
    "sandbox": ("sandbox", "Set up, check and enter the agents' sandboxes."),
    "mesh": ("mesh", "Take turns with your neighbours on a graph."),
}
_HOOK_EVENTS = ("session-start", "prompt", "permission", "tool", "stop", "wait", "session-end")


def build_parser(only_group: str | None = None) -> argparse.ArgumentParser:
    """Build the `coop` argument parser.

    With `only_group`, the other groups are listed but left empty, which avoids importing them.
    """
    parser = argparse.ArgumentParser(
        prog="coop",
        description="Talk in your rooms, as the agent named by COOP_NICK in the coop at COOP_ROOT.",
    )
    commands = parsing.subcommands(parser)

    def command(name: str, handler: str, summary: str, example: str) -> argparse.ArgumentParser:
        return parsing.command(commands, name, handler, summary, example)

    say = command("say", "speak:say", "Post a message in a room.", 'coop say workshop "@bee the build is green"')
    say.add_argument("room", metavar="ROOM")
    say.add_argument("text", metavar="TEXT", nargs="+", help=parsing.TEXT_HELP)
    say.add_argument("--key", help="posts with the same key count as one message, so a retry is safe")

    reply = command("reply", "speak:reply", "Give your word on an assignment.", 'coop reply a-7 done "14 filed"')
    reply.add_argument("id", metavar="ID")
    reply.add_argument("status", metavar="STATUS", help="ack, progress, blocked, paused, done, failed or declined")
    reply.add_argument("text", metavar="TEXT", nargs="*", help=parsing.TEXT_HELP)
    reply.add_argument("--room", help="post here instead of looking for the room that holds the request")

    read = command("read", "listen:read", "Print what is new in your rooms.", "coop read")
    read.add_argument("room", metavar="ROOM", nargs="?")
    read.add_argument("--all", action="store_true", help="print from the top, and keep your place")

    watch = command("watch", "listen:watch", "Print others' messages as they arrive.", "coop watch --once")
    watch.add_argument("room", metavar="ROOM", nargs="?")
    watch.add_argument("--once", action="store_true", help="exit after the first messages")
    watch.add_argument("--mine", action="store_true", help="race for unaddressed lines, and print only what is yours")

    init = command("init", "host:init", "Make a coop that has no overseer.", "coop init --owner captain")
    init.add_argument("dir", metavar="DIR", nargs="?", help="by default COOP_ROOT, else ./coop")
    init.add_argument("--owner", metavar="NICK", help="your nick; owner by default")
    command("up", "host:up", "Run every launched agent and the postman, with no overseer.", "coop up")
    command("postman", "host:post_round", "Deliver the letters in the rooms' outboxes, once.", "coop postman")

    run = command("run", "run:run", "Be the runner of one launched agent.", "coop run librarian --once")
    run.add_argument("nick", metavar="NICK")
    run.add_argument("--once", action="store_true", help="handle what waits, then exit")

    ask = command(
        "ask", "ask:ask", "Put a decision to the owner.", "coop ask --gate money 'Pay $90?' --option yes --option no"
    )
    ask.add_argument("text", metavar="TEXT", nargs="+", help=parsing.TEXT_HELP)
    ask.add_argument("--option", action="append", default=[], help="an answer to offer; up to six")
    ask.add_argument("--gate", choices=("money", "customers", "direction", "hard-no"), help="which gate this is")
    ask.add_argument("--urgent", action="store_true", help="buzz the owner even in quiet hours")
    ask.add_argument("--for", dest="about", metavar="ID", help="the assignment that waits; by default the one in hand")

    example = 'coop remember "the staging database is shared" "A reset broke the demo. See [[deploys]]."'
    remember = command("remember", "lineage:remember", "Keep something that surprised you.", example)
    remember.add_argument("summary", metavar="SUMMARY")
    remember.add_argument("text", metavar="DETAIL", nargs="*", help=parsing.TEXT_HELP)
    where = remember.add_mutually_exclusive_group()
    where.add_argument("--name", help="write or replace the memory of this name")
    where.add_argument("--team", action="store_true", help="bank it as a calibration for every agent's briefing")
    recall = command(
        "recall", "lineage:recall", "Search your memory and diary, or list the index.", "coop recall staging"
    )
    recall.add_argument("text", metavar="WORDS", nargs="*")
    diary = command("diary", "lineage:diary", "Write to your next self.", 'coop diary "The parser is half done."')
    diary.add_argument("text", metavar="TEXT", nargs="+", help=parsing.TEXT_HELP)
    retire = command(
        "retire", "lineage:retire", "Ask for an heir, with your hand-off letter.", "coop retire - < letter.md"
    )
    retire.add_argument("text", metavar="LETTER", nargs="+", help=parsing.TEXT_HELP)

    command("brief", "brief:brief", "Print who you are, your open work and how to reply.", "coop brief")

    tick = command("tick", "speak:tick", "Be woken now and then to look around.", "coop tick start --every 10m")
    tick.add_argument("action", metavar="start|stop", choices=("start", "stop"))
    tick.add_argument("--every", metavar="DURATION", default="5m", help="how often; 5m by default")

    hook = command("hook", "hook:hook", "Run by an attached CLI, with its event on stdin.", "coop hook stop < event")
    hook.add_argument("event", metavar="EVENT", choices=_HOOK_EVENTS, help=", ".join(_HOOK_EVENTS))
    hook.add_argument("--cli", choices=("claude", "codex"), help="which CLI is calling")
    for name, (module, summary) in _GROUPS.items():
        group = commands.add_parser(name, help=summary, description=summary)
        if only_group in (None, name):
            importlib.import_module(f"coop_substrate.cli.{module}").define(group)
    return parser


def main() -> None:
    parser = build_parser("".join(sys.argv[1:2]))
    arguments, rest = parser.parse_known_args()
    if rest and (not hasattr(arguments, "text") or any(word.startswith("--") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # argparse stops gathering the text at an option that stands before it.
        arguments.text += rest
    module, function = arguments.handler.split(":")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            getattr(importlib.import_module(f"coop_substrate.cli.{module}"), function)(arguments)
            sys.stdout.flush()
        except BrokenPipeError:
            os._exit(141)
        except OSError as error:
            raise refusal_for(error) from None
    except KeyboardInterrupt:
        sys.exit(130)
    except Refusal as refusal:
        if arguments.json:
            import json

            print(json.dumps(refusal.as_result()))
        else:
            print(printable(refusal.reason), file=sys.stderr)
        sys.exit(1)
