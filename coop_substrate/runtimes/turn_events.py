"""What happens in a running turn, in the same terms for every kind of agent."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Started:
    """The CLI has opened its conversation."""

    conversation: str


@dataclass(frozen=True)
class Text:
    """The model's words, or a program's output."""

    text: str


@dataclass(frozen=True)
class ToolCall:
    id: str
    tool: str
    detail: str  # The command, the path, or the arguments as JSON.


@dataclass(frozen=True)
class ToolResult:
    id: str
    ok: bool
    output: str = ""


@dataclass(frozen=True)
class PermissionNeeded:
    """The CLI holds a tool call until `Driver.answer` is given this `id`."""

    id: str
    tool: str
    detail: str  # The exact command or edit, whole.
    note: str = ""
    rules: tuple[str, ...] = ()  # Rules that would allow it from now on.
    tool_call: str = field(default="", compare=False)  # The id of its `ToolCall`.


@dataclass(frozen=True)
class PermissionWithdrawn:
    """The CLI no longer waits for an answer."""

    id: str


@dataclass(frozen=True)
class Delivered:
    """The CLI has taken in the message that `Driver.steer` was given with this key."""

    key: str


@dataclass(frozen=True)
class Compacted:
    """The CLI has replaced its conversation with a summary, so the briefing may be gone."""


TurnEvent = Started | Text | ToolCall | ToolResult | PermissionNeeded | PermissionWithdrawn | Delivered | Compacted
