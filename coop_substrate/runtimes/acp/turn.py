"""What passes from an ACP agent's settings to its driver."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class AcpTurn:
    """What one turn asks of the agent."""

    prompt: str
    folder: str
    session: str | None = None  # To be loaded, if it was opened in `folder`.
    totals: Mapping[str, float] = field(default_factory=dict)  # As the session's last turn left them.
    mode: str = ""  # The id of a session mode. By default, one that is known to ask.
    model: str = ""
