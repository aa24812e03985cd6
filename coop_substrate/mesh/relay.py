"""Dispatch: asking another neighbour in the middle of a turn, and bringing the answer back.

It works like a call. The asker keeps the turn on the edge that it was answering, under the topic
"waiting for NAME". When all whom it asked have answered it gets that turn again, with their answers.
All of this is read from the headings, so it needs no process to stay alive. Only a dispatch that is yet to be
sent is kept in a file. Just before it goes, that file is told which section it will be. So after a kill the
peer's transcript says whether it went, and it is never sent twice. An answer is noted as used just before the
reply that uses it, so that after a kill its edge is parked and the answer is not taken for a new message.
"""

import json
import re
from contextlib import suppress
from itertools import pairwise, takewhile

from coop_substrate.formats.errors import Refusal
from coop_substrate.mesh import archive_store, archiver, delays, locks, sections
from coop_substrate.mesh.edge import Edge, NewSection
from coop_substrate.mesh.json_files import timestamp, write_state
from coop_substrate.mesh.sections import Section
from coop_substrate.mesh.store import Mesh
from coop_substrate.mesh.topology import PARKED
from coop_substrate.system.files import remove
from coop_substrate.system.state_file import StateFormat

_QUEUE_FILE = "queued.json"
_USED_FILE = "used.json"
_SENT_AS = " is sent as"  # After a peer's name, a key of that file.
_QUEUE = StateFormat(
    required={"texts": dict},
    unversioned=lambda source: {"texts": json.loads(source)},
    remedy="Delete it. The dispatches that it held are then never sent, so park the edge or answer it by hand.",
)
_USED = StateFormat(required={"answer": str, "with": str})
_GAVE_UP = " · gave up on "
_GIVEN_UP = "Given up: a dispatch to "
_TOPIC = re.compile(r"(dispatch to|waiting for) ([\w, -]+?)(?: · via ([\w, -]+))?")


def _topic(verb: str, names: list[str], askers: list[str]) -> str:
    return f"{verb} {', '.join(names)}" + (f" · via {', '.join(askers)}" if askers else "")


def waiting_topic(asked: list[str], askers: list[str]) -> str:
    return _topic("waiting for", asked, askers)


def _parse_topic(section: Section | None, verb: str) -> tuple[list[str], list[str]]:
    """Parse a section's heading into the peers that it names and the earlier askers.

    Both are empty for another kind of section.
    """
    found = _TOPIC.fullmatch(section.topic) if section else None
    if not section or not found or found[1] != verb or section.is_by(section.arrow) != (verb == "waiting for"):
        return [], []
    return found[2].split(", "), found[3].split(", ") if found[3] else []


def askers_of(last: Section | None) -> list[str]:
    """Return the agents whose dispatches led to the turn after this section, the first asker first."""
    names, askers = _parse_topic(last, "dispatch to")
    return [*askers, last.author] if last and names else _parse_topic(last, "waiting for")[1]


def awaited(mesh: Mesh, edge: Edge, me: str) -> list[str]:
    """Return the peers that `me` dispatched to on behalf of this edge, whatever has come of it."""
    last = edge.last() if edge.turn() == me else None
    names = _parse_topic(last, "waiting for")[0] if last and last.is_by(me) else []
    return [name for name in names if name in mesh.topology.neighbours(me) and name != edge.other(me)]


def _section_keys(written: list[Section]) -> list[str]:
    """Return a key for each section.

    A key includes the previous section's digest, since the same text can be written twice in one second.
    """
    return [f"{before} {own}" for before, own in pairwise(["", *(section.digest for section in written)])]


def undelivered(mesh: Mesh, edge: Edge, me: str) -> dict[str, str]:
    """Return, by peer, the text of each dispatch that waits for its edge. An empty text means it was given up."""
    record = (_QUEUE.read(edge.path(_QUEUE_FILE)) or {}).get("texts", {})

    def has_gone(peer: str) -> bool:
        if not (mark := record.get(peer + _SENT_AS)):
            return False
        asked = mesh.edge(me, peer)
        return mark in _section_keys(asked.transcript().sections) or mark in _section_keys(archive_store.history(asked))

    names = awaited(mesh, edge, me) if record else []
    return {peer: str(record[peer]) for peer in names if peer in record and not has_gone(peer)}


