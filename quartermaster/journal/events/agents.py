"""The events about an agent and its turns."""

from typing import Any

from quartermaster.journal.events.base import Payload, WithMessage
from quartermaster.journal.events.settings import WithChanges


class UsageReported(Payload, kind="usage_reported"):
    """One turn's tokens and cost, of an agent or of the overseer's brain. `assignments` share them equally."""

    agent: str
    citation: str
    assignments: list[str] = []
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    context_tokens: int | None = None
    context_window: int | None = None


class TurnRecorded(Payload, kind="turn_recorded"):
    """An agent's runner reported what one turn ran. It is recorded for each assignment that the turn served."""

    agent: str
    citation: str
    turn: str = ""
    calls: list[str] = []  # The first and the latest of them.
    total_calls: int = 0
    active_at: str | None = None
    steered: list[str] = []  # The citations of this assignment's follow-ups that reached the turn while it ran.


class Alerted(WithMessage, kind="alerted"):
    """A runner told the owner something that belongs to no open assignment."""

    about: str
    text: str
    scope: str | None = None  # Of a brake: agent or fleet. An older runner does not say.


class StandingTickSet(WithMessage, kind="standing_tick_set"):
    agent: str
    every_seconds: float | None = None


class AgentNoted(Payload, kind="agent_noted"):
    agent: str
    status: str
    job: str | None = None
    normal_minutes: float | None = None


# Each key's tmux name, and the control characters that are recorded for it. Typed text may not contain them.
PANE_KEYS = {"Enter": "\r", "Escape": "\x1b", "Up": "\x1b[A", "Down": "\x1b[B", "C-c": "\x03"}


class PaneTyped(Payload, kind="pane_typed"):
    """The owner is about to type this into an agent's tmux pane, from the web desk."""

    agent: str
    target: str
    text: str

    @property
    def key(self) -> str | None:
        """The name of the key that was pressed, if nothing else was typed."""
        return next((name for name, code in PANE_KEYS.items() if code == self.text), None)


class Paused(Payload, kind="paused"):
    """The owner paused an agent or, with no `agent`, the fleet."""

    agent: str | None = None


class Resumed(Payload, kind="resumed"):
    """The owner lifted the pause and the brakes of an agent or, with no `agent`, of the fleet."""

    agent: str | None = None


class TurnInterrupted(Payload, kind="turn_interrupted"):
    """The owner stopped an agent's running turn. It is recorded for each assignment that the turn served."""

    agent: str


class TakenOver(Payload, kind="taken_over"):
    """The owner opened an agent's conversation in a terminal."""

    agent: str
    conversation: str


class HandedBack(Payload, kind="handed_back"):
    """That terminal closed. A takeover that was killed hands the agent back without this event."""

    agent: str


class ConversationReset(Payload, kind="conversation_reset"):
    """The owner had an agent's next turn start a new conversation."""

    agent: str


class AgentConfigured(WithChanges, kind="agent_configured"):
    """The owner changed an agent's entry in coop.toml. A setting whose value is None was taken out."""

    agent: str
    change: str  # added, changed or removed.
    settings: dict[str, Any] = {}


class ProjectConfigured(WithChanges, kind="project_configured"):
    """The owner changed a project's entry in coop.toml. A setting whose value is None was taken out."""

    project: str
    change: str  # added, changed or removed.
    settings: dict[str, Any] = {}


class RetirementAsked(WithMessage, kind="retirement_asked"):
    agent: str


class Retired(WithMessage, kind="retired"):
    agent: str
    heir: str
