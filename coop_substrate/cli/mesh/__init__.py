"""Declare the `coop mesh` commands. Each one's module is imported only when it runs."""

import argparse
from collections.abc import Callable

from coop_substrate.cli import parsing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from coop_substrate.cli.parsing import Commands


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or len(text) > 9 or int(text) < least:
            raise argparse.ArgumentTypeError(f"should be a whole number from {least} up")
        return int(text)

    return number


def _command(commands: "Commands", name: str, handler: str, summary: str, example: str) -> argparse.ArgumentParser:
    return parsing.command(commands, name, f"mesh.{handler}", summary, f"coop mesh {example}")


def _on_edge(commands: "Commands", name: str, handler: str, summary: str, example: str) -> argparse.ArgumentParser:
    parser = _command(commands, name, handler, summary, example)
    parser.add_argument("peer", metavar="PEER")
    return parser


def _group(commands: "Commands", name: str, summary: str) -> "Commands":
    return parsing.subcommands(commands.add_parser(name, help=summary, description=summary))


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--conversations", metavar="DIR", help="the conversations folder; the coop's by default")
    parser.add_argument("--topology", metavar="NAME|FILE", help="needed if several are in use, or none is yet")
    commands = parsing.subcommands(parser)
    _define_participants(commands)
    _define_conversation(commands)
    _define_turn(_group(commands, "turn", "Take a turn step by step, or repair one."))
    _define_archive(_group(commands, "archive", "Move old sections out of a transcript."))
    condense = _on_edge(commands, "condense", "archives:condense", "Fold archives into one summary.", "condense coder")
    condense.add_argument("--depth", metavar="N", type=_at_least(0), default=0, help="of those to fold; 0 by default")
    condense.add_argument("--limit", metavar="N", type=_at_least(2), default=4, help="how many; 4 by default")
    _define_search(_group(commands, "search", "Look through a topology's transcripts and archives."))


def _define_participants(commands: "Commands") -> None:
    create = _command(
        commands, "create", "participants:create", "Put agents on a graph.", "create ring scout coder critic"
    )
    shapes = ("pair", "ring", "star", "petersen")
    create.add_argument("shape", metavar="SHAPE", choices=shapes, help=", ".join(shapes))
    create.add_argument("nicks", metavar="NICK", nargs="*")
    create.add_argument("--name", help="what to call the topology; its shape by default")

    _command(commands, "show", "participants:show", "Draw the graph, and say whose turn each edge is.", "show")

    init = _command(commands, "init", "participants:init", "Take a name for this terminal session.", "init scout")
    init.add_argument("name", metavar="NAME")
    init.add_argument("on", metavar="TOPOLOGY", nargs="?")
    init.add_argument("--force", action="store_true", help="take the name over from wherever it is live")

    _command(commands, "exit", "participants:leave", "Archive what is due, and give up this session's name.", "exit")
    _command(commands, "who", "participants:who", "Say who you are, and which names are live.", "who")
    _command(commands, "gc", "participants:gc", "Remove ended sessions' records and abandoned drafts.", "gc")

    speaker = _command(commands, "speaker", "participants:speaker", "Show or set the human at the keyboard.", "speaker")
    either = speaker.add_mutually_exclusive_group()
    either.add_argument("name", metavar="NAME", nargs="?")
    either.add_argument("--clear", action="store_true", help="nobody is, so nothing is recorded")

    dot = _on_edge(commands, "dot", "participants:dot", "Rate another participant.", "dot coder clarity=8 depth=6")
    dot.add_argument("scores", metavar="AXIS=SCORE", nargs="+", help="scores are from 1 to 10")
    dot.add_argument("--note", default="", help="why")

    _command(commands, "dots", "participants:ratings", "List everyone's rating and believability.", "dots")


