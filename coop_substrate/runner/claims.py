"""Decide which agent takes an unaddressed line, before any model runs.

Among the agents that are free, the lowest lot wins, and takes the line's claim file at once. The others
give it a moment for each place that they stand behind it, and then try the file themselves. So lots make
it fair, and the file alone makes it safe: agents that disagree about who is free still can't both win.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from coop_substrate.formats.names import OVERSEER, is_team_room, same
from coop_substrate.inbox import WAKES, Inbox, Offer, notes
from coop_substrate.protocol.grammar import tagged
from coop_substrate.protocol.priority import PRIORITIES, rank
from coop_substrate.protocol.team_rules import race_draw
from coop_substrate.rooms import claims, presence
from coop_substrate.rooms.claims import Claim
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.post import Overtaken
from coop_substrate.roster.members import Member
from coop_substrate.runner import replies
from coop_substrate.runner.brakes import FLEET, paused_nicks
from coop_substrate.runner.nick_lock import is_live
from coop_substrate.runtimes.runtime import AgentPost, alert_post
from coop_substrate.system import clock

GRACE_SECONDS = 1.2
BEAT_SECONDS = 20.0
_RETRY_SECONDS = 0.2
_UNABLE_SECONDS = 2.0
_CHECK_WINNER_SECONDS = 10.0  # On a line that a peer is answering, in case the peer dies.


@dataclass
class RaceOutcome:
    """The state of an agent's claims after one pass over its offers."""

    claiming: tuple[str, int] | None = None  # The room and number of a line that it is still in the running for.
    again_in_seconds: float | None = None

    def look_again(self, seconds: float) -> None:
        """Ask for another pass within `seconds`."""
        self.again_in_seconds = seconds if self.again_in_seconds is None else min(seconds, self.again_in_seconds)


def race(
    inbox: Inbox, member: Member, *, takes_more: bool = True, is_fit: Callable[[], bool] = lambda: True
) -> RaceOutcome:
    """Try to claim the unaddressed lines on offer. A line that the agent wins is left waiting to wake it.

    Call it between turns, once the inbox has caught up.
    """
    outcome, me = RaceOutcome(), member.nick.lower()
    last_speakers = _last_speakers(inbox, outcome)
    free_lines = [offer for offer in inbox.open_offers() if offer.tag or _is_free(inbox, member, offer, outcome)]
    if not (free_lines and takes_more):
        return outcome
    # With no peer to leave them to, it takes every line at once. The owner then learns of anything in the way.
    has_peers = cache(lambda room: bool(_peers(inbox, room)))
    for offer in (offer for offer in free_lines if not has_peers(offer.room)):
        if me not in (offer.author, *offer.declined.split()) and not _try_claim(inbox, member, offer):
            outcome.look_again(_RETRY_SECONDS)
    free_lines = [offer for offer in free_lines if has_peers(offer.room)]
    if not (free_lines := _ahead_of_own_work(inbox, free_lines)):
        return outcome
    paused = paused_nicks(inbox.rooms.root)
    if paused & {FLEET, me} or not is_fit():
        outcome.look_again(_UNABLE_SECONDS)
        return outcome
    free_in = cache(lambda room: _free_peers(inbox, room, paused))
    spoken_for: set[str] = set()
    for offer in free_lines:
        contenders = [agent.nick.lower() for agent in (member, *free_in(offer.room)) if agent.takes_talk or offer.tag]
        out = {offer.author, last_speakers.get(offer.room), *offer.declined.split(), *spoken_for}
        order = sorted((nick for nick in contenders if nick not in out), key=lambda nick: race_draw(offer.line, nick))
        if me in order:
            if not outcome.claiming:
                outcome.claiming = offer.room, offer.line
                presence.show_racing(inbox.rooms.root, me, "idle", [offer.room], outcome.claiming)
            if _has_waited(inbox, offer, order.index(me)) and _try_claim(inbox, member, offer):
                return RaceOutcome()
            outcome.look_again(_RETRY_SECONDS)
        spoken_for.update(nick for nick in order[:1] if nick != me)
    return outcome


def _ahead_of_own_work(inbox: Inbox, offers: list[Offer]) -> list[Offer]:
    """Return the offers that have a higher priority than all that waits for the agent, the most urgent first."""
    waking = [line.tag for line in (inbox.ready(1) if offers else ()) if line.waiting == WAKES]
    own = [rank(inbox.priorities([tag]).get(tag)) for tag in waking]
    best = min(own, default=len(PRIORITIES))
    return sorted((offer for offer in offers if rank(offer.priority) < best), key=lambda offer: rank(offer.priority))


