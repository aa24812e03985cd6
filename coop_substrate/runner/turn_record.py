"""Keep a turn on record from before it starts until its outcome is posted, so that no job is ever run twice.

The record is a note in the inbox. A rebuilt inbox would take started work for new, so a launched agent's turn also
has a spare copy. That is in `coop/.state/`, so that it outlives the loss of all of `coop/run/`.
"""

import os
from dataclasses import fields
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.inbox import Inbox, notes
from coop_substrate.rooms.reply import check_tag
from coop_substrate.roster.generations import forebears
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.runtime import CANCELLED, CANNOT_START, Turn
from coop_substrate.system.files import remove
from coop_substrate.system.state_file import StateFormat


def _add_cause(stored: dict[str, Any]) -> dict[str, Any]:
    """Upgrade version 1, which had only the words of `trouble` to tell why a turn did not run to its end."""
    trouble = stored.get("trouble", "")
    cause = (
        CANCELLED if trouble == "its work was cancelled" else CANNOT_START if trouble.startswith("can't start") else ""
    )
    return stored | {"cause": cause}


_FORMAT = StateFormat(_add_cause)
_UNREPORTED = StateFormat()


def _spare_paths(root: Root, nick: str) -> tuple[str, str]:
    """Return where the spare copy is written, and where version 1 wrote it."""
    return root.state_path("started", nick.lower()), root.agent_run_path(nick, "started")


def save(inbox: Inbox, turn: Turn) -> None:
    inbox.set_note(notes.TURN, _FORMAT.stamp(vars(turn)))


def load(inbox: Inbox) -> Turn | None:
    if not (stored := inbox.note(notes.TURN)):
        return None
    known = _FORMAT.upgrade(stored, f"The turn in {inbox.nick}'s inbox")
    return Turn(**{field.name: known[field.name] for field in fields(Turn) if field.name in known})


def save_spare(root: Root, nick: str, turn: Turn) -> None:
    root.make_state_dir("started")
    _FORMAT.write(_spare_paths(root, nick)[0], vars(turn))


def load_spare(root: Root, nick: str) -> Turn | None:
    """Return the turn that the spare copy shows was cut off. Its lines went with the inbox."""
    for path in _spare_paths(root, nick):
        if stored := _FORMAT.read(path):
            try:
                return Turn(
                    str(stored["id"]),
                    [str(tag) for tag in stored["tags"]],
                    [],
                    0,
                    float(stored["started_at"]),
                    str(stored["runtime"]),
                    conversation=str(stored.get("conversation", "")),
                    permissions=dict(stored.get("permissions") or {}),
                )
            except (KeyError, TypeError, ValueError):
                raise Refusal(
                    "state_damaged", f"{path} is damaged. Delete it; the job that it stood for may then run again."
                ) from None
    return None


def has_spare(root: Root, nick: str) -> bool:
    return any(map(os.path.exists, _spare_paths(root, nick)))


def remove_spare(inbox: Inbox, turn: Turn) -> None:
    """Remove the spare copy of a turn whose outcome has been posted.

    A rebuilt inbox knows nothing of work whose room is missing, so nothing was posted on that. It is noted instead.
    """
    root = inbox.rooms.root
    for tag in turn.tags:
        if inbox.head(tag):
            remove(_unreported_path(root, tag))
        else:
            root.make_state_dir("unreported")
            _UNREPORTED.write(_unreported_path(root, tag), {"agent": inbox.nick})
    for path in _spare_paths(root, inbox.nick):
        remove(path)


def cut_off_unreported(inbox: Inbox) -> list[str]:
    """List the work, now back in the inbox, on which the agent or a forebear could not report being cut off."""
    root = inbox.rooms.root
    try:
        tags = [tag for tag in sorted(os.listdir(root.state_path("unreported"))) if inbox.head(tag)]
    except FileNotFoundError:
        return []
    noted = {tag: _UNREPORTED.read(_unreported_path(root, tag)) or {} for tag in tags}
    return [tag for tag in tags if noted[tag].get("agent") in (inbox.nick, *forebears(root, inbox.nick))]


def _unreported_path(root: Root, tag: str) -> str:
    return root.state_path("unreported", check_tag(tag))
