"""`coop watch --mine`: print, for an attached agent, only the lines that would wake a launched one."""

import json
import queue
import threading
import time
from argparse import Namespace

from coop_substrate.cli.output import print_whole
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import indented
from coop_substrate.inbox import FYI, RESTATEMENT_RETRY_SECONDS, TAKEN, WAKES, Inbox, InboxLine, notes
from coop_substrate.inbox.project_work import ProjectWork
from coop_substrate.protocol.grammar import tagged
from coop_substrate.rooms import crossing, presence
from coop_substrate.roster.members import Member, load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner import attached_workspace, claims, daemon, replies
from coop_substrate.runner.nick_lock import take_nick
from coop_substrate.runtimes.runtime import alert_post


def watch_mine(arguments: Namespace, root: Root, nick: str) -> None:
    rooms = RoutedRooms(root, roster := load_roster(root))
    member = roster.agent(nick)
    if member.launched or arguments.room:
        raise Refusal("bad_argument", "--mine is for an attached agent, and covers all of its rooms.")
    lock, stop = take_nick(root, member.nick, "coop watch --mine"), threading.Event()
    news: queue.SimpleQueue[bool] = queue.SimpleQueue()
    watcher = daemon.watch_in_background(root, stop, lambda changed: news.put(True) if changed else None)
    try:
        while True:
            with Inbox.open(root.terminal_inbox(nick), rooms, member.nick) as inbox:
                shown, seconds = _step(inbox, member, as_json=arguments.json)
            if shown and arguments.once:
                return
            daemon.drain(news, time.monotonic() + seconds)
    finally:
        stop.set()
        watcher.join()
        lock.release()


def _step(inbox: Inbox, member: Member, *, as_json: bool) -> tuple[bool, float]:
    """Print the lines that wait for the agent. Returns whether any were, and the seconds until the next step."""
    inbox.catch_up()
    if cut_off := inbox.note(notes.PRINTING):
        text = f"its watch was stopped as it handed over {', '.join(cut_off)}, which may have had no answer"
        replies.post_once(inbox, member, alert_post(member, "unanswered", text), cut_off)
        inbox.set_note(notes.PRINTING, None)
    race = claims.race(inbox, member)
    waiting = _with_workspaces_ready(inbox, member)
    if inbox.awaiting_restatement:
        race.look_again(RESTATEMENT_RETRY_SECONDS)
    if not any(line.waiting == WAKES for line in waiting):
        presence.show_racing(inbox.rooms.root, member.nick, "idle", inbox.room_names, race.claiming)
        return False, min(presence.HEARTBEAT_SECONDS, race.again_in_seconds or presence.HEARTBEAT_SECONDS)
    with inbox.transaction():  # Before printing, so that no line is ever handed over twice.
        inbox.mark(waiting, TAKEN)
        inbox.set_note(notes.PRINTING, [line.place for line in waiting if line.waiting == WAKES])
    print_whole("\n".join(_format_line(line, as_json) for line in waiting))
    inbox.set_note(notes.PRINTING, None)
    for room in inbox.room_names:
        crossing.note_seen(inbox.rooms.root, member.nick, room, inbox.cursor(room))
    claims.race(inbox, member, takes_more=False)  # This marks what it won as dealt with.
    return True, 0


def _with_workspaces_ready(inbox: Inbox, member: Member) -> list[InboxLine]:
    """Return the lines to hand over, without those on work whose workspace can't be made ready."""
    waiting, project_work = inbox.ready(), ProjectWork(inbox)
    woken = {line.tag for line in waiting if line.waiting == WAKES and line.tag in project_work}
    ready = {tag for tag in sorted(woken) if attached_workspace.prepare(inbox.rooms.root, member.nick, tag)}
    attached_workspace.keep_for_follow_up(inbox, [line for line in waiting if line.tag in woken - ready])
    return [line for line in waiting if line.tag in ready or line.tag not in project_work]


def _format_line(line: InboxLine, as_json: bool) -> str:
    text, fyi = tagged("", line.tag, line.verb, line.body) if line.tag else line.body, line.verb == FYI
    if as_json:
        return json.dumps(
            {"room": line.room, "line": line.line, "at": line.at, "nick": line.nick, "text": text, "fyi": fyi}
        )
    return f"{line.place} <{line.nick}> {'[fyi] ' * fyi}{indented(text)}"
