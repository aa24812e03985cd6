"""`qm agent takeover` and `qm agent reset`: opening a launched agent's conversation, or starting a new one."""

from quartermaster.cli.completion import Nick
from quartermaster.cli.frame import Call, command, group

app = group("")


@command(app, "takeover", "qm agent takeover coder")
def takeover(call: Call, nick: Nick) -> None:
    """Open an agent's conversation in this terminal.

    A running turn is interrupted first. The agent's work is held until you leave its CLI, and then goes on.
    """
    call.perform("agent_takeover", nick=nick)


@command(app, "reset", "qm agent reset coder")
def reset(call: Call, nick: Nick) -> None:
    """Have an agent's next turn start a new conversation."""
    call.perform("agent_reset", nick=nick)
