"""Build a model agent's prompt, from a fixed part that a conversation needs once, and the news."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from coop_substrate.formats.text import counted
from coop_substrate.inbox import Inbox, InboxLine
from coop_substrate.mail.letters import in_transit
from coop_substrate.roster.members import Member
from coop_substrate.runtimes.briefing import inheritance, instructions, work_text
from coop_substrate.runtimes.briefing.instructions import GATES, HOW_TO_REPLY, YOU, coop_as_typed
from coop_substrate.runtimes.briefing.work_text import new_messages
from coop_substrate.system import clock

__all__ = ["HOOK_CHARACTERS", "Prompt", "brief", "fixed_part", "new_messages", "reply_reminder", "turn_prompt"]

HOOK_CHARACTERS = 10_000  # Claude Code cuts what a hook gives it beyond this.
_MOST_NAMED = 5


class Prompt(NamedTuple):
    """A turn's prompt, and what its conversation has been told once it has read that."""

    text: str
    briefed: str


def turn_prompt(inbox: Inbox, member: Member, lines: list[InboxLine], briefed: str) -> Prompt:
    """Build the prompt that hands `lines` to a conversation, leaving out what that has been told already.

    `briefed` is from the last prompt that the conversation read, or "" if it is new or has been compacted.
    """
    told = dict(entry.partition("=")[::2] for entry in briefed.split(";") if entry)
    fixed, woken = _fixed_sections(inbox, member), [line.tag for line in lines if line.tag]
    # The agent writes its own memory, so a change there is no news to it.
    now_told = {title: _digest("" if title == inheritance.MEMORY else text) for title, text in fixed.items() if text}
    threads = [thread for thread in inbox.threads(woken) if not thread.ending]
    now_told |= {tag: told[tag] for tag in inbox.open_tags() if tag in told}
    now_told |= {thread.tag: _digest(*work_text.terms(inbox, thread.terms)) for thread in threads}
    if told:
        changed = [title for title in fixed if told.get(title) != now_told.get(title)]
        parts = [fixed[title] or f"## {title}\n\nThis no longer applies." for title in changed]
        parts = ["These parts of your briefing have changed.", *parts] if parts else []
        requested = {line.tag for line in lines if line.verb == "request"}
        untold = [thread for thread in threads if told.get(thread.tag) != now_told[thread.tag]]
        work = [work_text.assignment(inbox, thread, lines) for thread in untold if thread.tag not in requested]
        work += [_other_work(inbox, woken), *work_text.unreadable_rooms(inbox)]
        reminder = reply_reminder(inbox, member, [thread.tag for thread in threads])
    else:
        parts, reminder = [*fixed.values()], ""
        work = [work_text.open_work(inbox, member, lines, whole=woken, hold_back=True)]
    text = _joined(*parts, _present(inbox, member), *work, new_messages(inbox, lines), reminder)
    return Prompt(text, ";".join(f"{name}={digest}" for name, digest in now_told.items()))


def fixed_part(inbox: Inbox, member: Member, lines: Sequence[InboxLine] = ()) -> str:
    """Build what a conversation is told again when it is compacted during a turn, its open work included.

    `lines` are those of that turn. The work that they are about is given in full.
    """
    return _joined(
        "Your conversation was compacted, so here is your briefing again. Go on with what you were doing.",
        *_fixed_sections(inbox, member).values(),
        work_text.open_work(inbox, member, [], whole=[line.tag for line in lines], hold_back=True),
    )


def brief(inbox: Inbox, member: Member, new_lines: list[InboxLine] | None = None, *, most: int | None = None) -> str:
    """Build the whole briefing, ending with `new_lines` if there are any. It needs no earlier conversation.

    If it is over `most` characters, the open work and the hard nos come first, and the rest is cut or left out.
    """
    lines = new_lines or []
    work = work_text.open_work(inbox, member, lines, whole=[line.tag for line in lines])
    text = _joined(*_fixed_sections(inbox, member).values(), _present(inbox, member), work, new_messages(inbox, lines))
    return text if most is None or _length(text) <= most else _fitted(inbox, member, lines, most)


