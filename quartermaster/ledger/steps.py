"""What the owner can do next about an item, as data. Each face words it in its own way."""

from typing import Literal, NamedTuple

from quartermaster.fold import Assignment

StepAction = Literal[
    "accept",
    "allow",
    "answer",
    "cancel",
    "create_room",
    "deny",
    "diff",
    "discard",
    "dismiss",
    "doctor",
    "drop",
    "follow_up",
    "goal_budget",
    "goal_cancel",
    "land",
    "notify_test",
    "overrule",
    "reassign",
    "redo",
    "redo_by",
    "remotes",
    "resume",
    "review",
    "room_add",
    "room_invite",
    "show",
    "skip",
    "watch",
    "workspace",
]

_ARGUMENTS: dict[StepAction, str] = {
    "accept": "close {subject} --accept",
    "allow": "allow {subject}",
    "answer": "answer {subject} {text}",
    "cancel": "close {subject} --cancel",
    "create_room": "remote create-rooms {subject}",
    "deny": "deny {subject}",
    "diff": "diff {subject}",
    "discard": "discard {subject}",
    "dismiss": "inbox --dismiss {subject}",
    "doctor": "doctor {subject}",
    "drop": "drop {subject} --count {text}",
    "follow_up": 'follow-up {subject} "{text}"',
    "goal_budget": "goal budget {subject} AMOUNT",
    "goal_cancel": "goal cancel {subject}",
    "land": "land {subject} --commit {text}",
    "notify_test": "notify test",
    "overrule": "overrule {subject} approve",
    "reassign": "reassign {subject} AGENT",
    "redo": "redo {subject} {text}",
    "redo_by": "redo {subject} --agent AGENT {text}",
    "remotes": "remote list",
    "resume": "resume {subject}",
    "review": "review {subject} --by AGENT",
    "room_add": "room add {subject}",
    "room_invite": "room invite {subject} {text}",
    "show": "show {subject}",
    "skip": "skip {subject}",
    "watch": "watch {subject}",
    "workspace": "workspace {subject}",
}


class NextStep(NamedTuple):
    action: StepAction
    subject: str  # An id, a nick or a room. Empty for the whole fleet.
    text: str = ""  # What to say, or a placeholder for it.

    @property
    def arguments(self) -> str:
        """What follows `qm` in the command that takes this step."""
        return _ARGUMENTS[self.action].format(subject=self.subject, text=self.text).strip()

    @property
    def command(self) -> str:
        return f"qm {self.arguments}"


def short_commit(commit: str) -> str:
    return commit[:10]


def land_step(work: Assignment) -> NextStep:
    """Return the step that lands just the commit with which this work closed."""
    assert work.closed and work.closed.commit
    return NextStep("land", work.id, short_commit(work.closed.commit))


def as_commands(steps: tuple[NextStep, ...], qm: str = "qm") -> str:
    """Word a choice of steps for a terminal. `qm` is how each command starts."""
    return ", or ".join(f"{qm} {step.arguments}" for step in steps)
