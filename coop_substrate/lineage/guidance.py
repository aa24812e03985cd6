"""Guidance shared by all agents: the collaboration agreement, and the calibrations that they have recorded."""

import os
from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.lineage.memory import check_note, read_text
from coop_substrate.roster.paths import Root
from coop_substrate.system import clock
from coop_substrate.system.nofollow import Folder
from coop_substrate.system.toml_file import read_edited

_SHIPPED = os.path.join(os.path.dirname(os.path.abspath(__file__)), "agreement.md")
_CALIBRATIONS_FILE = "calibrations.md"


def agreement_path(root: Root) -> str:
    return os.path.join(root.path, "AGREEMENT.md")


def agreement(root: Root) -> str:
    """Return the agreement's text: the owner's copy, or the shipped one where that is not readable."""
    try:
        return read_edited(agreement_path(root) if os.access(agreement_path(root), os.R_OK) else _SHIPPED).strip()
    except Refusal as refusal:
        return f"The agreement could not be read. {refusal.reason}"


def add_calibration(root: Root, nick: str, text: str) -> str:
    """Append a calibration to the agent's file, and return the file's path.

    Each agent has its own file, so a line's author is clear even across sandboxes.
    """
    check_note(text, "calibration")
    if len(text) > 500:
        raise Refusal(
            "too_long", "A calibration is in every briefing, so keep it to 500 characters. Nothing was written."
        )
    with Folder.open(root.path, "mail", "sessions", nick.lower(), make=True) as own:
        own.lock()
        earlier = read_text(own, _CALIBRATIONS_FILE).splitlines()
        own.write(
            _CALIBRATIONS_FILE,
            "".join(f"{line}\n" for line in [*earlier, f"- {clock.now():%Y-%m-%dT%H:%MZ} {one_line(text, 501)}"]),
        )
    return f"mail/sessions/{nick.lower()}/{_CALIBRATIONS_FILE}"


def calibrations(root: Root) -> list[str]:
    """Return every agent's calibrations, oldest first, each ending with its author."""
    found = []
    with suppress(OSError), Folder.open(root.mail, "sessions") as sessions:
        for nick in sessions.folders():
            with suppress(OSError), sessions.below(nick) as own:
                found += [
                    f"{one_line(line, 540)} ({nick})"
                    for line in read_text(own, _CALIBRATIONS_FILE).splitlines()
                    if line.strip()
                ]
    return sorted(found)