def reply_reminder(inbox: Inbox, member: Member, tags: list[str]) -> str:
    """Return a short reminder to give a status, for a conversation that has had the briefing already."""
    if not tags:
        return ""
    ending = "approve|reject" if (head := inbox.head(tags[-1])) and head.terms.review_of else "done"
    return f"When you stop, give a status: {coop_as_typed(member)} reply {tags[-1]} {ending}|blocked|failed - <<'EOF'"


def _fixed_sections(inbox: Inbox, member: Member) -> dict[str, str]:
    return instructions.sections(inbox, member) | inheritance.sections(inbox, member, coop_as_typed(member))


def _present(inbox: Inbox, member: Member) -> str:
    """Give the time, and the agent's figures that change from turn to turn."""
    coop = coop_as_typed(member)
    lines = [f"It is now {clock.now():%Y-%m-%dT%H:%MZ}.", *inheritance.figures(inbox, member)]
    if letters := in_transit(inbox.rooms.root, member.nick):
        lines.append(f"{counted(letters, 'mail')} to you can be fetched with `{coop} mail deliver`.")
    return "\n".join(lines)


def _other_work(inbox: Inbox, woken: list[str]) -> str:
    others = [tag for tag in inbox.open_tags() if tag not in woken]
    more = f" and {len(others) - _MOST_NAMED:,} more" if len(others) > _MOST_NAMED else ""
    return f"Also open: {', '.join(others[:_MOST_NAMED])}{more}. See `coop brief`." if others else ""


def _fitted(inbox: Inbox, member: Member, new_lines: list[InboxLine], most: int) -> str:
    """Build a briefing of at most `most` characters. Each of its main parts leaves a share for those that follow."""
    fixed = _fixed_sections(inbox, member)
    notice = f"This briefing was cut to fit. Run `{coop_as_typed(member)} brief` now for all of it."
    parts = [_cut(fixed.pop(YOU), most // 20), notice]
    shares = [
        (_hard_nos_first(fixed.pop(GATES)), most // 4),
        (new_messages(inbox, new_lines), most // 10),
        (fixed.pop(HOW_TO_REPLY), most // 4),
    ]

    def room() -> int:
        reserved = sum(min(_length(text), share) + len("\n\n") for text, share in shares)
        return most - _length(_joined(*parts)) - len("\n\n") - reserved

    parts.append(_open_work_within(inbox, member, new_lines, room()))
    while shares:
        parts.append(_cut(shares.pop(0)[0], room()))
    for section in (_present(inbox, member), *fixed.values()):
        parts += [section] if _length(section) <= room() else []
    return _joined(*parts)


def _open_work_within(inbox: Inbox, member: Member, new_lines: list[InboxLine], most: int) -> str:
    """Shorten each assignment's texts, and only then the list, until the open work fits."""
    steps = [(characters, work_text.MOST_LISTED) for characters in (work_text.REMINDER_CHARACTERS, 700, 300, 120, 60)]
    for characters, listed in (*steps, (60, 10), (60, 5)):
        if _length(text := work_text.open_work(inbox, member, new_lines, characters=characters, most=listed)) <= most:
            break
    return _cut(text, most)


def _hard_nos_first(gates: str) -> str:
    heading, *items = re.split(r"\n+(?=[-*] |#|\d+\. )|\n\n+", gates)
    return "\n".join([heading, *sorted(items, key=lambda item: not re.search(r"(?i)hard[ -]no", item))])


def _length(text: str) -> int:
    """Count characters as JavaScript does, where an emoji is two."""
    return len(text.encode("utf-16-le", "replace")) // 2


def _cut(text: str, most: int) -> str:
    if _length(text) <= most:
        return text
    return text.encode("utf-16-le", "replace")[: 2 * (most - 1)].decode("utf-16-le", "ignore") + "…" if most > 0 else ""


def _digest(*texts: str) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()[:12]


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
