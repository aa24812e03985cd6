"""Phrase a next step so that the owner can take it at a remote desk, where there is no shell."""

import re

from coop_substrate.formats.names import DESK
from coop_substrate.rooms.folder import RoomFolder
from quartermaster.ledger.questions import Question
from quartermaster.ledger.steps import NextStep
from quartermaster.overseer import Overseer

_MOST_OPTIONS_SPELLED = 3


def is_remote(overseer: Overseer) -> bool:
    return RoomFolder(overseer.home.coop, DESK).is_remote()


def phrase_step(overseer: Overseer, step: NextStep) -> str:
    """Word a step as what to say at a remote desk or, at a local desk, as a command."""
    if not is_remote(overseer):
        return step.command
    match step:
        case NextStep("answer", id, text):
            phrase = f"{id} {text}" if id.startswith("q-") else f"{id}: {text}"
        case NextStep("follow_up", id, text):
            phrase = f"answer {id}: {text}"
        case NextStep("accept" | "cancel", id):
            phrase = f"{step.action} {id}"
        case NextStep("land", id, commit):
            phrase = f"/land {id} commit={commit}"
        case NextStep("diff" | "discard", id):
            phrase = f"/{step.action} {id}"
        case _:
            return f"in a terminal: {step.command}"
    return f'at the desk, say "{phrase}"'


def how_to_answer(overseer: Overseer, question: Question) -> str:
    """Tell the owner how to answer this question."""
    options = question.asked.options
    if not (options and is_remote(overseer)):
        return phrase_step(overseer, question.step)
    if len(options) <= _MOST_OPTIONS_SPELLED and all(re.fullmatch(r"\w{1,20}", option) for option in options):
        return "at the desk, say " + " or ".join(f'"{question.id} {option}"' for option in options)
    return f"{phrase_step(overseer, question.step)}, with an option's number for N"
