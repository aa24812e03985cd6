"""Build the briefing's sections that outlive a conversation: the team's agreement, memory, lineage and karma."""

from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt, quoted
from coop_substrate.inbox import Inbox, notes
from coop_substrate.lineage import guidance, memory
from coop_substrate.roster.generations import forebears
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.system.nofollow import Folder
from coop_substrate.system.state_file import StateFormat

INDEX_LINES = 50
MOST_CALIBRATIONS = 20
CONTEXT_WARNING_FILL = 0.75

_MEMORY = """\
## Your memory

Keep what surprised you with `{coop} remember "one line" "the detail"`, and write to your next self with
`{coop} diary`. `{coop} recall WORDS` searches both. None of it is posted in any room."""

_CONTEXT_WARNING = """\
## Your context is {fill:.0%} full

You may go on; nothing forces you to stop. When you judge it time, bank what matters and run
`{coop} retire "your hand-off letter"`. After that turn an heir takes over your work, your queue and your memory."""

_KARMA = """\
## Karma

You hold {balance}. It is yours alone to spend, give or bequeath: see `{coop} karma --help`."""

_KARMA_FILE = StateFormat()


def write_karma(root: Root, nick: str, *, balance: int, index_lines: int) -> None:
    """Store an agent's balance, and how many lines of its memory's index it has bought, if either has changed."""
    if (karma := {"balance": balance, "index_lines": index_lines}) != _read_karma(root, nick):
        root.make_agent_run_dir(nick)
        _KARMA_FILE.write(root.agent_run_path(nick, "karma.json"), karma, durable=False)


def _read_karma(root: Root, nick: str) -> dict[str, int]:
    """Return what `write_karma` stored. Empty if that can't be read: it is only a copy, and the next tick writes it."""
    with suppress(OSError, Refusal):
        return _KARMA_FILE.read(root.agent_run_path(nick, "karma.json")) or {}
    return {}


def sections(inbox: Inbox, member: Member, coop: str) -> list[str]:
    """Return the briefing's lasting sections. One that does not apply is an empty string."""
    root, fill = inbox.rooms.root, inbox.note(notes.CONTEXT_FILL) or 0
    karma = _read_karma(root, member.nick)
    return [
        _agreement(root),
        _memory(root, member, coop, INDEX_LINES + karma.get("index_lines", 0)),
        _lineage(inbox, member),
        _KARMA.format(coop=coop, **karma) if "balance" in karma and not member.heir else "",
        _CONTEXT_WARNING.format(coop=coop, fill=fill) if fill >= CONTEXT_WARNING_FILL and not member.heir else "",
    ]


def _agreement(root: Root) -> str:
    text, banked = guidance.agreement(root), guidance.calibrations(root)[-MOST_CALIBRATIONS:]
    lessons = "What your peers have caught, in their words:\n" + quoted("\n".join(banked)) if banked else ""
    return "\n\n".join(filter(None, ["#" + text if text.startswith("# ") else text, lessons]))


def _memory(root: Root, member: Member, coop: str, most: int) -> str:
    lines = memory.index(root, member.nick)
    more = f"{len(lines) - most} older ones are not listed." if len(lines) > most else ""
    return "\n\n".join(filter(None, [_MEMORY.format(coop=coop), "\n".join(lines[-most:]), more]))


def _lineage(inbox: Inbox, member: Member) -> str:
    root = inbox.rooms.root
    if member.heir:
        return f"## You have retired\n\n{member.heir} has your work. Answer what you are asked, and take on nothing."
    if not (elders := forebears(root, member.nick)):
        return ""
    text = f"## Your line\n\nYou follow {', '.join(elders)}, whose open work is now yours. Ask them in the room elders."
    if not (
        (conversation := inbox.note(notes.CONVERSATION)) and conversation["id"]
    ):  # A conversation that goes on has had the letter.
        with suppress(OSError), Folder.open(root.home(member.nick), "lineage") as lineage:
            text += "\n\n" + quoted(
                excerpt(memory.read_text(lineage, "LINEAGE.md").partition("\n---\n")[0].strip(), 20_000)
            )
    return text
