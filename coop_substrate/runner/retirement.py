"""Retire an agent between turns, from its runner or from the host."""

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import ELDERS
from coop_substrate.inbox import Inbox, notes
from coop_substrate.membership import succession
from coop_substrate.roster.members import Member, load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.runner import replies, turn_record
from coop_substrate.runner.brakes import Brakes
from coop_substrate.runner.nick_lock import live_terminal, runner_lock
from coop_substrate.runner.running_turns import mesh_lock
from coop_substrate.runner.terminal_session import TerminalSession
from coop_substrate.runtimes.runtime import alert_post


def _retire(root: Root, nick: str) -> None:
    if not load_roster(root).agent(nick).heir or succession.pending_heir(root, nick):
        heir = succession.begin(root, nick)
        with Brakes.open(root) as brakes:
            if nick.lower() in brakes.paused():
                brakes.pause(heir)
        succession.finish(root, nick)


def retire_if_asked(inbox: Inbox, member: Member) -> bool:
    """Retire the agent if that was asked for, and return whether it has just retired.

    Only for a runner with no turn on record.
    """
    root = inbox.rooms.root
    if asked := bool(inbox.note(notes.RETIRE) or succession.pending_heir(root, member.nick)):
        if mesh_lock(root, member.nick).holder():
            raise Refusal("busy", "its retirement waits for its turn in the mesh to end.")
        try:
            _retire(root, member.nick)
        except (Refusal, OSError) as error:
            text = f"its retirement is stuck, and its work waits. {refusal_for(error).reason}"
            replies.post_once(inbox, member, alert_post(member, "retiring", text), text)
            raise
        release_work(inbox)
    return asked


def release_work(inbox: Inbox) -> None:
    """Clear a retired agent's open work, offers and recurring tick from its inbox.

    It keeps its conversation and nothing else. Its heir finds the work in the rooms.
    """
    if inbox.note(notes.RETIRE) or not inbox.note(notes.RETIRED):
        with inbox.transaction():
            for tag in inbox.open_tags():
                inbox.end(tag, "handover")
            for offer in inbox.offers():
                inbox.drop_offer(offer)
            inbox.stop_waiting("room != ?", ELDERS)
            inbox.set_note(notes.RETIRE, None)
            inbox.set_note(notes.TICK, None)
            inbox.set_note(notes.CONTEXT_FILL, None)
            inbox.set_note(notes.RETIRED, True)


def retire_unattended(root: Root, nick: str) -> bool:
    """Retire an agent that has no runner. Returns False if it has one, or is in an unfinished turn."""
    terminal = live_terminal(root, nick)
    if terminal and TerminalSession(root, nick, terminal.session).activity() != "idle":
        return False
    root.make_agent_run_dir(nick)
    if not (lock := runner_lock(root, nick)).acquire(holder="its retirement"):
        return False
    try:
        if between_turns := not (turn_record.has_spare(root, nick) or mesh_lock(root, nick).holder()):
            _retire(root, nick)
        return between_turns
    finally:
        lock.release()
