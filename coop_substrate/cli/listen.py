"""`coop read` and `coop watch`: print new messages. They share the agent's read cursor in each room."""

import json
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Callable

from coop_substrate.cli.output import print_notes, print_result, print_whole
from coop_substrate.cli.workspace import prepare_before_showing
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.formats.text import counted
from coop_substrate.inbox import Inbox
from coop_substrate.protocol.delegation import whose_request
from coop_substrate.protocol.records import TermsRecord, read_record
from coop_substrate.rooms import crossing
from coop_substrate.rooms.folder import existing_room, rooms_of
from coop_substrate.rooms.history import UNCHECKED_NOTE, as_json, as_line, history
from coop_substrate.rooms.interface import Message, Page
from coop_substrate.rooms.watcher import Watcher
from coop_substrate.roster.identity import find_nick, find_root
from coop_substrate.roster.paths import Root
from coop_substrate.routing.rooms import RoutedRooms, open_rooms


def _my_rooms(root: Root, nick: str, only: str | None) -> list[str]:
    mine = [folder.name for folder in rooms_of(root, nick)]
    if only and (name := existing_room(root, only).name) not in mine:
        raise Refusal("not_a_participant", f"{nick} is not in the room {name}.")
    if not mine or not os.path.isdir(root.home(nick)):
        raise Refusal("unknown_agent", f'"{nick}" has no room or no home in {root.path}. Check COOP_NICK.')
    return [name] if only else mine


def _as_text(message: Message) -> str:
    """Format a message. The terms of a peer's request are followed by what they mean."""
    terms = read_record(message.text) if same(message.nick, OVERSEER) and message.trust != "unverified" else None
    if isinstance(terms, TermsRecord) and terms.requester:
        return f"{as_line(message)}\n({whose_request(terms)})"
    return as_line(message)


def _show_new(rooms: RoutedRooms, nick: str, names: list[str], show: Callable[[Message], None]) -> list[str]:
    """Show each new message, advance the agent's cursors, and return notes on what could not be shown."""
    notes, shown = [], []

    def show_page(room: str, page: Page, messages: list[Message]) -> None:
        shown.extend(messages[:1])
        if page.reset:
            notes.append(f"The room {room} was {page.reset}, so it was read again from its start.")
        if page.skipped:
            notes.append(f"{room}: skipped {counted(page.skipped, 'line')} that no speaker heads.")
        for message in messages:
            show(message)
        sys.stdout.flush()

    prepare_before_showing(rooms, nick)
    with Inbox.open(rooms.root.home(nick, "inbox.db"), rooms, nick) as inbox:
        inbox.catch_up(names, show_page)
        for room in names:
            crossing.note_seen(rooms.root, nick, room, inbox.cursor(room))
    unreadable = inbox.unreadable
    if unreadable and len(unreadable) == len(names) and not shown:
        raise next(iter(unreadable.values()))
    return notes + [refusal.reason for refusal in unreadable.values()]


def read(arguments: Namespace) -> None:
    root, nick = find_root(), find_nick()
    rooms = open_rooms(root)
    rooms.look_for_new_rooms(nick)
    names, shown = _my_rooms(root, nick, arguments.room), []

    def show(message: Message) -> None:
        shown.append(as_json(message) if arguments.json else None)
        if not arguments.json:
            print(_as_text(message))

    notes = [] if rooms.roster else [UNCHECKED_NOTE]
    if arguments.all:
        for name in names:
            notes += [why.reason] if (why := rooms.why_behind(name)) else []
            for message in history(open_rooms(root, as_stored=True), name):
                show(message)
    else:
        notes += _show_new(rooms, nick, names, show)
    notes += [why.reason for why in rooms.unlisted().values() if why.reason not in notes]
    if not shown:
        notes.append(f"Nothing {'has been said' if arguments.all else 'new'} in {', '.join(names)}.")
    if arguments.json:
        print_result(arguments, "", messages=shown, notes=notes)
    else:
        print_notes(notes)


def watch(arguments: Namespace) -> None:
    from coop_substrate.remote.service import linked

    root, nick = find_root(), find_nick()
    open_rooms(root).look_for_new_rooms(nick)
    _my_rooms(root, nick, arguments.room)
    with linked(root):
        _watch(arguments, root, nick)


def _watch(arguments: Namespace, root: Root, nick: str) -> None:
    if arguments.mine:
        from coop_substrate.cli.watch_mine import watch_mine

        return watch_mine(arguments, root, nick)
    print_notes([] if open_rooms(root).roster else [UNCHECKED_NOTE])
    shown, last_notes = 0, []

    def show(message: Message) -> None:
        nonlocal shown
        if message.trust == "unverified":
            print_notes([as_line(message)])  # Whatever reads stdout is woken by it, and this must wake nobody.
        elif not same(message.nick, nick):
            print_whole(json.dumps(as_json(message)) if arguments.json else _as_text(message))
            shown += 1

    for changed in filter(None, Watcher(root, threading.Event()).changes()):
        try:
            names = [name for name in _my_rooms(root, nick, arguments.room) if name in changed]
            notes = _show_new(open_rooms(root), nick, names, show)
        except Refusal as refusal:
            notes = [refusal.reason]
        print_notes([note for note in notes if note not in last_notes])
        last_notes = notes
        if shown and arguments.once:
            break
    return None
