"""Send a message on an edge: apply its directives, append the remaining text, and hand over the turn."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass, field

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.text import quoted, well_formed
from coop_substrate.mesh import archiver, directives, locks, memory, peer_ratings, relay, turns
from coop_substrate.mesh.directives import Directive
from coop_substrate.mesh.edge import Edge, NewSection
from coop_substrate.mesh.identity import Me
from coop_substrate.mesh.store import Mesh
from coop_substrate.mesh.topology import PARKED, mesh_name
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES

log = logging.getLogger("coop")

NO_REPLY = "(no reply)"


@dataclass
class SendResult:
    """What sending a message did: who is next, the text written, and what became of each directive."""

    next: str = ""
    body: str = ""
    applied: list[str] = field(default_factory=list)
    not_applied: list[str] = field(default_factory=list)
    waiting_for: list[str] = field(default_factory=list)
    archived: list[str] = field(default_factory=list)


def _parse_archive_directive(directive: Directive, available: int, waiting: bool) -> tuple[int, str]:
    terms = re.fullmatch(r"(?is)sections:\s*([1-9][0-9]{0,8})\s+summary:\s*(\S.*)", directive.text)
    if not terms:
        raise Refusal("bad_argument", 'It takes a line "sections: N", with N above 0, and then "summary: TEXT".')
    if waiting or not available:
        raise Refusal("bad_argument", "The request is still open." if waiting else "There is no earlier section.")
    return int(terms[1]), terms[2]


def _apply_to_self(mesh: Mesh, me: str, directive: Directive) -> None:
    given = dict(directive.attributes)
    if directive.kind == "scratch":
        memory.set_scratchpad(mesh.store, me, directive.text)
    elif directive.kind == "role":
        memory.set_role(mesh.store, me, directive.text)
    elif directive.kind == "lesson":
        memory.add_lesson(mesh.store, me, given.get("topic", ""), directive.text)
    else:
        peer, note = given.pop("peer", ""), given.pop("note", directive.text)
        peer_ratings.rate(mesh, me, peer, given, note)


def _merge_and_order(found: list[Directive]) -> list[Directive]:
    """Merge dispatches to the same peer, and put an archive directive last, when it is known whether any went out."""
    merged: dict[object, Directive] = {}
    for number, directive in enumerate(found):
        key = mesh_name(directive.attributes.get("peer", "")).lower() if directive.kind == "dispatch" else number
        if first := merged.get(key):
            directive = Directive(
                directive.kind,
                directive.attributes,
                f"{first.text}\n\n{directive.text}",
                f"{first.source}\n{directive.source}",
            )
        merged[key] = directive
    return sorted(merged.values(), key=lambda directive: directive.kind == "archive")


def append_message(
    mesh: Mesh, edge: Edge, me: str, text: str, topic: str, *, park: bool, is_reply: bool = False
) -> SendResult:
    """Apply a message's directives and append it. The caller must have the lock and the turn.

    A directive that can't be applied stays in the text, quoted, with the reason. A program's reply (`is_reply`) parks
    the edge if it ends with that arrow, or says nothing.
    """
    text = well_formed(text)
    body, found = (text, []) if me in mesh.topology.humans else directives.split(text)
    if is_reply:
        above, target = directives.closing_arrow(body)
        body = above if edge.holder_named(target) else body
        park = target.lower() == PARKED or body.strip().lower() in ("", NO_REPLY)
    transcript, asked_before = edge.transcript(), relay.delivered(mesh, edge, me)
    askers = relay.askers_of(transcript.last) if edge.turn() == me else []
    result, notes, archive = SendResult(), [], None
    queued: dict[str, str] = {}
    for directive in _merge_and_order(found):
        try:
            if directive.kind in ("scratch", "role", "archive") and directive.kind in result.applied:
                raise Refusal("bad_argument", "Only the first in a message counts.")
            if directive.kind == "dispatch":
                peer = relay.check_dispatch(
                    mesh, edge, me, askers, directive.attributes.get("peer", ""), directive.text
                )
                if is_reply and peer not in asked_before:  # It goes after the reply that waits for it is written.
                    queued[peer] = directive.text
                elif in_use := relay.deliver(mesh, edge, me, askers, peer, directive.text):
                    if not is_reply:  # Nothing would be running to send it later.
                        raise Refusal("bad_dispatch", in_use)
                    queued[peer] = directive.text
                result.waiting_for.append(peer)
            elif directive.kind == "archive":
                archive = _parse_archive_directive(directive, len(transcript.sections), bool(result.waiting_for))
            else:
                _apply_to_self(mesh, me, directive)
            result.applied.append(directive.kind)
        except (Refusal, OSError) as error:
            result.not_applied.append(f"{directive.kind}: {refusal_for(error).reason}")
            notes.append(quoted(f"Not applied, {result.not_applied[-1]}\n{directive.source}"))
    lost = relay.given_up(mesh, edge, me, result.waiting_for)  # We add this, since an agent may omit it.
    notes += [quoted(relay.giving_up_note(name)) for name in lost]
    if result.waiting_for:
        result.next, topic = me, relay.waiting_topic(result.waiting_for, askers)
        body = body or f"Asking {', '.join(result.waiting_for)}."
    else:
        topic = relay.giving_up_topic(topic, lost) if lost else topic
        result.next = PARKED if park and (body or not notes) else edge.other(me)
    result.body = "\n\n".join(filter(None, [body, *notes])) or NO_REPLY
    relay.set_undelivered(edge, relay.undelivered(mesh, edge, me) | queued)
    done_with = [peer for peer in asked_before if peer not in result.waiting_for]
    for peer in done_with:
        relay.note_used(mesh, edge, me, peer)
    edge.write(NewSection(me, topic, result.body, result.next))
    try:
        for peer in done_with:
            relay.park_if_used(mesh.edge(me, peer), me)
        relay.flush_queue(mesh, edge, me)
        asked = archiver.seal(edge, keep=1, most_recent=archive[0], summary=archive[1]) if archive else None
        result.archived = [sealed.id for sealed in (asked, archiver.archive_if_due(edge)) if sealed]
    except (Refusal, OSError) as error:  # The section is written, so this must not read as a failure to send.
        log.warning("%s was written to, but not tidied afterwards. %s", edge.id, refusal_for(error))
    return result


def archive_what_is_due(me: Me) -> list[str]:
    """Archive what is due on each unlocked edge of `me`. Return the new archives' ids."""
    made = []
    for edge in me.mesh.begun_edges(me.name):
        if archiver.plan(edge)["due"] and not locks.read_lock(edge):
            with suppress(Refusal), locks.holding(edge, me.name):
                made.append(archiver.archive_if_due(edge))
    return [archive.id for archive in made if archive]


def send(me: Me, edge: Edge, text: str, topic: str, *, park: bool) -> SendResult:
    """Lock the edge, append a message, hand over the turn and unlock. This also begins or resumes an edge."""
    if not text.strip():
        raise Refusal("empty_text", "There is nothing to send. Give the text, or - to read it from stdin.")
    if len(well_formed(text).encode()) > MOST_TEXT_BYTES:
        raise Refusal("too_long", "The text is over 10 MB. Nothing was sent. Put it in a file, and send the path.")
    turns.check_can_write(edge, me.name, PARKED, "")
    with locks.holding(edge, me.name, me.session.key, me.session.owner):
        turns.check_turn(edge, me.name, PARKED, "")
        last = edge.last()
        # Any other retry is refused as out of turn. One that parked would go through, and say it twice.
        if park and last and last.is_by(me.name) and (last.body, last.arrow, edge.turn()) == (text, PARKED, PARKED):
            return SendResult(PARKED, text)
        return append_message(me.mesh, edge, me.name, text, topic, park=park)
