"""Track which terminal session has the nick, and what it is doing. Every hook imports this, so it stays light."""

import os
import time
from collections.abc import Sequence

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms import presence
from coop_substrate.roster.paths import Root
from coop_substrate.runner.nick_lock import (
    Terminal,
    live_terminal,
    runner_holder,
    save_terminal,
    terminal_file,
)
from coop_substrate.system.files import Lock, remove
from coop_substrate.system.process_table import process_start_time
from coop_substrate.system.state_file import StateFormat

# No hook fires when the owner interrupts a turn, so being busy is believed only this long after its last sign.
BUSY_FOR_SECONDS = 300
# Opens the id in the prompt that wakes a terminal. A CLI hands a hook only the prompt, so this is how a wake is known.
WAKE_MARK = "not typed by the user (wake "

_ACTIVITY = StateFormat(
    required={"activity": str},
    optional={"askers": list, "afterwards": str},
    unversioned=lambda word: {"activity": word},
)


class TerminalSession:
    """One terminal session's use of an agent's nick."""

    def __init__(self, root: Root, nick: str, session: str) -> None:
        self.root = root
        self.nick = nick
        self.session = session

    def take(self, pid: int, *, same_terminal: bool = False) -> None:
        """Take the nick for this session, for as long as the CLI's process `pid` lives.

        Refuses, naming its user, if a runner or another live session has it.
        With `same_terminal`, a new session of that user's own process takes over, as after /clear.
        """
        if runner := runner_holder(self.root, self.nick):
            raise Refusal("nick_in_use", f"{self.nick} already has a runner: {runner[1]}, process {runner[0]}.")
        if self.is_mine():
            return
        self.root.make_agent_run_dir(self.nick)
        with self.lock():
            holder = live_terminal(self.root, self.nick)
            if holder and holder.session != self.session and not (same_terminal and holder.pid == pid):
                raise Refusal(
                    "nick_in_use",
                    f"{self.nick} is in use by {holder}, so this session is not {self.nick}. "
                    f"To move it here, run `qm agent attach {self.nick}` again and then send a prompt.",
                )
            if not (holder and holder.session == self.session):
                self.set_activity("idle")
                save_terminal(self.root, self.nick, Terminal(self.session, pid, process_start_time(pid)))

    def is_mine(self) -> bool:
        holder = live_terminal(self.root, self.nick)
        return holder is not None and holder.session == self.session

    def leave(self) -> None:
        if self.is_mine():
            self.set_activity("idle")
            remove(terminal_file(self.root, self.nick))

    def lock(self) -> Lock:
        """Return the lock for hooks that read and then change state, since a CLI runs its hooks concurrently."""
        return Lock(self.root.agent_run_path(self.nick, "hooks.lock"))

    def activity(self) -> str:
        """Return `idle`, `busy`, or `prompting` while a permission prompt is open."""
        path = self.root.agent_run_path(self.nick, "activity")
        activity = self._recorded_activity()
        stale = activity != "idle" and time.time() - os.stat(path).st_mtime > BUSY_FOR_SECONDS
        return "idle" if stale else activity

    def _recorded_activity(self) -> str:
        stored = _ACTIVITY.read_unless_damaged(self.root.agent_run_path(self.nick, "activity"))
        return str(stored["activity"]) if stored and stored["activity"] in ("busy", "prompting") else "idle"

    def prompts(self) -> tuple[list[str], str]:
        """Return who is at a permission prompt, however old the record is, and the activity once none is.

        Each is a subagent's id, or "" for the main agent.
        """
        stored = _ACTIVITY.read_unless_damaged(self.root.agent_run_path(self.nick, "activity"))
        if stored and stored["activity"] == "prompting":
            return stored.get("askers", [""]), stored.get("afterwards", "busy")
        return [], self.activity()

    def set_activity(self, activity: str, askers: Sequence[str] = ()) -> None:
        """Record that the main agent is `idle` or `busy`, and who is at a permission prompt."""
        fields = {"activity": "prompting", "askers": list(askers), "afterwards": activity}
        path = self.root.agent_run_path(self.nick, "activity")
        _ACTIVITY.write(path, fields if askers else {"activity": activity}, durable=False)
        self.show_presence()

    def show_presence(self) -> None:
        presence.show(self.root, self.nick, "idle" if self.activity() == "idle" else "busy")
