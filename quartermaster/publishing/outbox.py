"""Send each new checkpoint to the destinations under `[audit]`, in order, and retry those that fail.

The folder of checkpoints is the outbox. A state file for each destination says how far it has got, and is written after
the send, so a crash can repeat a checkpoint but not lose one.
"""

import hashlib
import threading
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.text import counted
from coop_substrate.formats.times import format_duration, iso
from coop_substrate.system.files import read_plain, write_atomic
from coop_substrate.system.state_file import NUMBER, StateFormat
from coop_substrate.system.stopwatch import Stopwatch
from quartermaster.checkpoints import files
from quartermaster.home.paths import Home
from quartermaster.home.secret_refs import reveal
from quartermaster.overseer import Overseer

Destination = Literal["timestamp_url", "command"]  # Its setting's name.
_TITLES: dict[Destination, str] = {"timestamp_url": "the time-stamp authority", "command": "the audit command"}
_FOLDER = "checkpoints"
# next: the number of the first checkpoint that has not left. setting: a digest of the one that failed.
_STATE = StateFormat(
    required={"next": int},
    optional={"sent": str, "sent_at": str, "setting": str, "failures": int, "retry_at": NUMBER, "reason": str},
)


class Progress(TypedDict):
    """How far one destination has got."""

    to: Destination
    last: str | None  # The file name of the last checkpoint that left.
    left_at: str | None
    waiting: int
    failure: str | None


def _destinations(overseer: Overseer) -> list[Destination]:
    return [to for to in _TITLES if getattr(overseer.config.audit, to)]


def _state_file(home: Home, to: Destination) -> str:
    return home.coop.state_path(_FOLDER, f"{to}.json")


def _read_state(home: Home, to: Destination, names: list[str]) -> dict[str, Any]:
    """Read a destination's state. A new destination begins at the latest checkpoint, which covers all before it."""
    latest = files.number_of(names[-1]) if names else 1
    state = _STATE.read(_state_file(home, to)) or {"next": latest}
    if names and latest < state["next"] and state.get("sent") != names[-1]:  # The whole home was put back.
        state["next"] = latest
    return state


def _waiting(state: dict[str, Any], names: list[str]) -> list[str]:
    return [name for name in names if files.number_of(name) >= state["next"]]


def deliver(overseer: Overseer, *, at_once: bool = False, stop: threading.Event | None = None) -> list[str]:
    """Send the checkpoints that wait, and return why each destination that failed just now did so.

    One that is backing off is skipped, unless `at_once`. So is one to which another process is sending.
    """
    failures = []
    for to in () if overseer.coop_missing else _destinations(overseer):
        try:
            if (lock := overseer.home.lock(f"publish-{to}")).acquire():
                try:
                    _send_waiting(overseer, to, at_once, stop)
                finally:
                    lock.release()
        except (Refusal, OSError) as error:
            failures.append(f"A checkpoint has not left. {refusal_for(error).reason}")
    return failures


def _send_waiting(overseer: Overseer, to: Destination, at_once: bool, stop: threading.Event | None) -> None:
    from coop_substrate.remote.backoff import backoff_after, is_backing_off  # It loads the HTTP client.

    home, settings, stopwatch = overseer.home, overseer.config.audit, Stopwatch()
    names, path = files.own_names(home.checkpoints), _state_file(home, to)
    state: Any = _read_state(home, to, names)
    if state != _STATE.read(path):
        home.coop.make_state_dir(_FOLDER)
        _STATE.write(path, state)
    setting = hashlib.sha256(repr(settings).encode()).hexdigest()
    backoff = state if state.get("setting") == setting and {"failures", "retry_at"} <= state.keys() else None
    if backoff and not at_once and is_backing_off(backoff):
        return
    for name in _waiting(state, names):
        try:
            _send(overseer, to, home.checkpoints / name, stop)
        except (Refusal, OSError) as error:
            if stop and stop.is_set():
                return
            _STATE.write(path, state | backoff_after(backoff, refusal_for(error)) | {"setting": setting})
            raise
        state, backoff = {"next": files.number_of(name) + 1, "sent": name, "sent_at": iso(overseer.now())}, None
        _STATE.write(path, state)
        if stopwatch.read() > settings.timeout.total_seconds() or (stop and stop.is_set()):
            return  # The next tick goes on with a long backlog.


def _send(overseer: Overseer, to: Destination, checkpoint: Path, stop: threading.Event | None) -> None:
    home, settings = overseer.home, overseer.config.audit
    if to == "command":
        from quartermaster.publishing.command import run_command

        run_command(home, settings.command, checkpoint, settings.timeout, stop)
    elif not (stamp := Path(f"{checkpoint}.tsr")).exists():  # An earlier stamp is worth more than a later one.
        from quartermaster.publishing.timestamp import request_stamp

        url = reveal(home, settings.timestamp_url)
        write_atomic(str(stamp), request_stamp(url, read_plain(str(checkpoint)), settings.timeout))


def progress(overseer: Overseer) -> Iterator[Progress]:
    """Yield how far each destination has got. It changes nothing."""
    for to in _destinations(overseer):
        names = files.own_names(overseer.home.checkpoints)
        try:
            state = _read_state(overseer.home, to, names)
        except (Refusal, OSError) as error:
            yield {"to": to, "last": None, "left_at": None, "waiting": 0, "failure": refusal_for(error).reason}
            continue
        waiting = len(_waiting(state, names))
        yield {
            "to": to,
            "last": state.get("sent"),
            "left_at": state.get("sent_at"),
            "waiting": waiting,
            "failure": state.get("reason") if waiting else None,
        }


def describe(reached: Progress, now: datetime) -> str:
    title = _TITLES[reached["to"]]
    said = f"No checkpoint has left for {title} yet."
    if left_at := reached["left_at"]:
        said = f"The last checkpoint left for {title} {format_duration(now - datetime.fromisoformat(left_at))} ago."
    waiting = f"Waiting: {counted(reached['waiting'], 'checkpoint')}." if reached["waiting"] else ""
    return " ".join(filter(None, (said, waiting, reached["failure"])))