def _last_speakers(inbox: Inbox, outcome: RaceOutcome) -> dict[str, str]:
    """Return, for each room, the agent that spoke last and so sits out races for now."""
    found = {}
    for room in filter(is_team_room, inbox.room_names):
        if last := inbox.note(notes.last_speaker(room)):
            if 0 < (seconds_left := last[1] + BEAT_SECONDS - clock.now().timestamp()) <= BEAT_SECONDS:
                found[room] = last[0]
                outcome.look_again(seconds_left)
            claims.show_last_speaker(RoomFolder(inbox.rooms.root, room), found.get(room, ""))
    return found


def _claim(inbox: Inbox, offer: Offer) -> Claim:
    return Claim(RoomFolder(inbox.rooms.root, offer.room), offer.key)


def _is_free(inbox: Inbox, member: Member, offer: Offer, outcome: RaceOutcome) -> bool:
    """Return whether an offered line that is not a request is unclaimed.

    If it is claimed, act on that: accept our own win, report a winner that has died, or drop the offer.
    """
    claim, me = _claim(inbox, offer), member.nick.lower()
    state, winner = claim.read()
    if not state and member.takes_talk:
        return True
    if winner == me and state != claims.DONE:
        inbox.accept(offer, WAKES)  # In case it died just after winning.
        if any(line.waiting == WAKES for line in inbox.lines([offer.seq])):
            return False
        with claim.exclusive() as mine:
            if not mine:
                outcome.look_again(_RETRY_SECONDS)
                return False
            claim.write(claims.DONE, me)
    elif state == claims.STARTED:
        inbox.make_fyi(offer.seq)
        if is_live(inbox.rooms.root, winner) or not _report_abandoned(inbox, member, offer, claim):
            outcome.look_again(_CHECK_WINNER_SECONDS)
            return False
    inbox.drop_offer(offer)
    return False


def _report_abandoned(inbox: Inbox, member: Member, offer: Offer, claim: Claim) -> bool:
    """Alert the owner that a line's winner stopped. Returns False if another agent is handling that.

    The answer may be half given, so the line is not passed to another agent.
    """
    with claim.exclusive() as mine:
        state, winner = claim.read()
        if mine and state == claims.STARTED:
            text = f"{winner} took {offer.place} and stopped, so that line may have had no answer"
            replies.post_once(inbox, member, alert_post(member, "unanswered", text), offer.key)
            claim.write(claims.REPORTED, winner)
        return mine


def _peers(inbox: Inbox, room: str) -> list[Member]:
    assert inbox.rooms.roster is not None
    seated = inbox.rooms.roster.among(RoomFolder(inbox.rooms.root, room).participants())
    return [peer for peer in seated if not (same(peer.nick, inbox.nick) or peer.heir)]


def _free_peers(inbox: Inbox, room: str, paused: set[str]) -> list[Member]:
    folder = RoomFolder(inbox.rooms.root, room)
    return [
        peer
        for peer in _peers(inbox, room)
        if peer.nick.lower() not in paused
        and (presence.observe(folder, peer.nick) or ("busy",))[0] != "busy"
        and is_live(inbox.rooms.root, peer.nick)
    ]


def _has_waited(inbox: Inbox, offer: Offer, places_behind: int) -> bool:
    now = clock.now().timestamp()
    if places_behind and (offer.deferred_at is None or offer.deferred_at > now):
        inbox.put_offer(offer._replace(deferred_at=now))
        return False
    return now - (offer.deferred_at or now) >= places_behind * GRACE_SECONDS or not places_behind


def _try_claim(inbox: Inbox, member: Member, offer: Offer) -> bool:
    """Try to claim an offer, and return whether this agent got it."""
    claim = _claim(inbox, offer)
    with claim.exclusive() as mine:
        if mine and offer.tag:
            # The line in the room is the record, and it is posted only if no peer's has got there first.
            post = AgentPost(offer.room, tagged(OVERSEER, offer.tag, "claimed"), "claimed")
            with suppress(Overtaken):
                replies.post_once(inbox, member, post, offer.key, if_nothing_new=True)
            return any(not head.ending for head in inbox.heads([offer.tag]))
        if mine and not claim.read()[0]:
            claim.write(claims.STARTED, member.nick.lower())
            inbox.accept(offer, WAKES)
            return True
    return False
