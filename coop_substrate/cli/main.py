"""Parse the command line and dispatch it. Each command's module is imported only when it runs."""

import argparse
import atexit
import gc
import importlib
import os
import sys

from coop_substrate.cli import parsing
from coop_substrate.cli.output import print_refusal
from coop_substrate.cli.streams import OutputLost, run_guarded
from coop_substrate.formats.errors import Refusal, refusal_for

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
# The sections of `coop --help`. Every command is in one.
HELP_SECTIONS = {
    "Everyday": ("reply", "say", "read", "ask", "delegate", "brief", "watch", "workspace"),
    "Tasks, mail and karma": ("task", "mail", "karma", "tick", "mesh"),
    "Memory and succession": ("remember", "recall", "diary", "retire"),
    "Running a coop": ("init", "up", "run", "postman", "remote", "sandbox", "hook"),
}
# The handlers that change nothing, so that there is nothing to report if their output is lost.
ONLY_READING = (
    *("brief:brief", "lineage:recall", "task:list_", "mail:list_", "remote:list_", "sandbox:status"),
    *("mesh.participants:show", "mesh.participants:who", "mesh.participants:ratings", "mesh.turn:peek"),
    *("mesh.conversation:read", "mesh.conversation:brief", "mesh.archives:plan", "mesh.archives:listing"),
    *("mesh.archives:verify", "mesh.search:grep", "mesh.search:describe", "mesh.search:expand"),
)


