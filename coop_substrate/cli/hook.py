"""`coop hook`: what Claude Code and Codex run at each point of a session. The event arrives as JSON on stdin."""

import json
import os
import sys
from argparse import Namespace

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.text import printable
from coop_substrate.roster.identity import find_member
from coop_substrate.runner.terminal.clis import terminal_cli
from coop_substrate.runner.terminal_session import TerminalSession

_CONTEXT_EVENTS = {"session-start": "SessionStart", "prompt": "UserPromptSubmit"}
_MOST_EVENT_BYTES = 64_000_000  # An event may hold a whole prompt, or all that a tool printed.


def _read_event() -> dict[str, object]:
    if len(data := sys.stdin.buffer.read(_MOST_EVENT_BYTES + 1) if sys.stdin else b"") > _MOST_EVENT_BYTES:
        raise Refusal("too_long", "The hook's event on stdin is over 64 MB, so it was not used.")
    try:
        event = json.loads(data)
        if isinstance(event, dict) and event.get("session_id"):
            return event
    except (ValueError, RecursionError):
        pass
    raise Refusal(
        "bad_argument", "A hook takes its CLI's JSON, with a session_id, on stdin. `qm agent attach` sets that up."
    )


def hook(arguments: Namespace) -> None:
    # A headless run in an attached project loads these hooks too, and a waiting one would keep it from exiting.
    cli = terminal_cli(arguments.cli)
    if cli.is_headless() or os.environ.get("COOP_LAUNCHED"):
        return
    name, event = arguments.event, _read_event()
    seat = TerminalSession(*find_member(), str(event["session_id"]))
    # The waiter that `_start_waiter` starts is not the CLI's child, and its session may have ended already.
    if name in ("session-start", "prompt") or (name == "wait" and not cli.queue_command):
        # A shared daemon does not say when a terminal closes. So there, a new session takes over from an idle one.
        moves_on = cli.shares_a_daemon and seat.activity() == "idle"
        parent = os.getppid()
        if _cli_has_exited():  # Then the parent is whatever adopts orphans, which would keep the nick for ever.
            return
        seat.take(parent, same_terminal=moves_on or event.get("source") in ("clear", "resume", "fork"))
    elif not seat.is_mine():
        return  # The session was told at its start that the nick is taken. Repeating that would be noise.
    if name == "tool" and not _ends_the_prompts(seat, _subagent(event)):
        return
    if name in ("prompt", "stop"):
        _record_in_mesh(seat, name, event)
    context = _dispatch(seat, name, event, arguments.cli)
    if context and name in _CONTEXT_EVENTS:
        print(
            json.dumps({"hookSpecificOutput": {"hookEventName": _CONTEXT_EVENTS[name], "additionalContext": context}})
        )
    elif context:
        print(context, file=sys.stderr)
        sys.exit(2)  # This status is how an asyncRewake hook wakes Claude Code.


def _cli_has_exited() -> bool:
    """Return whether the CLI that ran this hook has gone, so that nothing reads the hook's stderr."""
    import select

    poller = select.poll()
    poller.register(2, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))


def _subagent(event: dict[str, object]) -> str:
    """Return the id of the subagent that an event is about, or "" if it is about the main agent."""
    return str(event.get("agent_id") or "")


def _background_tasks(event: dict[str, object]) -> list[str]:
    """Return the ids of the commands and subagents that are still running as a turn stops."""
    tasks = event.get("background_tasks")
    return [
        str(task.get("id"))
        for task in (tasks if isinstance(tasks, list) else ())
        if isinstance(task, dict) and task.get("status") not in ("completed", "failed", "killed")
    ]


def _ends_the_prompts(seat: TerminalSession, subagent: str) -> bool:
    """Record that a tool has run, and return whether that answers the last open permission prompt.

    A subagent can work on while the main agent is idle or at a prompt, so its tools say nothing of those.
    """
    with seat.lock():
        askers, activity = seat.prompts()
        if subagent in askers or not subagent or (activity == "busy" and not askers):
            seat.set_activity(activity if subagent else "busy", [asker for asker in askers if asker != subagent])
    return askers == [subagent]


def _record_in_mesh(seat: TerminalSession, name: str, event: dict[str, object]) -> None:
    from coop_substrate.mesh import api as mesh

    try:
        mesh.record_hook_event(seat.root, seat.nick, name, event)
    except (Refusal, OSError) as error:  # The rest of the hook serves the rooms, and must still run.
        print(printable(f"This turn is not in the mesh yet. {refusal_for(error).reason}"), file=sys.stderr)


def _dispatch(seat: TerminalSession, name: str, event: dict[str, object], cli: str | None) -> str:
    """Run the handler for a hook event. Returns the text to show the agent, if any."""
    from coop_substrate.runner.terminal import hooks

    if name == "wait":
        from coop_substrate.runner.terminal import waiter

        if not (queue_command := terminal_cli(cli).queue_command):
            return waiter.wait_for_wake(seat)
        waiter.queue_wakes(seat, queue_command)
    elif name == "session-start":
        return hooks.session_start(seat)
    elif name == "prompt":
        seat.set_activity("busy")
        _start_waiter(seat, cli)
        return hooks.prompt(seat, str(event.get("prompt")))
    elif name == "permission":
        with seat.lock():
            (askers, activity), asker = seat.prompts(), _subagent(event)
            seat.set_activity(activity if asker else "busy", sorted({*askers, asker}))
        hooks.permission(seat, str(event.get("tool_name") or "a tool"))
    elif name == "tool":
        hooks.permission_answered(seat)
    elif name == "stop":
        running = _background_tasks(event)
        askers = [asker for asker in seat.prompts()[0] if asker in running]
        try:
            if not askers:
                hooks.permission_answered(seat)
            final_text, error = str(event.get("last_assistant_message") or ""), str(event.get("error") or "")
            hooks.stop(seat, final_text, error, goes_on=bool(running))
        finally:
            seat.set_activity("idle", askers)
            _start_waiter(seat, cli)
    else:
        try:
            hooks.session_end(seat)
        finally:
            seat.leave()
    return ""


def _start_waiter(seat: TerminalSession, cli: str | None) -> None:
    """Start a process that waits for messages, for a CLI with no hook that can. It ends with the session."""
    if cli and terminal_cli(cli).queue_command:
        import subprocess

        from coop_substrate.runtimes.program import coop_program

        argv, quiet = [*coop_program(), "hook", "wait", "--cli", cli], subprocess.DEVNULL
        waiter = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
        with waiter.stdin as pipe:  # type: ignore[union-attr]
            pipe.write(json.dumps({"session_id": seat.session}).encode())
