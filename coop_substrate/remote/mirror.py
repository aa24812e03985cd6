"""Give each remote room a local folder, and keep that folder in step with the spool."""

import math
import os
import re
from dataclasses import replace

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import DESK, ELDERS, LOUNGE, OVERSEER, RESERVED, is_name, same
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.local_log import copy_out
from coop_substrate.remote.services import SERVICES, TITLES
from coop_substrate.remote.spool import RemoteRoom, Spool
from coop_substrate.remote.status import Marker, UnheardRoom
from coop_substrate.rooms.folder import RoomFolder, find_room, set_aside
from coop_substrate.roster import generations
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import read_note, write_atomic

GUEST = "guest."  # How the nick of a speaker who is no member starts.
AN_EDIT = "(an edit, which changes nothing that was heard)"


def name_for(title: str) -> str:
    """Derive a local room name from a remote room's title, or return "" if none can be made."""
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", title).strip("._-")[:40]
    if name.lower() in (DESK, LOUNGE, ELDERS):
        return name.lower()
    return name if is_name(name) and name.lower() not in RESERVED else ""


def guest_nick(roster: Roster, who: str) -> str:
    """Make a nick that no member has, for a sender who is not a member."""
    nick = GUEST + re.sub(r"[^A-Za-z0-9._-]+", ".", who).strip(".")[:30]
    while roster.knows(nick):
        nick += "_"
    return nick[:40]


def _invited_at(place: RemoteRoom, marker: Marker | None) -> float:
    """Return when this account was invited to a room, or 0 if it was not.

    With a new spool, a room keeps the folder that it had until its history gives the time.
    """
    return place.invited_at or (math.inf if place.behind and marker and marker.id == place.id else 0)


