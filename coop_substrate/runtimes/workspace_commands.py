"""Run a project's setup or check in a prepared workspace, as its agent and inside that agent's sandbox."""

import os
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import NamedTuple

from coop_substrate.formats.errors import refusal_for
from coop_substrate.formats.times import format_duration
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.runtime import Launch
from coop_substrate.runtimes.secrets import masker
from coop_substrate.runtimes.spawn import start
from coop_substrate.system.files import tail
from coop_substrate.system.process import clear_output, describe_exit
from coop_substrate.system.state_file import StateFormat
from coop_substrate.system.stopwatch import Stopwatch
from coop_substrate.workspaces import processes, worktrees

_MOST_OUTPUT_CHARACTERS = 4_000  # Of each stream.
_SET_UP = StateFormat(required={"command": str})


class Ran(NamedTuple):
    passed: bool
    output: str  # The end of it, with secrets masked, and how it ended.
    was_stopped: bool = False  # By `should_stop`, so that it has no result.


def is_set_up(root: Root, member: Member) -> bool:
    """Return whether `set_up` has nothing to do in the agent's workspace."""
    assert member.workspace
    done = _SET_UP.read_unless_damaged(_state(root, member, "set-up.json"))
    return not member.workspace.project.setup or done == {"command": member.workspace.project.setup}


def set_up(root: Root, member: Member, should_stop: Callable[[], bool] = lambda: False) -> Ran | None:
    """Run the project's setup in the agent's workspace, as `run` does.

    Return None if there is none, or it has succeeded in this build of the worktree.
    """
    assert member.workspace
    if is_set_up(root, member):
        return None
    project = member.workspace.project
    processes.end(root, member.workspace)  # What an earlier try started would hold its ports.
    ran = run(root, member, project.setup, timeout=project.setup_timeout, should_stop=should_stop)
    if ran.passed:
        _SET_UP.write(_state(root, member, "set-up.json"), {"command": project.setup}, durable=False)
    return ran


def run(
    root: Root,
    member: Member,
    command: str,
    *,
    timeout: timedelta,
    stdin: str = "",
    env: Mapping[str, str] = {},
    should_stop: Callable[[], bool] = lambda: False,
) -> Ran:
    """Run a shell command of the owner's in the agent's workspace, and wait for it.

    Raises OSError or Refusal if the sandbox can't be started or the output can't be stored, since neither is the
    command's failure. A program that is missing is its failure: the change may have removed it.
    """
    streams = clear_output(files := _state(root, member, "output"))
    process = start(root, member, Launch(["/bin/sh", "-c", command], stdin, dict(env)), files=files)
    stopwatch, was_stopped = Stopwatch(), False
    try:
        while not process.join(0.1) and stopwatch.read() < timeout.total_seconds():
            if was_stopped := should_stop():
                break
    finally:
        process.stop()
        process.join()
    if process.output_error:
        raise refusal_for(process.output_error)
    if not process.was_stopped:
        ending = describe_exit(process.exit_status or 0)
    else:
        ending = "stopped" if was_stopped else f"stopped at its timeout of {format_duration(timeout)}"
    mask = masker(root, member.nick, member.workspace)
    output = "\n".join([*filter(None, (_end_of(stream, mask) for stream in streams)), f"({ending})"])
    return Ran(not process.was_stopped and process.exit_status == 0, output, was_stopped and process.was_stopped)


def _state(root: Root, member: Member, name: str) -> str:
    assert member.workspace
    return os.path.join(worktrees.state_folder(root, member.workspace), name)


def _end_of(stream: str, mask: Callable[[str], str]) -> str:
    """Return the end of a stream. More is read than is kept, so that no secret is cut before it is masked."""
    text = mask(tail(stream, _MOST_OUTPUT_CHARACTERS * 20))
    return text if len(text) <= _MOST_OUTPUT_CHARACTERS else "…" + text[-_MOST_OUTPUT_CHARACTERS:]
