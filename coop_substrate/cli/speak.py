"""`coop say`, `coop reply` and `coop tick`: post in a room as an agent."""

import os
from argparse import Namespace

from coop_substrate.cli.arguments import text_argument
from coop_substrate.cli.output import print_notes, print_result
from coop_substrate.cli.streams import OutputLost
from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import OVERSEER, is_team_room, same
from coop_substrate.rooms.folder import RoomFolder, existing_room, own_room
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.identity import find_nick, find_root
from coop_substrate.roster.paths import Root
from coop_substrate.routing.post import post


def say(arguments: Namespace) -> None:
    root, nick = find_root(), find_nick()
    _look_for_new_rooms(root, nick)
    folder = existing_room(root, arguments.room)
    nonce = None if arguments.key is None else new_nonce(arguments.key)
    text = text_argument(" ".join(arguments.text))
    if os.path.exists(root.home(nick, f".seen-{folder.name}")):
        text = _with_crossings(root, nick, folder, text)
    confirm(arguments, folder, post_or_queue(root, folder, nick, text, nonce))


def _with_crossings(root: Root, nick: str, folder: RoomFolder, text: str) -> str:
    """Add a note to `text` that lists the lines which the agent has not read yet.

    Only conversation in a team's room gets the note. A result or a command stays exactly as it was written.
    """
    has_peers = len(folder.participants()) > len(("owner", "overseer", "self"))
    if not (text.strip() and has_peers and is_team_room(folder.name)):
        return text
    from coop_substrate.rooms import crossing

    if not (unseen := crossing.unseen_lines(root, nick, folder)):
        return text
    from coop_substrate.protocol.grammar import ParsedLine  # Its patterns are slow to compile.

    said = ParsedLine(text)
    return text if said.tag or said.command else crossing.with_crossings(text, folder.name, unseen)


def reply(arguments: Namespace) -> None:
    from coop_substrate.protocol.grammar import ParsedLine, pause_end
    from coop_substrate.rooms import result_files
    from coop_substrate.rooms.reply import check_tag, reply_text, room_of_request

    root, nick, tag = find_root(), find_nick(), check_tag(arguments.id)
    files = result_files.read_files(arguments.file)
    text = reply_text(tag, arguments.status, text_argument(" ".join(arguments.text)), list(files))
    _look_for_new_rooms(root, nick)
    if arguments.room:
        folder = existing_room(root, arguments.room)
    else:
        folder = room_of_request(root, nick, tag) or _remembered_room(root, nick, tag)
    if files:
        _check_files_can_travel(folder)
        result_files.store(root, folder, files)
    line = post_or_queue(root, folder, nick, text)
    if ParsedLine(text).verb != "declined" and not arguments.room:
        try:
            room_of_request(root, nick, tag)  # Two of a team may have found it free at the same moment.
        except Refusal:
            raise Refusal("not_yours", f"A peer took {tag} just before you, so your line counts for nothing.") from None
    sync_task_queue(root, nick, text, folder)
    said = ParsedLine(text)
    confirm(
        arguments, folder, line, "{place}" + (f", paused until {pause_end(said.body)}" if said.verb == "paused" else "")
    )


def _check_files_can_travel(folder: RoomFolder) -> None:
    """Refuse unless the overseer reads this very folder, and not a copy of the room on another host."""
    if not folder.is_remote():
        return
    from coop_substrate.remote.status import Marker

    if not ((marker := Marker.of(folder)) and same(marker.speaker, OVERSEER)):
        raise Refusal(
            "bad_file",
            f"The overseer of the room {folder.name} is on another host, and --file can't reach it. Nothing was sent. "
            "Reply without it: paste the content, or say where it can be fetched.",
        )


def sync_task_queue(root: Root, nick: str, text: str, folder: RoomFolder) -> None:
    """Update the agent's task queue to match a reply that it posted. A failure only prints a warning."""
    from coop_substrate.mail.task_sync import sync_task_after_reply
    from coop_substrate.protocol.grammar import ParsedLine

    try:
        sync_task_after_reply(root, nick, ParsedLine(text), folder.name)
    except (Refusal, OSError) as error:
        print_notes([f"The reply is posted, but your queue may be behind. {refusal_for(error).reason}"])


def tick(arguments: Namespace) -> None:
    from coop_substrate.protocol.slash_commands import read_tick
    from coop_substrate.routing.rooms import open_rooms

    root, nick = find_root(), find_nick()
    words = f"start {arguments.every}" if arguments.action == "start" else "stop"
    read_tick(words)
    roster = open_rooms(root).roster
    member = roster.agent(nick) if roster else None
    if member and arguments.action == "start":
        member.check_can_tick()
    folder = own_room(root, nick, member.room if member else "")
    confirm(arguments, folder, post_or_queue(root, folder, nick, f"/tick {words}"))


def _remembered_room(root: Root, nick: str, tag: str) -> RoomFolder:
    """Find the request's room in the agent's inboxes, for when the room itself has lost the request."""
    from coop_substrate.inbox import Inbox
    from coop_substrate.routing.rooms import RoutedRooms

    for path in filter(
        os.path.exists, (root.home(nick, "inbox.db"), root.runner_inbox(nick), root.terminal_inbox(nick))
    ):
        with Inbox.open(path, RoutedRooms(root, None), nick) as inbox:
            if thread := inbox.thread(tag):
                return existing_room(root, thread.room)
    raise Refusal(
        "unknown_id",
        f"None of {nick}'s rooms holds a request {tag}. Nothing was sent. `coop read --all` shows what was asked; "
        "if the room has lost the request, add --room ROOM.",
    )


def _look_for_new_rooms(root: Root, nick: str) -> None:
    """Sync with the agent's remote service, if it has an account on one.

    With no link running, a room or a request may be on the service and not here yet.
    """
    if os.path.exists(root.account_flag_path(nick)):
        from coop_substrate.remote.access import RemoteAccess

        RemoteAccess(root).outages()


def post_or_queue(root: Root, folder: RoomFolder, nick: str, text: str, nonce: str | None = None) -> int | Refusal:
    """Post `text`. Return its line number, or the Refusal that says why it is queued for its remote service.

    A queued post does not raise, because an agent that was told it had failed would post it twice.
    """
    try:
        return post(root, folder, nick, text, nonce=nonce)
    except Refusal as refusal:
        if not refusal.details.get("queued"):
            raise
        return refusal


def confirm(arguments: Namespace, folder: RoomFolder, line: int | Refusal, wording: str = "{place}") -> None:
    """Print where a message was posted, or that it is queued."""
    if isinstance(line, Refusal):
        print_result(arguments, f"Queued. {line.reason}", room=folder.name, line=None, message=None, queued=True)
        return
    place = f"{folder.name}:{line}"
    try:
        print_result(arguments, wording.format(place=place), room=folder.name, line=line, message=place)
    except OutputLost as lost:
        lost.done = f"Posted at {place}."
        raise
