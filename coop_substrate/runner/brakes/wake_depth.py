"""Count how often agents have woken one another in a row, and stop a run that has gone on too long."""

import os
import sqlite3
from datetime import datetime
from typing import NamedTuple

from coop_substrate.formats.names import OVERSEER
from coop_substrate.inbox import RUNNER, WAKES, Inbox, InboxLine
from coop_substrate.protocol.grammar import CHILD
from coop_substrate.rooms import close_hints
from coop_substrate.runner.brakes.brake import Brake
from coop_substrate.runtimes.runtime import Turn

# A turn's final text is posted just after it ends, and stamps are in whole seconds.
_SLACK_SECONDS = 5


class WakeDepth(NamedTuple):
    """A turn's position in a run of agents waking one another."""

    depth: int  # How many agent-to-agent wakes lie between this turn and a message from the owner or overseer.
    origin: str  # The turn that began it.
    serving: str | None  # "nick tag" of the assignment that it serves.


def of_turn(db: sqlite3.Connection, inbox: Inbox, turn: Turn, lines: list[InboxLine], resumed_at: float) -> WakeDepth:
    """Return the smallest wake depth among the lines that woke this turn.

    A peer's line continues from the depth of the turn that wrote it, unless that began before `resumed_at`.
    """
    nick, candidates = inbox.nick.lower(), []
    for line in (line for line in lines if line.waiting == WAKES):
        at = datetime.fromisoformat(line.at).timestamp()
        # A reminder is part of the agent's own last turn, and a tick must not let braked lines through.
        reminder = line.verb == "status?"
        if line.verb == "tick" and any(other.waiting == WAKES and other.nick != RUNNER for other in lines):
            continue
        if delegated := _by_delegation(db, inbox, turn, line, resumed_at):
            candidates.append(delegated)
            continue
        written_in = db.execute(
            "SELECT depth + ?5, origin, serving FROM turns WHERE nick = ?1 AND started BETWEEN ?2 AND ?3 "
            "AND coalesce(ended, ?3) >= ?4 ORDER BY started DESC LIMIT 1",
            (nick if reminder else line.nick, resumed_at, at + 1, at - _SLACK_SECONDS, not reminder),
        ).fetchone()
        from_a_peer = line.nick not in (OVERSEER, RUNNER, inbox.owner)
        candidates.append(WakeDepth(*written_in) if written_in else WakeDepth(int(from_a_peer), turn.id, None))
    wake = min(candidates, key=lambda candidate: candidate.depth)
    return wake._replace(serving=f"{nick} {turn.tags[0]}") if turn.tags else wake


def _by_delegation(
    db: sqlite3.Connection, inbox: Inbox, turn: Turn, line: InboxLine, resumed_at: float
) -> WakeDepth | None:
    """Return the depth of a wake by a peer's request or a child's result, which the overseer only passes on.

    Either continues from the latest turn of the agent that delegated. None for any other line.
    """
    head = inbox.head(line.tag) if line.nick == OVERSEER and line.verb in ("request", CHILD) else None
    if not (head and (line.verb == CHILD or head.terms.delegation)):
        return None
    nick, wakes = (inbox.nick, 2) if line.verb == CHILD else (head.terms.requester, 1)
    latest = db.execute(
        "SELECT depth + ?, origin, serving FROM turns WHERE nick = ? AND started BETWEEN ? AND ? "
        "ORDER BY started DESC LIMIT 1",
        (wakes, nick.lower(), resumed_at, datetime.fromisoformat(line.at).timestamp() + 1),
    ).fetchone()
    return WakeDepth(*latest) if latest else WakeDepth(1, turn.id, None)


def brake(inbox: Inbox, wake: WakeDepth, lines: list[InboxLine]) -> Brake | None:
    """Return the brake for a run of wakes that is too long. One that serves open work may be longer."""
    assert inbox.rooms.roster is not None
    limits = inbox.rooms.roster.brakes
    serves = wake.serving and _is_open(inbox, *wake.serving.split())
    if wake.depth <= (cap := limits.chain_on_assignment if serves else limits.chain):
        return None
    first = next(line for line in lines if line.waiting == WAKES)
    lift = f"a word of yours or `qm resume {inbox.nick}`"
    why = f"agents woke one another {cap} times in a row, so {first.place} waits for {lift}"
    return Brake(why, f"chain {wake.origin}")


def _is_open(inbox: Inbox, nick: str, tag: str) -> bool:
    root = inbox.rooms.root
    if nick == inbox.nick.lower():
        return any(not thread.ending for thread in inbox.threads([tag]))
    for path in filter(os.path.exists, (root.runner_inbox(nick), root.terminal_inbox(nick))):
        with Inbox.open(path, inbox.rooms, nick) as other:
            if threads := other.threads([tag]):
                return not threads[0].ending and tag not in close_hints.read(root, nick)
    return False
