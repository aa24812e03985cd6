"""The CLIs that can be attached in a terminal, and how their hooks differ. Every hook imports this, so it stays light.

Where each keeps its settings is in `attach.py`.
"""

import os


class TerminalCli:
    """How one CLI runs its hooks."""

    def __init__(
        self, *, headless_mark: tuple[str, str] | None = None, shares_a_daemon: bool = False, queue_command: str = ""
    ) -> None:
        """Describe a CLI.

        `headless_mark` is a variable, and how its value starts when the CLI runs with no terminal. With
        `shares_a_daemon`, one process runs the hooks of all its terminals and does not say when one closes. A CLI with
        no hook that can wait in the background is woken by `queue_command`, which takes `{session}` and `{text}`.
        """
        self._headless_mark = headless_mark
        self.shares_a_daemon = shares_a_daemon
        self.queue_command = queue_command

    def is_headless(self) -> bool:
        mark = self._headless_mark
        return mark is not None and os.environ.get(mark[0], "").startswith(mark[1])


TERMINAL_CLIS = {
    "claude": TerminalCli(headless_mark=("CLAUDE_CODE_ENTRYPOINT", "sdk")),
    "codex": TerminalCli(shares_a_daemon=True, queue_command="codex queue --thread {session} --message {text}"),
}


def terminal_cli(name: str | None) -> TerminalCli:
    """Return the CLI of this name. One that is not named has no quirks."""
    return TERMINAL_CLIS[name] if name else TerminalCli()
