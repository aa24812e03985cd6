"""What the doctor finds, and the command that would fix it."""

from typing import Any, Literal, NamedTuple

from quartermaster.ledger.steps import NextStep, as_commands


class Qm:
    """A fix that is `qm` with each of these arguments in turn."""

    def __init__(self, *arguments: str) -> None:
        self.arguments = arguments


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    check: str
    text: str
    fix: Qm | tuple[NextStep, ...] | str | None = None  # A string is any other shell command.

    @property
    def steps(self) -> tuple[NextStep, ...]:
        return self.fix if isinstance(self.fix, tuple) else ()

    def as_json(self, qm: str = "qm") -> dict[str, Any]:
        """Return the finding with its fix as text. `qm` is how each of our own commands starts."""
        fix = self.fix
        if isinstance(fix, Qm):
            fix = " && ".join(f"{qm} {arguments}" for arguments in fix.arguments)
        elif isinstance(fix, tuple):
            fix = as_commands(fix, qm) or None
        return self._asdict() | {"fix": fix}
