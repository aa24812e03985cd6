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
MEMORY = "Your memory"

_MEMORY = """\
## Your memory

Keep what surprised you with `{coop} remember "one line" "the detail"`, and write to your next self with
`{coop} diary`. `{coop} recall WORDS` searches both. None of it is posted in any room."""

_CONTEXT_WARNING = """\
## Your context is filling up

You may go on; nothing forces you to stop. When you judge it time, bank what matters and run
`{coop} retire "your hand-off letter"`. After that turn an heir takes over your work, your queue and your memory."""

_KARMA = """\
## Karma

It is yours alone to spend, give or bequeath: see `{coop} karma --help`."""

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


def sections(inbox: Inbox, member: Member, coop: str) -> dict[str, str]:
    """Return the briefing's lasting sections by title. One that does not apply is empty."""
    root = inbox.rooms.root
    karma, agreement = _read_karma(root, member.nick), guidance.agreement(root)
    banked = "\n".join(guidance.calibrations(root)[-MOST_CALIBRATIONS:])
    return {
        "How we work together": "#" + agreement if agreement.startswith("# ") else agreement,
        "What your peers have caught": banked and f"What your peers have caught, in their words:\n{quoted(banked)}",
        MEMORY: _memory(root, member, coop, INDEX_LINES + karma.get("index_lines", 0)),
        "Your line": _lineage(inbox, member),
        "Karma": _KARMA.format(coop=coop) if "balance" in karma and not member.heir else "",
        "Your context is filling up": _CONTEXT_WARNING.format(coop=coop) if _high_fill(inbox, member) else "",
    }


def figures(inbox: Inbox, member: Member) -> list[str]:
    """Return a line each for the agent's karma and for how full its context is, where they apply."""
    karma, fill = _read_karma(inbox.rooms.root, member.nick), _high_fill(inbox, member)
    lines = [f"Karma: You hold {karma['balance']}."] if "balance" in karma and not member.heir else []
    return lines + ([f"Your context is {fill:.0%} full."] if fill else [])


def _high_fill(inbox: Inbox, member: Member) -> float:
    """Return how full the agent's context is, if it should think of retiring. Else 0."""
    fill = inbox.note(notes.CONTEXT_FILL) or 0
    return fill if fill >= CONTEXT_WARNING_FILL and not (member.heir or member.workspace) else 0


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
    with suppress(OSError), Folder.open(root.home(member.nick), "lineage") as lineage:
        letter = memory.read_text(lineage, "LINEAGE.md").partition("\n---\n")[0].strip()
        text += "\n\n" + quoted(excerpt(letter, 20_000))
    return text
