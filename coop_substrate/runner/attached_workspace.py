"""Make an attached agent's workspace ready, in the process that is about to tell it of the work.

Such an agent has no runner, so that process is a terminal's waiter, or a `coop` command that shows the request.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from coop_substrate.formats.errors import Refusal
from coop_substrate.inbox import RIDES_ALONG, Inbox, InboxLine
from coop_substrate.protocol.lifecycle import State
from coop_substrate.roster.members import Member, load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner import replies
from coop_substrate.runner.nick_lock import live_terminal
from coop_substrate.runner.preparation import in_workspace, is_ready, make_ready
from coop_substrate.runtimes.runtime import status_post


@contextmanager
def _inbox(root: Root, nick: str) -> Iterator[tuple[Inbox, Member]]:
    """Open an inbox that takes no line from the agent."""
    roster = load_roster(root)
    member = roster.agent(nick)
    with Inbox.open(root.home(member.nick, "inbox-brief.db"), RoutedRooms(root, roster), member.nick) as inbox:
        inbox.catch_up()
        yield inbox, member


def ready_member(root: Root, nick: str, tag: str) -> Member:
    """Return the agent with the workspace of one of its open assignments, once that is built and set up.

    If that fails, stall the work and refuse. A launched agent's is left to its runner.
    """
    with _inbox(root, nick) as (inbox, member):
        if not (head := inbox.head(tag)) or head.ending:
            how = " It is your team's: `ack` it first." if inbox.offers(tag) else ""
            raise Refusal("unknown_id", f"{tag} is not open work of {member.nick}'s.{how}")
        if not head.terms.project:
            raise Refusal("no_workspace", f"{tag} is in no project, so it has no workspace.")
        if not member.launched and (trouble := _prepare_or_stall(inbox, member, tag)):
            raise Refusal("workspace_not_ready", f"{tag} can't start: {trouble}")
        return in_workspace(inbox, member, tag)


def prepare(root: Root, nick: str, tag: str) -> bool:
    """Make one assignment's workspace ready, or else stall the work. Return whether it is ready."""
    with _inbox(root, nick) as (inbox, member):
        return not _prepare_or_stall(inbox, member, tag)


def prepare_all(root: Root, nick: str) -> None:
    """Do as `prepare` does for all the work that is the agent's to get on with, unless a terminal sees to that."""
    if not live_terminal(root, nick):
        with _inbox(root, nick) as (inbox, member):
            for head in inbox.open_in_projects():
                if head.state is State.WORKING and not head.terms.hold:
                    _prepare_or_stall(inbox, member, head.tag)


def needs_preparing(inbox: Inbox, member: Member, tag: str) -> bool:
    """Return whether `prepare` has anything to do, or to report, for this assignment."""
    try:
        return not is_ready(inbox.rooms.root, in_workspace(inbox, member, tag))
    except Refusal:
        return True


def keep_for_follow_up(inbox: Inbox, lines: list[InboxLine]) -> None:
    """Have the lines for which a workspace could not be made ready wake nobody, and go with the next try."""
    still_waiting = {line.seq for line in inbox.waiting()}
    inbox.mark([line for line in lines if line.seq in still_waiting], RIDES_ALONG)


def _prepare_or_stall(inbox: Inbox, member: Member, tag: str) -> str:
    """Return why the workspace is not ready, having posted that as `stalled`, or "" if it is."""

    def has_ended() -> bool:
        inbox.catch_up()
        return tag not in inbox.open_tags()

    if not needs_preparing(inbox, member, tag):
        return ""
    try:
        trouble = make_ready(inbox.rooms.root, in_workspace(inbox, member, tag), has_ended)
    except Refusal as refusal:
        trouble = refusal.reason
    if trouble and not has_ended() and (thread := inbox.thread(tag)) and thread.state is not State.STALLED:
        post = status_post(thread, "stalled", f"can't start: {trouble}")
        replies.post_once(inbox, member, post, (thread.lines[-1].place, thread.lines[-1].at))
    return trouble
