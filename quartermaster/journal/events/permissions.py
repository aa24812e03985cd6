"""The events of a permission request."""

from quartermaster.journal.events.base import WithMessage


class PermissionAsked(WithMessage, kind="permission_asked"):
    """A runner holds a tool call until the owner answers. `digest` names the request in the room."""

    id: str
    digest: str
    agent: str
    tool: str
    detail: str = ""
    note: str = ""
    rules: tuple[str, ...] = ()  # What "always" would save.
    about: tuple[str, ...] = ()
    until: str

    def searchable(self) -> str:
        return f"{self.agent} {self.tool} {self.detail}"


class PermissionAnswered(WithMessage, kind="permission_answered"):
    """The owner's answer was seen in the agent's room."""

    id: str
    allow: bool = False
    always: bool = False
    reason: str = ""

    def searchable(self) -> str:
        return self.reason


class PermissionEnded(WithMessage, kind="permission_ended"):
    """The runner said what became of the call: allowed, denied, expired or withdrawn."""

    id: str
    outcome: str

    def searchable(self) -> str:
        return ""


class PermissionAwaited(WithMessage, kind="permission_awaited"):
    """An assignment waits for the request `id`, at the most until it expires."""

    id: str
    until: str

    def searchable(self) -> str:
        return ""


class PermissionSettled(WithMessage, kind="permission_settled"):
    """An assignment no longer waits for the request `id`."""

    id: str

    def searchable(self) -> str:
        return ""