class Mirror:
    """The local folders of one account's rooms."""

    def __init__(self, root: Root, roster: Roster, account: Account, spool: Spool) -> None:
        self._root = root
        self._roster = roster
        self._account = account
        self._spool = spool
        self.folders: dict[str, RoomFolder] = {}  # By the id of the place that has each.
        self.locked: set[str] = set()  # The ids of the places whose log was locked when it was last to be filled.

    def update(self, *, everything: bool) -> None:
        """Update the folders of rooms that have changed.

        With `everything`, check the other rooms too, in case their folders were disturbed.
        """
        spool, flag = self._spool, self._root.account_flag_path(self._account.nick)
        if everything and not self._account.oversees and not os.path.exists(flag):
            write_atomic(flag, self._account.service + "\n")
        for place in list(spool.places.values()):
            if (place.invited_at or place.behind) and not place.name and name_for(place.title):
                place.name = name_for(place.title)
                spool.save(place)
        due, self.locked = {*spool.changed, *self.locked}, set()
        names = {place.name.lower() for place in spool.places.values() if everything or place.id in due}
        for name in names:
            self._assign_folder([place for place in spool.places.values() if place.name.lower() == name])
        spool.changed.clear()

    def unheard(self) -> list[UnheardRoom]:
        """List the rooms that the owner is in and that were passed over, and the desk if the owner is not in it."""
        account, places, found = self._account, self._spool.places, []
        if not (account.oversees and (owner := account.address(self._roster.owner))):
            return []
        holders = {places[id].name.lower(): places[id] for id in self.folders}
        for place in places.values():
            if place.ignored and place.invited_at and not place.gone and owner in place.members:
                # An app's direct chat has no name. The owner who starts one means it for the desk.
                is_direct = not place.name and set(place.members) <= {owner, account.address(OVERSEER)}
                name = DESK if is_direct else place.name
                if not (holder := holders.get(name.lower())) or holder.invited_at < place.invited_at:
                    found.append(self._passed_over(place, name, holder))
        if (desk := holders.get(DESK)) and desk.takes_posts and owner not in desk.members:
            reason = f"You ({owner}) are not in the {account.title} room desk, so you see none of its notices."
            found.append(UnheardRoom(room=DESK, id=desk.id, code="not_a_participant", reason=reason, can_create=True))
        return found

    def _passed_over(self, place: RemoteRoom, name: str, holder: RemoteRoom | None) -> UnheardRoom:
        title = self._account.title
        which = (
            f'The {title} room "{place.title[:60]}"' if place.title else f"A {title} room or direct chat with no name"
        )
        why = "it is encrypted" if place.encrypted else place.ignored
        reason = f"{which} is not read, so nothing that you say there is heard: {why}."
        if works := bool(holder and holder.takes_posts):
            reason += f" Leave it, and use the earlier room {name}."
        folder = find_room(self._root, name) if name else None
        is_on_another_service = bool(folder and folder.is_remote() and not holder)
        code = "room_encrypted" if place.encrypted else "room_unreadable"
        can_create = bool(folder) and not (works or is_on_another_service)
        return UnheardRoom(room=name or "unnamed", id=place.id, code=code, reason=reason, can_create=can_create)

    def _assign_folder(self, namesakes: list[RemoteRoom]) -> None:
        """Choose which of the rooms with one name gets the folder, and fill it. The latest invitation wins."""
        name, holder = namesakes[0].name, None
        folder = find_room(self._root, name) if name else None
        try:
            marker = Marker.of(folder) if folder else None
        except Refusal as refusal:
            if refusal.code == "state_newer":  # Its folder is left alone, and whoever reads that room is told why.
                for place in namesakes:
                    self.folders.pop(place.id, None)
                return
            marker = None  # A damaged marker is written again.
        for place in sorted(
            namesakes, key=lambda namesake: (not namesake.gone, _invited_at(namesake, marker)), reverse=True
        ):
            is_older = holder and _invited_at(place, marker)
            why = "a newer room has its name" if is_older else self._objection(place, marker)
            if why != place.ignored:
                place.ignored = why
                self._spool.save(place)
            self.folders.pop(place.id, None)
            holder = holder or (None if why else place)
        if holder:
            folder = self._folder_for(holder, folder, marker)
            self.folders[holder.id] = folder
            self._fill(holder, folder, marker)
            if holder.gone and name == DESK:  # Without a desk the owner could be told nothing, and answer nothing.
                folder.make_local()
                del self.folders[holder.id]

    def _objection(self, place: RemoteRoom, marker: Marker | None) -> str:
        """Return why a room may not have a folder, or "" if it may."""
        account = self._account
        if not _invited_at(place, marker):
            unknown = place.behind and f"who invited this account is not known yet. {place.behind}"
            return unknown or "the owner did not invite this account to it"
        if marker and marker.id == place.id:
            return ""
        if place.gone:
            return "this account is no longer in it"
        if not place.name and place.encrypted:
            return "it is encrypted"
        if not place.name:
            return "it needs a name with a letter or digit in it, and not a reserved one"
        if marker and marker.service != account.service:
            return f"a room on {TITLES[marker.service]} has its name"
        if place.name == DESK and place.encrypted:
            return "it is encrypted, so the desk stays where it is"
        others = set(place.members) - {account.address(OVERSEER), account.address(self._roster.owner)}
        if place.name == DESK and (others or not account.oversees):
            return "the desk is for the owner and the overseer alone"
        return ""

    def _folder_for(self, place: RemoteRoom, folder: RoomFolder | None, marker: Marker | None) -> RoomFolder:
        """Return the folder for a room, first archiving any log there that the room's other members can't see.

        The work requested in an archived log is then restated. The desk's local log is continued instead.
        """
        if folder and not (marker and marker.id == place.id):
            has_lines = os.path.isfile(folder.log) and os.path.getsize(folder.log) > 0
            if has_lines and (marker or place.name != DESK) and read_note(folder.file("room-id")) != place.folder_id:
                seated = folder.participants()
                set_aside(self._root, folder)
                os.mkdir(folder.path)
                folder.seat(*seated)
        return folder or RoomFolder(self._root, place.name)

    def _fill(self, place: RemoteRoom, folder: RoomFolder, old: Marker | None) -> None:
        """Update a folder's participants, log, read receipts and marker.

        An error affects only this room, which is tried again at the next full sync. A locked log is tried sooner.
        """
        remote_nicks = (
            [] if place.name == DESK else [nick for nick, is_here in self._remote_agents(place).items() if is_here]
        )
        marker = Marker(self._account.service, place.id, self._account.nick, remote_nicks, *self._problem(place))
        if old is None or old.id != place.id:
            # Before the log is made, so that nothing is ever posted here as if the room were local.
            os.makedirs(folder.path, exist_ok=True)
            (old := replace(marker, code="busy", reason=f"The room {folder.name} is still being copied.")).save(folder)
        try:
            if not (os.path.exists(folder.log) and read_note(folder.file("room-id"))):
                folder.make()
            self._seat(folder, remote_nicks)
            copy_out(self._root, self._roster, self._spool, place, folder)
            for nick in remote_nicks:
                line = self._spool.line_through(place, place.receipts.get(nick.lower(), ""))
                if line and str(line) != read_note(path := folder.file(f".read-{nick.lower()}")):
                    write_atomic(path, f"{line}\n", durable=False)
        except (Refusal, OSError) as error:
            refusal = refusal_for(error)
            marker = replace(marker, code=refusal.code, reason=refusal.reason)
            if refusal.code == "busy":
                self.locked.add(place.id)
        if marker != old:
            marker.save(folder)

    def _seat(self, folder: RoomFolder, remote_nicks: list[str]) -> None:
        account, seated = self._account, {nick.lower() for nick in folder.participants()}
        wanted = {nick.lower(): nick for nick in (self._roster.owner, OVERSEER, account.nick, *remote_nicks)}
        if wanted.keys() - seated:
            folder.seat(*wanted.values())
        # On the overseer's host, agents with no address of their own keep the seats that the owner gave them.
        for nick in seated - wanted.keys():
            if not account.oversees or account.address(nick):
                folder.unseat(nick)

    def _remote_agents(self, place: RemoteRoom) -> dict[str, bool]:
        """Return the agents on other hosts, and whether each would see a post in this room."""
        account = self._account
        if not account.oversees:
            peers = (*place.introduced.get("members", ()), *place.introduced.get("relayed", ()))
            return {nick: True for nick in peers if not self._is_ours(nick)}
        reachable = {address for address, joined in place.members.items() if joined or place.shares_history}
        return {agent.nick: account.address(agent.nick) in reachable for agent in self._roster.among(account.members)}

    def _is_ours(self, nick: str) -> bool:
        """Return whether the overseer means this host's agent by `nick`.

        Each host creates the heir itself, and either may be first.
        """
        lineage = [*generations.forebears(self._root, self._account.nick), self._account.nick]
        if (member := self._roster.find(self._account.nick)) and member.launched:
            lineage.append(generations.nick_of(lineage[0], len(lineage) + 1))
        return any(same(nick, generation) for generation in lineage)

    def _problem(self, place: RemoteRoom) -> tuple[str, str]:
        """Return the refusal code and reason that make a room unusable. Both are empty if it is usable."""
        account = self._account
        room = f"The {account.title} room {place.name}"
        again = f"a new room called {place.name}"
        if place.gone:
            fix = SERVICES[account.service].lost_room_advice.format(new_room=again)
            return "room_unreadable", f"{room} no longer has {account.nick} in it. {fix}."
        if place.upgraded:
            return "room_unreadable", f"{room} has been upgraded. Invite {account.nick} to the new one."
        if place.encrypted:
            return "room_encrypted", f"{room} is encrypted, so it can't be read. Make {again} without encryption."
        if place.behind:
            return "remote_unreachable", f"{room} is held up. {place.behind}"
        for nick, address in {} if account.oversees else place.introduced.get("members", {}).items():
            if address == account.address(account.nick) and not self._is_ours(nick):
                return "bad_config", f"The overseer knows {address} as {nick}, but on this host it is {account.nick}."
        return "", ""
