"""Write the diagram of states in architecture.md from the lifecycle's table. `make docs` runs this."""

import re
from pathlib import Path

from coop_substrate.protocol.lifecycle import ASSIGNED, OPEN, TRANSITIONS, State

_GROUPS = {OPEN: "any open state", ASSIGNED: "any state with an agent"}


def _source(states: tuple[State, ...], seen: list[tuple[State, ...]]) -> str:
    """Return the node for the states that a row starts from: a box for one, and a rounded box for several."""
    if len(states) == 1:
        return states[0]
    if states in seen:
        return f"group{seen.index(states)}"
    seen.append(states)
    return f'group{len(seen) - 1}(["{_GROUPS.get(states) or ", ".join(states)}"])'


def diagram() -> str:
    """Return a Mermaid flowchart with an arrow for each row that changes the state."""
    lines, groups = ["flowchart LR"], []
    for roles, verbs, states, following in TRANSITIONS:
        if following:
            label = f"{roles[0]}: {', '.join(verb or 'prose' for verb in verbs)}"
            lines.append(f'    {_source(states, groups)} -- "{label}" --> {following}')
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    page = Path(__file__).with_name("architecture.md")
    page.write_text(re.sub(r"(?s)(?<=```mermaid\n).*?(?=```)", lambda _: diagram(), page.read_text()))