def set_undelivered(edge: Edge, texts: dict[str, str]) -> None:
    if texts:
        write_state(_QUEUE, edge.path(_QUEUE_FILE), {"texts": texts})
    else:
        remove(edge.path(_QUEUE_FILE))


def delivered(mesh: Mesh, edge: Edge, me: str) -> list[str]:
    queue = undelivered(mesh, edge, me)
    return [name for name in awaited(mesh, edge, me) if name not in queue]


def unanswered(mesh: Mesh, edge: Edge, me: str) -> list[str]:
    """Return the peers that this edge still waits for: their dispatch is queued, or it is their turn to answer."""
    names = awaited(mesh, edge, me)
    queue = undelivered(mesh, edge, me) if names else {}
    return [name for name in names if (queue[name] if name in queue else mesh.edge(me, name).turn() == name)]


def asked_for(mesh: Mesh, me: str, peer: str) -> Edge | None:
    """Return the edge of `me` that is waiting for this peer's next message, if any."""
    return next((edge for edge in mesh.begun_edges(me) if peer in delivered(mesh, edge, me)), None)


def answers(mesh: Mesh, me: str, peer: str) -> list[Section]:
    """Return the peer's sections since the last one by `me`, except those that only say whom it waited for."""
    since = takewhile(lambda section: not section.is_by(me), reversed(mesh.edge(me, peer).transcript().sections))
    return [section for section in since if not _parse_topic(section, "waiting for")[0]][::-1]


def given_up(mesh: Mesh, edge: Edge, me: str, asked_again: list[str]) -> list[str]:
    """Return the agents that a dispatch for this edge did not reach, whether `me` sent it or an agent further on."""
    peers = [peer for peer in delivered(mesh, edge, me) if peer not in asked_again]
    topics = [section.topic for peer in peers for section in answers(mesh, me, peer)]
    further = [name for topic in topics for name in topic.partition(_GAVE_UP)[2].split(", ")]
    if awaited(mesh, edge, me) and (last := edge.last()):  # What I noted when I went on to ask someone else.
        further += re.findall(rf"(?m)^> {_GIVEN_UP}(\S+)", last.body)
    names = [*undelivered(mesh, edge, me), *filter(None, map(mesh.topology.find, further))]
    return [name for name in dict.fromkeys(names) if name not in asked_again]


def giving_up_note(name: str) -> str:
    return f"{_GIVEN_UP}{name} was never sent, because the edge was in use. Ask again."


def giving_up_topic(topic: str, names: list[str]) -> str:
    return topic + _GAVE_UP + ", ".join(names)


def check_dispatch(mesh: Mesh, origin: Edge, me: str, askers: list[str], name: str, text: str) -> str:
    """Validate a dispatch, and return the neighbour's name. Refuse anyone else, a cycle, and too many hops."""
    if not name:
        raise Refusal("bad_dispatch", 'It names nobody. Write <dispatch peer="NAME">.')
    peer = mesh.topology.neighbour(me, name)
    if not text:
        raise Refusal("empty_text", f"The dispatch to {peer} is empty.")
    if peer.lower() in (asker.lower() for asker in (*askers, origin.other(me))):
        raise Refusal("bad_dispatch", f"The request came by way of {peer}, so that would be a cycle. Just reply.")
    if len(askers) >= (diameter := max(1, mesh.topology.diameter)):
        raise Refusal("bad_dispatch", f"It has been passed on {len(askers)} times, and the diameter is {diameter}.")
    return peer


def _why_busy(mesh: Mesh, origin: Edge, me: str, peer: str) -> str:
    """Explain why no dispatch can go to this peer now. Empty if one can."""
    edge = mesh.edge(me, peer)
    turn, last, asker = edge.turn(), edge.last(), asked_for(mesh, me, peer)
    following_up = asker is not None and asker.id == origin.id
    # A dispatch would use up the turn that is owed to the peer's message, and that would go unanswered.
    if turn == me and last and not last.is_by(me) and (askers_of(last) or not following_up):
        return f"A message of {peer}'s waits on {edge.id}. Answer or park that first."
    # An answer that parked the edge keeps it in use until its asker, on whichever side, has read it.
    unread = (asker and not following_up) or asked_for(mesh, peer, me)
    if turn not in (me, PARKED, "") or awaited(mesh, edge, me) or unread:
        return f"{edge.id} is in the middle of another exchange. Ask again later."
    return ""


