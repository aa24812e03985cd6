"""The caps on turns an hour, on spending a day, and on agents running at once."""

import sqlite3

from coop_substrate.roster.members import Limits, Member
from coop_substrate.runner.brakes.brake import FLEET, Brake, BrakeScope
from coop_substrate.runner.running_turns import RunningTurns

HOUR_SECONDS, DAY_SECONDS = 3_600, 86_400


def resumed_at(db: sqlite3.Connection, nick: str) -> float:
    """Return when the owner last resumed an agent or the fleet, in epoch seconds. Every count starts there."""
    query = "SELECT coalesce(max(resumed), 0) FROM switches WHERE nick IN (?, ?)"
    return float(db.execute(query, (nick.lower(), FLEET)).fetchone()[0])


class Caps:
    """The caps as they stand at one moment."""

    def __init__(self, db: sqlite3.Connection, running: RunningTurns, now: float) -> None:
        self._db = db
        self._running = running
        self._now = now

    def on_use(self, limits: Limits, member: Member, uses_model: bool) -> Brake | None:
        """Return the brake for a cap on turns or spending that the agent, or the fleet, has reached."""
        nick = member.nick.lower()
        # A program costs no tokens, so only a cap set on it by name applies.
        caps: list[tuple[str, int | None, float | None]] = [(nick, member.turns_per_hour, None)]
        if uses_model:
            caps = [
                (
                    nick,
                    member.turns_per_hour or limits.agent_turns_per_hour,
                    member.spend_per_day or limits.agent_spend_per_day,
                ),
                (FLEET, limits.fleet_turns_per_hour, limits.fleet_spend_per_day),
            ]
        for scope, most_turns, most_usd in (cap for cap in caps if any(cap[1:])):
            since = resumed_at(self._db, scope)
            turns, usd = self._db.execute(
                "SELECT total(started > ?1), total(cost) FROM turns "
                "WHERE started > ?2 AND (nick = ?3 OR (?3 = '*' AND kind != 'program'))",
                (self._now - HOUR_SECONDS, max(since, self._now - DAY_SECONDS), scope),
            ).fetchone()
            whose, lift = ("the fleet", "qm resume") if scope == FLEET else (member.nick, f"qm resume {member.nick}")
            lifted_for = BrakeScope.FLEET if scope == FLEET else BrakeScope.AGENT
            trip = f"{scope} {since} {self._now // DAY_SECONDS}"
            if most_turns and turns >= most_turns:
                return Brake(
                    f"{whose} is at its cap of {most_turns} turns an hour; `{lift}` resets the count",
                    f"turns {trip}",
                    lifted_for,
                )
            if most_usd and usd >= most_usd:
                return Brake(
                    f"{whose} has spent ${usd:.2f} in a day, its cap being ${most_usd:g}; `{lift}` resets the count",
                    f"spend {trip}",
                    lifted_for,
                )
        return None

    def on_running_at_once(self, limits: Limits, member: Member, uses_model: bool) -> Brake | None:
        """Return the brake for a launched model's turn while as many others run as may."""
        running = self._db.execute("SELECT id, nick FROM turns WHERE ended IS NULL AND kind = 'model'").fetchall()
        if uses_model and member.launched and len(running) >= limits.running_at_once:
            if sum(self._running.is_running(*other) for other in running) >= limits.running_at_once:
                why = (
                    f"the cap of {limits.running_at_once} on agents running at once is reached; it starts when one ends"
                )
                return Brake(why, f"at once {self._now // DAY_SECONDS}")
        return None
