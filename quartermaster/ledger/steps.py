"""What the owner can do next about an item, as data. Each face words it in its own way."""

from typing import Literal, NamedTuple

StepAction = Literal["accept", "answer", "cancel", "dismiss", "doctor", "follow_up", "reassign", "resume", "show"]

_COMMANDS: dict[StepAction, str] = {
    "accept": "qm close {subject} --accept",
    "answer": "qm answer {subject} {text}",
    "cancel": "qm close {subject} --cancel",
    "dismiss": "qm inbox --dismiss {subject}",
    "doctor": "qm doctor {subject}",
    "follow_up": 'qm follow-up {subject} "{text}"',
    "reassign": "qm reassign {subject} AGENT",
    "resume": "qm resume {subject}",
    "show": "qm show {subject}",
}


class NextStep(NamedTuple):
    action: StepAction
    subject: str  # An id or a nick. Empty for the whole fleet.
    text: str = ""  # What to say, or a placeholder for it.

    @property
    def command(self) -> str:
        return _COMMANDS[self.action].format(subject=self.subject, text=self.text).strip()


def as_commands(steps: tuple[NextStep, ...]) -> str:
    """Word a choice of steps for a terminal."""
    return ", or ".join(step.command for step in steps)