def _define_conversation(commands: "Commands") -> None:
    send = _on_edge(commands, "send", "conversation:send", "Say something and hand over.", 'send coder "Is it safe?"')
    send.add_argument("text", metavar="TEXT", nargs="+", help=parsing.TEXT_HELP)
    send.add_argument("--topic", default="message", help="a few words for the section's heading")
    send.add_argument("--park", action="store_true", help="it needs no answer")

    read = _on_edge(commands, "read", "conversation:read", "Print a conversation.", "read coder")
    read.add_argument("--all", action="store_true", help="with its archived sections")

    brief = _command(
        commands, "brief", "conversation:brief", "Print the prompt that a turn of yours gets.", "brief coder"
    )
    brief.add_argument("peer", metavar="PEER", nargs="?")

    run = _command(commands, "run", "conversation:run", "Have your program take the turns that are yours.", "run")
    run.add_argument("peers", metavar="PEER", nargs="*")

    watch = _command(commands, "watch", "conversation:watch", "Keep taking your turns as they come.", "watch --notify")
    watch.add_argument("peers", metavar="PEER", nargs="*")
    watch.add_argument("--notify", action="store_true", help="only say when it is your turn")
    watch.add_argument("--once", action="store_true", help="exit after the first turn")

    summary = "Record an exchange between the speaker and you."
    record = _command(commands, "record-turn", "conversation:record_turn", summary, "record-turn --stdin < turn.json")
    record.add_argument("--stdin", action="store_true", required=True, help='read {"user": ..., "assistant": ...}')
    record.add_argument("--key", default="", help="tells a real repeat of the same words from a retry")

    summary = "Have your attached terminal's hooks record every exchange."
    hooks = _command(commands, "recording", "conversation:switch_recording", summary, "recording on")
    hooks.add_argument("action", metavar="on|off", choices=("on", "off"))


def _define_turn(commands: "Commands") -> None:
    def step(name: str, summary: str, more: str = "") -> argparse.ArgumentParser:
        return _on_edge(commands, name, f"turn:{name}", summary, f"turn {name} coder {more}".strip())

    step("init", "Begin a conversation. FIRST is you by default.").add_argument("first", metavar="FIRST", nargs="?")
    step("peek", "Say whose turn it is, and who has the lock.")
    step("lock", "Take the lock, to append a section by hand.")
    step("flip", "Hand over to where the last arrow points.", "coder").add_argument("next", metavar="NEXT")
    step("park", "Put the conversation to rest.")
    step("resume", "Resume a parked one. FIRST is you by default.").add_argument("first", metavar="FIRST", nargs="?")
    unlock = step("unlock", "Give up your lock.")
    unlock.add_argument("--force-stale", action="store_true", help="also another's, if its process has ended")
    recover = step("recover", "Say what an interrupted write left to repair.", "--apply")
    recover.add_argument("--apply", action="store_true", help="repair it")


def _define_archive(commands: "Commands") -> None:
    def step(name: str, summary: str, more: str = "", function: str = "") -> argparse.ArgumentParser:
        return _on_edge(commands, name, f"archives:{function or name}", summary, f"archive {name} coder {more}".strip())

    plan = step("plan", "Say what a seal would take, and whether one is due.")
    seal = step("seal", "Seal the older sections, leaving their summary for you to finish.")
    commit = step("commit", "Check a finished summary, and index its archive.", "arch_L_20270131170000_1c9d4ab2")
    commit.add_argument("id", metavar="ID")
    auto = step("auto", "Seal and commit, with a summary that needs no model.")
    for parser in (plan, seal, auto):
        parser.add_argument("--keep", metavar="N", type=_at_least(1), default=4, help="sections to leave; 4 by default")
    for parser in (seal, auto):
        parser.add_argument("--force", action="store_true", help="even though the conversation is not parked")
    step("list", "List a conversation's archives.", function="listing")
    step("verify", "Check that every archive is there and unaltered.")


def _define_search(commands: "Commands") -> None:
    grep = _command(commands, "grep", "search:grep", "Find sections that hold every word.", "search grep rollback")
    grep.add_argument("text", metavar="WORDS", nargs="+")
    grep.add_argument("--regex", action="store_true", help="WORDS is a regular expression")
    grep.add_argument("--limit", metavar="N", type=_at_least(1), default=20, help="hits to print; 20 by default")
    listing = _command(commands, "list", "archives:listing", "List the archives of every edge.", "search list")
    for parser in (grep, listing):
        parser.add_argument("--peer", help="only your conversation with this neighbour")
    for name, summary in (("describe", "Print an archive's summary."), ("expand", "Print an archive's sections.")):
        example = f"search {name} arch_L_20270131170000_1c9d4ab2"
        _command(commands, name, f"search:{name}", summary, example).add_argument("id", metavar="ID")
