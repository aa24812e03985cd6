"""End agents' running turns on the owner's order, and find out whether they did end."""

import time
from collections.abc import Iterable
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.protocol.records import InterruptRecord
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.members import Member
from coop_substrate.runner import turn_record
from coop_substrate.runner.brakes import Brakes
from coop_substrate.runner.latest_turn import preparing_for
from coop_substrate.runner.running_turns import mesh_lock
from coop_substrate.runtimes.activity import LOG, read_status
from coop_substrate.system.json_lines import json_lines
from quartermaster.journal.events import TurnInterrupted
from quartermaster.overseer import Overseer

PATIENCE_SECONDS = 15.0
_POLL_SECONDS = 0.05


class Interruption(TypedDict):
    """What became of one running turn."""

    agent: str
    assignments: list[str]
    outcome: Literal["stopped", "ended", "running"]  # `ended` is by itself, before the order reached it.
    reason: str | None  # Why it is still running.
    preparing: NotRequired[Literal[True]]  # Its workspace was being set up, so its program had not started.


def interrupt(overseer: Overseer, members: Iterable[Member], actor: str) -> list[Interruption]:
    """Order these agents' running turns to end, and wait for that. First see to it that no new one can start."""
    root, results, ordered = overseer.home.coop, [], {}
    with Brakes.open(root) as brakes:
        turns = [(member, brakes.running.of_runner(member.nick)) for member in members if member.launched]
    for member, turn_id in turns:
        result: Interruption = {"agent": member.nick, "assignments": [], "outcome": "running", "reason": None}
        if mesh_lock(root, member.nick).holder():
            results.append(result | {"reason": "it is in the mesh, where a turn runs to its end"})
        elif turn_id:
            results.append(result)
            if turn := turn_record.load_spare(root, member.nick):
                result["assignments"] = turn.tags
            elif tag := preparing_for(root, member.nick):
                result["assignments"], result["preparing"] = [tag], True
            line = InterruptRecord(turn_id).line()
            try:
                overseer.rooms.post(member.room, OVERSEER, line, new_nonce(line))
                ordered[turn_id] = result
            except Refusal as refusal:
                result["reason"] = refusal.reason.rstrip(".")
    _wait_for_ends(overseer, ordered)
    with overseer.ledger.writing():
        for result in (result for result in results if result["outcome"] == "stopped"):
            streams: list[str | None] = [id for id in result["assignments"] if overseer.ledger.find(id)]
            for stream in streams or [None]:
                overseer.ledger.record(stream, actor, TurnInterrupted(agent=result["agent"]))
    return results


def _wait_for_ends(overseer: Overseer, ordered: dict[str, Interruption]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while ordered and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        with Brakes.open(overseer.home.coop) as brakes:
            for turn_id in [id for id, result in ordered.items() if brakes.running.of_runner(result["agent"]) != id]:
                result = ordered.pop(turn_id)
                result["outcome"] = "stopped" if _was_cut_short(overseer, result["agent"], turn_id) else "ended"
    for result in ordered.values():
        result["reason"] = f"its runner was told, and has not ended it in {PATIENCE_SECONDS:g} s"


def _was_cut_short(overseer: Overseer, nick: str, turn_id: str) -> bool:
    """Return whether the agent's latest turn did not run to its end, by the last entry of its activity log."""
    if (status := read_status(overseer.home.coop.agent_run_path(nick))) and status.turn != turn_id:
        return True  # It got no further than preparing its workspace.
    last = list(json_lines(overseer.home.coop.agent_run_path(nick, LOG), 50_000))[-1:]
    return not any(entry.get("kind") == "end" and not entry.get("why") for entry in last)
