"""Phrase a next step so that the owner can take it at a remote desk, where there is no shell."""

import re

from coop_substrate.formats.names import DESK
from coop_substrate.rooms.folder import RoomFolder
from quartermaster.ledger.questions import Question
from quartermaster.overseer import Overseer

_MOST_OPTIONS_SPELLED = 3
_PHRASES = {
    r"qm answer (q-\d+) (.+)": r"\1 \2",
    r"qm answer (a-\d+) TEXT": r"\1: TEXT",
    r'qm follow-up (a-\d+) "try again"': r"answer \1: try again",
    r"qm close (a-\d+) --(accept|cancel)": r"\2 \1",
}


def _is_remote(overseer: Overseer) -> bool:
    return RoomFolder(overseer.home.coop, DESK).is_remote()


def phrase_command(overseer: Overseer, command: str) -> str:
    """Rephrase a `qm` command as what to say at a remote desk. At a local desk, return it unchanged."""
    if not _is_remote(overseer):
        return command
    for pattern, phrase in _PHRASES.items():
        if match := re.fullmatch(pattern, command):
            return f'at the desk, say "{match.expand(phrase)}"'
    return f"in a terminal: {command}"


def how_to_answer(overseer: Overseer, question: Question) -> str:
    """Tell the owner how to answer this question."""
    options = question.asked.options
    if not (options and _is_remote(overseer)):
        return phrase_command(overseer, question.command)
    if len(options) <= _MOST_OPTIONS_SPELLED and all(re.fullmatch(r"\w{1,20}", option) for option in options):
        return "at the desk, say " + " or ".join(f'"{question.id} {option}"' for option in options)
    return f"{phrase_command(overseer, question.command)}, with an option's number for N"
