"""Reaching an agent's tmux pane."""

import os
import re
import subprocess

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.roster.members import Member
from quartermaster.overseer import Overseer


def may_type(overseer: Overseer, member: Member) -> bool:
    """Return whether the owner has opened this agent's pane to typing."""
    return bool(member.tmux) and member.nick.lower() in overseer.config.web.type_into


def exact_target(target: str) -> str:
    """Make a tmux target match exactly. Otherwise tmux takes `work` for `workshop` once `work` is gone."""
    if re.fullmatch(r"[%@$][0-9]+", target):
        return target
    session, _, window = (part.removeprefix("=") for part in target.partition(":"))
    return f"={session}:{'=' if re.match(r'[^0-9.]', window) else ''}{window}"


def capture(overseer: Overseer, member: Member) -> str:
    """Return the end of what the agent's pane shows. Raises Refusal if the pane is gone."""
    return run(overseer, member, "capture-pane", "-p", "-J", "-S", "-200", "-t", exact_target(member.tmux))


def check_takes_input(overseer: Overseer, member: Member) -> None:
    """Raise Refusal unless the pane is there, and what is typed would reach its program.

    In copy mode, or any other, tmux passes pasted text on but keeps keys for itself. A line would lose its Enter, and
    run later as the start of the next one.
    """
    target = exact_target(member.tmux)
    # display-message falls back on another pane if the target is gone, and capture-pane fails.
    commands = ("capture-pane", "-p", "-E", "0", "-t", target, ";", "display-message", "-p", "-t", target)
    state = run(overseer, member, *commands, "#{pane_dead} #{pane_input_off} #{pane_mode}").split("\n")[-2]
    is_dead, input_is_off, mode = state.split(" ")
    if mode:
        why = f"is in {mode.replace('-', ' ')}, where tmux keeps the keys. Press q in the pane to leave it"
    elif is_dead == "1":
        why = "has no program, as that has exited. Start it again with `tmux respawn-pane`"
    elif input_is_off == "1":
        why = "has its input turned off. Turn it on with `tmux select-pane -e`"
    else:
        return
    raise Refusal("pane_busy", f'{member.nick}\'s tmux pane "{member.tmux}" {why}. Nothing was typed.')


def run(overseer: Overseer, member: Member, *arguments: str, stdin: str = "") -> str:
    """Run a tmux command and return its output. Raise Refusal if it fails."""
    socket = overseer.config.web.tmux_socket
    server = ["-S", str(overseer.home.path / os.path.expanduser(socket))] if socket else []
    try:
        ran = subprocess.run(["tmux", "-u", *server, *arguments], input=stdin.encode(), capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired) as error:
        why = "tmux is not installed" if isinstance(error, FileNotFoundError) else "tmux did not answer"
    else:
        if ran.returncode == 0:
            return ran.stdout.decode(errors="replace")
        why = one_line(ran.stderr.decode(errors="replace"), 200)
    raise Refusal("no_pane", f'Could not reach {member.nick}\'s tmux pane "{member.tmux}": {why}.')
