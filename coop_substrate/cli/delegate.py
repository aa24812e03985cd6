"""`coop delegate`: ask the overseer to give part of an assignment to a peer."""

import os
from argparse import Namespace

from coop_substrate.cli.arguments import text_argument
from coop_substrate.cli.speak import confirm, post_or_queue
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import is_name
from coop_substrate.inbox import Inbox, Thread
from coop_substrate.protocol.delegation import Delegation
from coop_substrate.protocol.lifecycle import Verb
from coop_substrate.rooms.folder import RoomFolder, own_room
from coop_substrate.rooms.reply import check_tag
from coop_substrate.roster import delegation_rules
from coop_substrate.roster.generations import forebears
from coop_substrate.roster.identity import find_nick, find_root
from coop_substrate.routing.rooms import RoutedRooms, open_rooms


def delegate(arguments: Namespace) -> None:
    root, nick = find_root(), find_nick()
    rooms, request = open_rooms(root), text_argument(" ".join(arguments.text))
    with Inbox.open(root.home(nick, "inbox-brief.db"), rooms, nick) as inbox:
        inbox.catch_up()
        work = [thread for thread in inbox.open_threads() if not thread.is_finished]
    try:
        parent = _parent(work, nick, arguments.parent or os.environ.get("COOP_TAG"))
        delegation = Delegation(parent.tag, arguments.agent.strip().removeprefix("@"), request)
        _check(rooms, nick, parent, delegation)
    except Refusal as refusal:
        raise refusal.adding("Nothing was sent.") from None
    folder = own_room(root, nick, parent.room)
    line = post_or_queue(root, folder, nick, delegation.line())
    confirm(
        arguments, folder, line, f"Posted ({{place}}). {parent.tag} now waits, and {delegation.to}'s result wakes you."
    )


def _parent(work: list[Thread], nick: str, named: str | None) -> Thread:
    """Return the open assignment that was named, or else the only one."""
    found = [thread for thread in work if not named or thread.tag == check_tag(named)]
    if not found:
        why = f"{named[:40]} is not open work of {nick}'s" if named else f"{nick} has no open work"
        raise Refusal("unknown_id", f"{why}, and an agent delegates only part of its own.")
    if len(found) > 1:
        choices = " or ".join(thread.tag for thread in found)
        raise Refusal("ambiguous_name", f"Say which work this is for: --for {choices}.")
    return found[0]


def _check(rooms: RoutedRooms, nick: str, parent: Thread, delegation: Delegation) -> None:
    """Refuse what the overseer would. A sandbox or another host hides the roster, and with it most of the rules."""
    chain = [*parent.terms.requesters, nick]
    if not is_name(delegation.to):
        raise Refusal("unknown_agent", f'"{delegation.to[:60]}" is not the name of an agent or a team.')
    delegation_rules.check_request(delegation.request)
    if not (roster := rooms.roster) or RoomFolder(rooms.root, parent.room).is_remote():
        delegation_rules.check_no_loop(delegation.to, [*forebears(rooms.root, nick), *chain])
        return
    earlier = sum(line.verb == Verb.DELEGATE for line in parent.lines)
    delegation_rules.check_caps(roster.brakes, parent.tag, depth=len(chain), number=earlier + 1)
    for helper in delegation_rules.helpers_named(
        roster, delegation.to, lambda room: RoomFolder(rooms.root, room).participants()
    ):
        delegation_rules.check_helper(roster, helper, chain)
