"""Record an exchange between a human and an agent on their edge, after it has happened."""

import hashlib
from itertools import pairwise

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import well_formed
from coop_substrate.mesh import archiver, locks, sessions
from coop_substrate.mesh.edge import Edge, NewSection
from coop_substrate.mesh.identity import Me
from coop_substrate.mesh.json_files import timestamp
from coop_substrate.mesh.topology import PARKED
from coop_substrate.system.json_lines import append_line, json_lines


def exchange_hash(speaker: str, user: str, assistant: str) -> str:
    return hashlib.sha256(f"{speaker}\n{user}\n{assistant}".encode()).hexdigest()


def current_speaker(me: Me) -> str:
    """Return the human at the keyboard: the session's choice or, with no session, the default. Empty if none."""
    return me.session.speaker() if me.session.record() else sessions.default_speaker(me.mesh.topology)


def _hand_off(me: Me, speaker: str) -> None:
    previous = me.mesh.topology.find(str(me.session.record().get("last_recorded_speaker") or ""))
    if previous in me.mesh.topology.humans and previous != speaker:
        edge, topic = me.edge(previous), f"handoff to {speaker}"
        locks.clear_stale(edge)
        with locks.holding(edge, me.name):
            if not ((last := edge.last()) and last.topic == topic):
                edge.write(NewSection(previous, topic, f"{speaker} is at the keyboard now.", PARKED))


def record(me: Me, user: str, assistant: str, key: str = "") -> tuple[Edge, str, bool]:
    """Append a human's prompt and the agent's answer to their edge, whoever's turn it is.

    Return the edge, the exchange's hash, and whether it was recorded already. The same text counts once, however often
    it is given, unless each time has a `key` of its own.
    """
    if me.name in me.mesh.topology.humans:
        raise Refusal("bad_argument", f"{me.name} is a human. A turn is recorded in the agent's session.")
    if not (speaker := current_speaker(me)):
        raise Refusal("no_speaker", "Nobody is the speaker, so nothing was recorded. Run `coop mesh speaker NAME`.")
    speaker, user, assistant = sessions.human(me.mesh.topology, speaker), well_formed(user), well_formed(assistant)
    edge, digest = me.edge(speaker), exchange_hash(speaker, user, assistant)
    ledger = edge.path("recorded_turns.jsonl")
    locks.clear_stale(edge)
    with locks.holding(edge, me.name):
        earlier = [line for line in json_lines(ledger) if line.get("sha256") == digest]
        if any(not key or line.get("key") == key for line in earlier):
            return edge, digest, True
        _hand_off(me, speaker)
        entries = (
            NewSection(speaker, "user turn", user, me.name),
            NewSection(me.name, "assistant response", assistant, speaker),
        )
        said = [
            NewSection(section.author, section.topic, section.body, section.arrow)
            for section in edge.transcript().sections
        ]
        # More copies in the transcript than in the ledger means a crash between the two writes.
        if not (repeated := list(pairwise(said)).count(entries) > len(earlier)):
            edge.write(*entries)
        me.session.note(last_recorded_speaker=speaker)
        entry = {"sha256": digest, "ts": timestamp(), "speaker": speaker, "agent": me.name}
        append_line(ledger, entry | ({"key": key} if key else {}))
        archiver.archive_if_due(edge)
    return edge, digest, repeated