def _say(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("room", metavar="ROOM")
    parser.add_argument("text", metavar="TEXT", nargs="+", help=parsing.TEXT_HELP)
    parser.add_argument("--key", help="posts with the same key count as one message, so a retry is safe")


def _reply(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    parser.add_argument("status", metavar="STATUS", help="ack, progress, blocked, paused, done, failed or declined")
    parser.add_argument("text", metavar="TEXT", nargs="*", help=parsing.TEXT_HELP)
    parser.add_argument(
        "--file",
        action="append",
        default=[],
        metavar="PATH",
        help="a file to hand over with it; repeat it for up to 20, of 50 MB in all",
    )
    parser.add_argument("--room", help="post here instead of looking for the room that holds the request")


def _read(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("room", metavar="ROOM", nargs="?")
    parser.add_argument("--all", action="store_true", help="print from the top, and keep your place")


def _watch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("room", metavar="ROOM", nargs="?")
    parser.add_argument("--once", action="store_true", help="exit after the first messages")
    parser.add_argument("--mine", action="store_true", help="race for unaddressed lines, and print only what is yours")


def _workspace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")


def _init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", nargs="?", help="by default COOP_ROOT, else ./coop")
    parser.add_argument("--owner", metavar="NICK", help="your nick; owner by default")


def _run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("nick", metavar="NICK")
    parser.add_argument("--once", action="store_true", help="handle what waits, then exit")


def _ask(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", nargs="+", help=parsing.TEXT_HELP)
    parser.add_argument("--option", action="append", default=[], help="an answer to offer; up to six")
    parser.add_argument("--gate", choices=("money", "customers", "direction", "hard-no"), help="which gate this is")
    parser.add_argument("--urgent", action="store_true", help="notify the owner even in quiet hours")
    parser.add_argument(
        "--for", dest="about", metavar="ID", help="the assignment that waits; by default the one in hand"
    )


def _delegate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help="a peer's nick, or a team's room")
    parser.add_argument("text", metavar="REQUEST", nargs="+", help=parsing.TEXT_HELP)
    parser.add_argument(
        "--for", dest="parent", metavar="ID", help="the assignment that it is part of; by default your only open one"
    )


def _remember(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("summary", metavar="SUMMARY")
    parser.add_argument("text", metavar="DETAIL", nargs="*", help=parsing.TEXT_HELP)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--name", help="write or replace the memory of this name")
    where.add_argument("--team", action="store_true", help="bank it as a calibration for every agent's briefing")


def _recall(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="WORDS", nargs="*")


def _diary(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", nargs="+", help=parsing.TEXT_HELP)


def _retire(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="LETTER", nargs="+", help=parsing.TEXT_HELP)


def _tick(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", metavar="start|stop", choices=("start", "stop"))
    parser.add_argument("--every", metavar="DURATION", default="5m", help="how often; 5m by default")


def _hook(parser: argparse.ArgumentParser) -> None:
    from coop_substrate.runner.terminal.clis import TERMINAL_CLIS

    parser.add_argument("event", metavar="EVENT", choices=_HOOK_EVENTS, help=", ".join(_HOOK_EVENTS))
    parser.add_argument("--cli", choices=tuple(TERMINAL_CLIS), help="which CLI is calling")


# Each command's handler, summary and example, and the function that declares its arguments.
_COMMANDS = {
    "say": ("speak:say", "Post a message in a room.", 'coop say workshop "@bee the build is green"', _say),
    "reply": ("speak:reply", "Give your word on an assignment.", 'coop reply a-7 done "14 filed"', _reply),
    "read": ("listen:read", "Print what is new in your rooms.", "coop read", _read),
    "watch": ("listen:watch", "Print others' messages as they arrive.", "coop watch --once", _watch),
    "workspace": (
        "workspace:workspace",
        "Make the folder of your work in a project ready, and print it.",
        "coop workspace a-7",
        _workspace,
    ),
    "init": ("host:init", "Make a coop that has no overseer.", "coop init --owner captain", _init),
    "up": ("host:up", "Run every launched agent and the postman, with no overseer.", "coop up", None),
    "postman": ("host:post_round", "Deliver the letters in the rooms' outboxes, once.", "coop postman", None),
    "run": ("run:run", "Be the runner of one launched agent.", "coop run librarian --once", _run),
    "ask": (
        "ask:ask",
        "Put a decision to the owner.",
        "coop ask --gate money 'Pay $90?' --option yes --option no",
        _ask,
    ),
    "delegate": (
        "delegate:delegate",
        "Have a peer do part of your work, and be woken with the result.",
        "coop delegate scout 'List the vendors' --for a-7",
        _delegate,
    ),
    "remember": (
        "lineage:remember",
        "Keep something that surprised you.",
        'coop remember "the staging database is shared" "A reset broke the demo. See [[deploys]]."',
        _remember,
    ),
    "recall": ("lineage:recall", "Search your memory and diary, or list the index.", "coop recall staging", _recall),
    "diary": ("lineage:diary", "Write to your next self.", 'coop diary "The parser is half done."', _diary),
    "retire": ("lineage:retire", "Ask for an heir, with your hand-off letter.", "coop retire - < letter.md", _retire),
    "brief": ("brief:brief", "Print who you are, your open work and how to reply.", "coop brief", None),
    "tick": ("speak:tick", "Be woken now and then to look around.", "coop tick start --every 10m", _tick),
    "hook": ("hook:hook", "Run by an attached CLI, with its event on stdin.", "coop hook stop < event", _hook),
}


def _command_list() -> str:
    """Format the commands for `coop --help`, section by section."""
    summaries = {name: entry[1] for name, entry in (*_COMMANDS.items(), *_GROUPS.items())}
    sections = [
        f"{title}:" + "".join(f"\n  {name:<11}{summaries[name]}" for name in names)
        for title, names in HELP_SECTIONS.items()
    ]
    return "\n\n".join(
        [*sections, parsing.QUOTING_HELP, "`coop COMMAND --help` gives a command's arguments and an example."]
    )


def build_parser(first_word: str | None = None) -> argparse.ArgumentParser:
    """Build the `coop` argument parser.

    Given the command line's `first_word`, build only what that needs, since agents run `coop` all day.
    """
    parser: argparse.ArgumentParser = parsing.Parser(
        prog="coop",
        usage="%(prog)s [-h] COMMAND ...",
        description="Talk in your rooms, as the agent named by COOP_NICK in the coop at COOP_ROOT.\n\n"
        + _command_list(),
        formatter_class=parsing.RawDescriptionFormatter,
    )
    commands = parser.add_subparsers(prog="coop", metavar="COMMAND", required=True, help=argparse.SUPPRESS)
    # Any other word is an error, or asks for help. Then every command is named, and no group is imported.
    is_known = first_word in _COMMANDS or first_word in _GROUPS
    for name, (handler, summary, example, declare) in _COMMANDS.items():
        if name == first_word or not is_known:
            command = parsing.command(commands, name, handler, summary, example)
            if declare:
                declare(command)
    for name, (module, summary) in _GROUPS.items():
        if name == first_word or not is_known:
            group = commands.add_parser(name, description=summary)
            if first_word in (None, name):
                importlib.import_module(f"coop_substrate.cli.{module}").define(group)
    return parser


def _dispatch() -> None:
    arguments = build_parser("".join(sys.argv[1:2])).parse_args()
    module, function = arguments.handler.split(":")
    try:
        getattr(importlib.import_module(f"coop_substrate.cli.{module}"), function)(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    except OutputLost as lost:
        if arguments.handler in ONLY_READING or (arguments.handler == "listen:read" and arguments.all):
            lost.done = ""
        raise
    except (Refusal, OSError) as error:
        print_refusal(refusal_for(error), as_json=arguments.json)
        sys.exit(1)


def main() -> None:
    """Run `coop` with the arguments in `sys.argv`."""
    run_guarded(_dispatch)


def program() -> None:
    """Run `main` as a process of its own, which starts and ends as quickly as it can."""
    gc.set_threshold(100_000)  # Importing makes many objects and no garbage, so the usual 700 only costs time.
    parsing.skip_translations()
    main()
    atexit.register(os._exit, 0)  # All is written by then, and freeing every module would be a tenth of `coop say`.