def deliver(mesh: Mesh, origin: Edge, me: str, askers: list[str], peer: str, text: str) -> str:
    """Write a dispatch to the peer. Return empty if it was sent, or else the reason why the edge is busy.

    The caller must hold the lock of `origin`.
    """
    edge = mesh.edge(me, peer)
    locks.clear_stale(edge)
    if why := _why_busy(mesh, origin, me, peer):
        return why
    try:
        with locks.holding(edge, me):
            if not (why := _why_busy(mesh, origin, me, peer)):
                topic, at = _topic("dispatch to", [peer], askers), timestamp()
                if peer in (queue := undelivered(mesh, origin, me)):
                    to_be = sections.parse(sections.closed(edge.text()) + sections.render(me, topic, at, text, peer))
                    set_undelivered(origin, queue | {peer + _SENT_AS: _section_keys(to_be.sections[-2:])[-1]})
                edge.write(NewSection(me, topic, text, peer), at=at)
    except Refusal as refusal:
        return refusal.reason
    return why


def _waits_on(mesh: Mesh, start: Edge, origin: Edge) -> bool:
    """Return whether `start` can't become free until `origin` has moved."""
    waiting, seen = [start], set()
    for edge in waiting:
        if edge.id not in seen:
            seen.add(edge.id)
            for participant in edge.participants:
                waiting += [mesh.edge(participant, name) for name in unanswered(mesh, edge, participant)]
                if edge.turn() in (participant, PARKED):
                    waiting += filter(None, [asked_for(mesh, participant, edge.other(participant))])
    return origin.id in seen


def flush_queue(mesh: Mesh, origin: Edge, me: str, *, or_give_up: bool = False) -> None:
    """Send each queued dispatch whose edge is free. The caller must hold the lock of `origin`."""
    for peer, text in undelivered(mesh, origin, me).items():
        if text and deliver(mesh, origin, me, askers_of(origin.last()), peer, text):
            if or_give_up and _waits_on(mesh, mesh.edge(me, peer), origin):
                set_undelivered(origin, undelivered(mesh, origin, me) | {peer: ""})
    set_undelivered(origin, undelivered(mesh, origin, me))


def deliver_queued(mesh: Mesh, origin: Edge, me: str) -> None:
    """Lock `origin` and send its queued dispatches.

    If two requests each occupy the edge that the other needs, one gives up.
    """
    locks.clear_stale(origin)
    for peer in awaited(mesh, origin, me):  # A kill may have left a dispatch written, and the turn not yet flipped.
        locks.clear_stale(mesh.edge(me, peer))
    peers = [peer for peer, text in undelivered(mesh, origin, me).items() if text]
    if any(not _why_busy(mesh, origin, me, peer) or _waits_on(mesh, mesh.edge(me, peer), origin) for peer in peers):
        with suppress(Refusal), locks.holding(origin, me):
            flush_queue(mesh, origin, me, or_give_up=True)


def note_used(mesh: Mesh, origin: Edge, me: str, peer: str) -> None:
    edge = mesh.edge(me, peer)
    if edge.turn() == me and not askers_of(edge.last()):
        write_state(_USED, edge.path(_USED_FILE), {"answer": delays.turn_key(edge), "with": origin.other(me)})


def park_if_used(edge: Edge, me: str) -> bool:
    """Park an edge whose answer has been used in another conversation. No other edge may be waiting for it.

    Return True if the answer was used, even if a lock prevents parking.
    """
    used = _USED.read(edge.path(_USED_FILE))
    if not used or used["answer"] != delays.turn_key(edge):
        return False
    with suppress(Refusal), locks.holding(edge, me):
        if used["answer"] == delays.turn_key(edge):
            edge.write(NewSection(me, "received", f"Used in the conversation with {used['with']}.", PARKED))
            remove(edge.path(_USED_FILE))
            archiver.archive_if_due(edge)
    return True
