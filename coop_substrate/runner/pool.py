"""Drive all of a process's runners from one thread. An idle agent costs a lock and nothing more."""

import logging
import queue
import time
from collections.abc import Callable
from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from coop_substrate.membership.enrol import provision_new_members
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.presence import HEARTBEAT_SECONDS
from coop_substrate.rooms.seating import Seating
from coop_substrate.roster.generations import forebears
from coop_substrate.roster.members import Member, load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner.audience import Audience
from coop_substrate.runner.daemon import drain
from coop_substrate.runner.nick_lock import runner_holder
from coop_substrate.runner.runner import Runner
from coop_substrate.system.connection_cache import ConnectionCache
from coop_substrate.system.files import signature
from coop_substrate.system.log_once import LogOnce

log = logging.getLogger("coop")

RETRY_SECONDS = 2.0
HALF_SAVED_SECONDS = 30.0  # How long a job goes on while coop.toml has lost its agent.


class RunnerPool:
    """The runners of one process, and the loop that steps each when it has something to do."""

    def __init__(self, root: Root, *, holder: str, only: str | None = None) -> None:
        """Prepare to run every launched agent, or `only` one and its heirs. That one's nick must not be in use."""
        self._root = root
        self._holder = holder
        self._only = only
        self._can_wait = True  # For the owner's permission.
        self._config_signature = signature(root.config)
        roster = load_roster(root)
        provision_new_members(root, roster)
        self._rooms = RoutedRooms(root, roster, hurried=only is None)  # One agent's slow service must stop no other.
        self._seating = Seating(root)
        self._audience = Audience(self._rooms)
        self._runners: dict[str, Runner] = {}
        self._events: queue.SimpleQueue[str | set[str] | None] = queue.SimpleQueue()
        self._retry_at: dict[str, float] = dict.fromkeys(self._wanted(), 0.0)
        self._heartbeat_at = time.monotonic()
        self._missing_since: dict[str, float] = {}
        self._stopping = False
        self._complaints = LogOnce("{subject}: ")
        if only:
            self._runner(self._wanted()[only.lower()])

    def notice(self, rooms: set[str]) -> None:
        """Report, from any thread, that these rooms have changed. An empty set still triggers a config check."""
        self._events.put(rooms)

    def stop(self) -> None:
        """Ask the loop to stop. Safe from any thread or a signal handler."""
        self._stopping = True
        self._events.put(None)

    def run(self) -> None:
        """Step the runners until `stop` is called. Turns still running then are ended and reported."""
        self._rooms.seating = self._seating  # Only this loop hears of changes, and so keeps it current.
        self._seating.read_again()
        try:
            with ConnectionCache() as connections:
                while (due := self._next_due()) is not None:  # The watcher reports at least once a second.
                    for nick in due:
                        if not self._stopping:
                            self._guarded(nick, self._step)
                    self._heartbeat()
                    connections.close_idle()
        finally:
            self._close()

    def run_until_idle(self) -> None:
        """Handle all waiting work and return. Errors are raised, not retried."""
        self._can_wait = False
        try:
            handled: set[str] = set()
            while member := next((agent for nick, agent in self._wanted().items() if nick not in handled), None):
                handled.add(nick := member.nick.lower())
                if nick not in self._runners and runner_holder(self._root, nick):
                    continue  # An heir with a runner of its own.
                (runner := self._runner(member)).step()
                while runner.busy:
                    if self._events.get() is None:  # The watcher reports at least once a second.
                        return
                    runner.step()
                for refusal in runner.unreadable.values():
                    raise refusal
                self._reload()  # It may have retired just now.
        finally:
            self._close()

    def _heartbeat(self) -> None:
        if time.monotonic() - self._heartbeat_at > HEARTBEAT_SECONDS:
            self._heartbeat_at = time.monotonic()
            self._seating.read_again()  # Polling misses a list of participants that is edited in place.
            for runner in self._runners.values():
                runner.show_presence()

    def _close(self) -> None:
        for runner in self._runners.values():
            runner.stop()
        for nick in list(self._runners):
            self._guarded(nick, lambda nick: self._runners.pop(nick).close())

    def _wanted(self) -> dict[str, Member]:
        assert self._rooms.roster is not None
        return {nick: member for nick, member in self._rooms.roster.agents.items() if self._is_wanted(member)}

    def _is_wanted(self, member: Member) -> bool:
        if not member.launched or self._only is None:
            return member.launched
        return any(same(nick, self._only) for nick in (member.nick, *forebears(self._root, member.nick)))

    def _next_due(self) -> set[str] | None:
        """Wait for something to happen, and return the nicks that it concerns. None means stop."""
        events = drain(self._events, min(self._retry_at.values(), default=None))
        if None in events:
            return None
        due = self._reload() | {item for item in events if isinstance(item, str)}
        due |= self._concerned_by({room for item in events if isinstance(item, set) for room in item})
        return due | {nick for nick, at in self._retry_at.items() if at <= time.monotonic()}

    def _concerned_by(self, rooms: set[str]) -> set[str]:
        """Return the agents that have to read these changed rooms, or a room that they have just joined."""
        self._seating.read_again(rooms)
        nicks = self._seating.take_newcomers()
        for room in rooms:
            if participants := self._seating.participants(room):
                nicks |= self._audience.among(participants, room)
        return {nick for nick in nicks if nick in self._runners}

    def _reload(self) -> set[str]:
        """Reload coop.toml if it has changed, keeping the last good one on error. Returns the nicks to step."""
        if (current := signature(self._root.config)) == self._config_signature:
            return set()
        self._config_signature = current
        try:
            roster = load_roster(self._root)
            provision_new_members(self._root, roster)
        except (Refusal, OSError) as error:
            log.warning("The agents keep their last good settings. %s", error)
            return set()
        self._rooms.roster = roster
        self._seating.read_again()
        return {*self._wanted(), *self._runners}

    def _runner(self, member: Member) -> Runner:
        nick = member.nick.lower()
        if nick not in self._runners:
            self._runners[nick] = Runner(self._rooms, member, holder=self._holder, wake=lambda: self._events.put(nick))
            if warning := member.warning():
                log.warning("%s", warning)
        self._runners[nick].member, self._runners[nick].can_wait = member, self._can_wait
        return self._runners[nick]

    def _step(self, nick: str) -> None:
        assert self._rooms.roster is not None
        if (member := self._rooms.roster.find(nick)) and self._is_wanted(member):
            self._missing_since.pop(nick, None)
            runner = self._runner(member)
            if (seconds := runner.step()) is not None:
                self._retry_at[nick] = time.monotonic() + min(seconds, HEARTBEAT_SECONDS)
            for refusal in runner.unreadable.values():
                raise refusal
        elif nick in self._runners and self._may_come_back(nick):
            self._retry_at[nick] = time.monotonic() + RETRY_SECONDS
        elif nick in self._runners:
            self._missing_since.pop(nick, None)
            self._runners.pop(nick).close()

    def _may_come_back(self, nick: str) -> bool:
        """Return whether a busy agent may be missing from coop.toml only because the file is half saved.

        A command that removes an agent takes it out of its room too.
        """
        runner, now = self._runners[nick], time.monotonic()
        if runner.busy and now - self._missing_since.setdefault(nick, now) < HALF_SAVED_SECONDS:
            with suppress(OSError):
                return RoomFolder(self._root, runner.member.room).seats(nick)
        return False

    def _guarded(self, nick: str, action: Callable[[str], None]) -> None:
        """Run `action` for one agent. An error is logged once and retried, and stops no other agent."""
        self._retry_at.pop(nick, None)
        try:
            action(nick)
            self._complaints.clear(nick)
        except Exception as error:
            is_queued = isinstance(error, Refusal) and error.details.get("queued")
            if not is_queued:
                self._complaints.about(nick, error)
            self._retry_at[nick] = time.monotonic() + RETRY_SECONDS
