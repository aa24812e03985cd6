"""Wait for a message on behalf of an idle terminal. Nothing here types into one."""

import os
import subprocess
import time
from datetime import datetime

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.rooms.folder import rooms_of
from coop_substrate.rooms.presence import HEARTBEAT_SECONDS
from coop_substrate.rooms.watcher import POLL_SECONDS, RECHECK_SECONDS
from coop_substrate.runner.nick_lock import terminal_file
from coop_substrate.runner.terminal import hooks
from coop_substrate.runner.terminal_session import TerminalSession
from coop_substrate.system import clock
from coop_substrate.system.files import read_note, signature, write_atomic

# Claude Code cuts a hook's output, and Codex takes the text as one argument.
MOST_WAKE_CHARACTERS = 8_000


def wait_for_wake(seat: TerminalSession) -> str:
    """Block until the agent should wake, and return the text to wake it with.

    Returns an empty string once a newer waiter has taken over or the session is gone.
    """
    marker, token = seat.root.agent_run_path(seat.nick, "waiter"), os.urandom(8).hex()
    write_atomic(marker, token, durable=False)
    own_files = seat.root.agent_run_path(seat.nick, "activity"), terminal_file(seat.root, seat.nick)
    logs: list[str] = []
    seen: object = None
    look_at: datetime | None = None
    listed_at = shown_at = float("-inf")
    while read_note(marker) == token:
        if time.monotonic() - listed_at > RECHECK_SECONDS:
            if not seat.is_mine():  # Not asked at every poll, since with no /proc it runs `ps`.
                break
            logs, listed_at = [folder.log for folder in rooms_of(seat.root, seat.nick)], time.monotonic()
        if time.monotonic() - shown_at > HEARTBEAT_SECONDS:
            seat.show_presence()
            shown_at = time.monotonic()
        # A finished turn may have left a reminder, which is in no room; the change of activity shows that.
        now = [signature(path) for path in (*logs, *own_files)]
        if seat.activity() == "idle" and (now != seen or (look_at and look_at <= clock.now())):
            if not seat.is_mine():
                break
            seen = now
            try:
                text, look_at = hooks.take_wake(seat)
            except (Refusal, OSError):  # A config in mid-edit or a full disk is temporary. `qm doctor` names it.
                text, look_at = "", clock.now()
            if text:
                seat.set_activity("busy")
                return _fit_to_limit(seat, text)
            time.sleep(1 if look_at and look_at <= clock.now() else 0)
        time.sleep(POLL_SECONDS)
    return ""


def _fit_to_limit(seat: TerminalSession, text: str) -> str:
    if len(text) <= MOST_WAKE_CHARACTERS:
        return text.replace("\0", "")
    path = seat.root.home(seat.nick, "messages.md")
    write_atomic(path, text, mode=0o600)
    return text[:2_000].replace("\0", "") + f"\n\n[Cut here. Read all of it, in {path}, before you act.]"


def queue_wakes(seat: TerminalSession, queue_command: str) -> None:
    """Hand each wake to the CLI's `queue_command`, for as long as this is the session's waiter."""
    words = queue_command.split()
    while text := wait_for_wake(seat):
        try:
            argv = [word.format(session=seat.session, text=text) for word in words]
            queued = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
            problem = queued.stderr or "it failed" if queued.returncode else ""
        except (OSError, subprocess.TimeoutExpired) as error:
            problem = str(getattr(error, "strerror", "it timed out"))
        if not problem:
            return  # The end of that turn starts the next waiter.
        hooks.wake_failed(seat, f"`{' '.join(words[:2])}` could not wake it: {one_line(problem, 300)}")
        seat.set_activity("idle")
