"""The detail view of one agent: its settings, its open work and anything that stops it from starting."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal, NotRequired, cast

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import iso
from coop_substrate.roster.members import Member
from coop_substrate.runner.brakes import FLEET, paused_nicks
from coop_substrate.runner.terminal.attach import attachment
from coop_substrate.runtimes.billing import agent_warnings
from coop_substrate.runtimes.registry import expected_obstacle
from quartermaster.ingest.traffic import last_spoke_at
from quartermaster.journal.events import StandingTickSet
from quartermaster.ledger.status_text import whole_number
from quartermaster.overseer import Overseer
from quartermaster.results import AgentRow, Presence


class AgentDetails(AgentRow):
    ok: Literal[True]
    open: list[str]
    dir: str
    attached_to: str | None
    command: str | None
    model: str | None
    permission_mode: str | None
    billing: str | None
    prompts: Literal["ask", "deny"] | None  # Where its work goes by default: in its project, if it has one.
    prompts_in_projects: Literal["ask", "deny"] | None
    permission_timeout_seconds: float | None
    args: list[str]
    allowed_tools: list[str]
    logs: list[str]
    sees: list[str]
    unsigned: bool
    isolation: str
    turns_per_hour: int | None
    spend_per_day: float | None
    overseers_note: dict[str, Any] | None
    timeout_seconds: float | None
    tick_every_seconds: float | None
    note: NotRequired[str]


def details(overseer: Overseer, member: Member) -> AgentDetails:
    """Return an agent's settings, status and open assignments, with a note if it can't start."""
    root = overseer.home.coop
    with overseer.ledger.reading():
        still_open = overseer.ledger.open(agent=member.nick).ids()
        kept = overseer.ledger.notes().get(member.nick.lower())
        ticks = [event.data for event in overseer.journal.home_events(StandingTickSet)]
    every = [tick.every_seconds for tick in ticks if tick.agent == member.nick]
    attached = attachment(root, member.nick) or {}
    asks = member.asks_owner_in_projects if member.project else member.asks_owner
    found = {
        "ok": True,
        **agent_row(overseer, member, len(still_open), paused_nicks(root)),
        "open": still_open,
        "dir": attached.get("dir") or member.folder(root),
        "attached_to": attached.get("cli"),
        **{name: getattr(member, name) or None for name in ("command", "model", "permission_mode", "billing")},
        "prompts": "ask" if asks else "deny" if member.runs_a_cli else None,
        "prompts_in_projects": "ask" if member.asks_owner_in_projects else "deny" if member.runs_a_cli else None,
        "permission_timeout_seconds": member.permission_timeout.total_seconds() if asks else None,
        **{name: list(getattr(member, name)) for name in ("args", "allowed_tools", "logs", "sees")},
        **{name: getattr(member, name) for name in ("unsigned", "isolation", "turns_per_hour", "spend_per_day")},
        "overseers_note": kept.model_dump(exclude={"agent"}, exclude_none=True) if kept else None,
        "timeout_seconds": member.timeout.total_seconds() if member.timeout else None,
        "tick_every_seconds": every[-1] if every else None,
    }
    obstacle = expected_obstacle(root, overseer.roster, member) if member.launched else ""
    notes = [f"{member.nick} can't start yet: {obstacle}." if obstacle else "", member.warning()]
    notes += agent_warnings(root, [member])
    return cast(AgentDetails, found | ({"note": " ".join(filter(None, notes))} if any(notes) else {}))


def agent_row(overseer: Overseer, member: Member, open_assignments: int, paused: set[str]) -> AgentRow:
    with overseer.ledger.reading():
        usage, spoke_at = overseer.ledger.usage(f"@{member.nick}"), last_spoke_at(overseer, member.nick)
    return {
        "nick": member.nick,
        "room": member.room,
        "role": member.role,
        "owns": list(member.owns),
        "runtime": member.runtime,
        "project": member.project or None,
        "expect_minutes": whole_number(member.expect_minutes),
        "open_assignments": open_assignments,
        "runner": None if not member.launched else "running" if overseer.runner_is_live(member) else "stopped",
        "presence": _presence(overseer, member),
        "spoke_at": None if member.launched else spoke_at,
        "paused": bool(paused & {FLEET, member.nick.lower()}),
        "heir": member.heir or None,
        "usage": usage,
    }


def _presence(overseer: Overseer, member: Member) -> Presence | None:
    with suppress(Refusal):  # The room is named under `unreachable`.
        if shown := overseer.rooms.presence(member.room, member.nick):
            seen_at = min(datetime.fromtimestamp(min(shown[1], 1e10), UTC), overseer.now())
            return {
                "status": shown[0],
                "seen_at": iso(seen_at),
                "age_seconds": int((overseer.now() - seen_at).total_seconds()),
            }
    return None
