"""Word the digest so that it fits on a screen. Every list that is cut short says so."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any

from coop_substrate.formats.names import OVERSEER, listed
from coop_substrate.formats.text import counted, one_line
from coop_substrate.formats.times import format_duration
from quartermaster.ledger import goal_progress
from quartermaster.ledger.acceptance import IMPASSES
from quartermaster.ledger.goals import dollars
from quartermaster.ledger.period import Spend
from quartermaster.ledger.status_text import local_time
from quartermaster.ledger.steps import short_commit
from quartermaster.views.digest import Cost, Digest, EndedRow, UnderWay, Work

SCREEN_LINES = 40
_SCREEN_WIDTH = 100
INDENT = " " * 13  # Of the items, past their label.
_LIST_LENGTHS = (8, 5, 3, 2, 1)  # The longest at which the digest fits is taken.
_MOST_AGENTS = 6
_ROW_WIDTH = _SCREEN_WIDTH - len(INDENT)
_SEE_ALL = "Some lists are cut short. The same command with --all (in chat, all=true) shows them whole."


def describe(digest: Digest, zone: tzinfo, *, whole: bool = False) -> str:
    """Word a digest. Unless `whole`, its lists are shortened until it fits on a screen, or to one item each."""
    in_full = lines = _lines(digest, zone, None)
    for most in () if whole else _LIST_LENGTHS:
        lines = _lines(digest, zone, most)
        if sum(math.ceil(len(line) / _SCREEN_WIDTH) or 1 for line in lines) < SCREEN_LINES:
            break
    return "\n".join(lines if lines == in_full else [*lines, _SEE_ALL])


def _lines(digest: Digest, zone: tzinfo, most: int | None) -> list[str]:
    """Return the digest's lines, with at most `most` items to a list. None leaves nothing out."""
    lines = [_headline(digest, zone)]
    unread = [f"Could not read {room['room']}: {one_line(room['reason'], 300)}" for room in digest["unreachable"]]
    lines += _cut(unread, most, "rooms could not be read")
    lines += ["What follows is only what is on record for those rooms."] if unread else []
    goals = sorted(digest["goals"], key=lambda goal: (not goal["needs_you"], not goal["failed"], not goal["finished"]))
    for goal in (shown := goals[: most and most + 2]):
        lines += ["", f"{goal['id']} {goal_progress.describe(goal)}", *_work(goal, most)]
    if others := goals[len(shown) :]:
        needing = sum(bool(goal["needs_you"]) for goal in others)
        lines += ["", f"And {counted(len(others), 'more goal')}, {needing or 'none'} of them with items for you."]
    if outside := _work(digest["outside_goals"], most):
        lines += ["", *(["Outside any goal"] if goals else []), *outside]
    lines += ["", _under_way(digest["under_way"]), *_cost(digest["cost"], most and _MOST_AGENTS)]
    return lines + _cut(digest["notes"][::-1], most, "notes")


def _cut(lines: list[str], most: int | None, what: str) -> list[str]:
    hidden = len(lines) - len(lines[:most])
    return lines if hidden <= 1 else [*lines[:most], f"And {hidden:,} more {what}."]


def _headline(digest: Digest, zone: tzinfo) -> str:
    now, since = datetime.fromisoformat(digest["checked_at"]), datetime.fromisoformat(digest["since"])
    groups: list[Work] = [*digest["goals"], digest["outside_goals"]]
    finished, failed = sum(len(group["finished"]) for group in groups), sum(len(group["failed"]) for group in groups)
    needs = len({need["key"] for group in groups for need in group["needs_you"]})  # One may hold up several goals.
    opening = f"Since {local_time(since, now, zone)} ({format_duration(now - since)})"
    if finished or failed or needs:
        return f"{opening}: {finished:,} finished, {failed:,} failed, {needs:,} waiting for you."
    source = "By the record" if digest["unreachable"] else "Every room was read"
    return f"{opening}: nothing finished or failed, and nothing waits for you. {source}; --since looks further back."


def _work(work: Work, most: int | None) -> list[str]:
    """List what needs the owner, oldest first, and then the latest of what has ended."""
    # Work that is rejected or unreviewed has an item of its own, which says the same.
    asked = {need["id"] for need in work["needs_you"][:most] if need["kind"] in IMPASSES}
    failed = [row for row in work["failed"] if row["id"] not in asked]
    lines = _section("Needs you", [_need(need) for need in work["needs_you"][:most]], len(work["needs_you"]), "more")
    for label, rows in (("Failed", failed), ("Finished", work["finished"])):
        lines += _section(label, [[_ended(row)] for row in rows[-(most or 0) :]], len(rows), "earlier")
    for state in ("skipped", "cancelled"):
        if ids := [row["id"] for row in work["withdrawn"] if row["state"] == state]:
            lines += _section(state.capitalize(), [[_first(ids, most and 8)]], 1, "")
    return lines


def _first(names: Sequence[str], most: int | None) -> str:
    hidden = len(names) - len(names[:most])
    return ", ".join(names[:most]) + (f" and {hidden:,} more" if hidden else "")


def _section(label: str, items: list[list[str]], total: int, others: str) -> list[str]:
    lines = [line for item in items for line in item]
    lines += [f"and {total - len(items):,} {others}"] if total > len(items) else []
    return [(INDENT if number else f"  {label}".ljust(len(INDENT))) + line for number, line in enumerate(lines)]


def _need(need: Mapping[str, Any]) -> list[str]:
    # The owner judges a permission request by its text, so that is not shortened any further.
    text = one_line(need["text"], 10_000 if need["kind"] == "permission" else 240)
    whose = f" ({need['agent']})" if need["agent"] not in ("", OVERSEER) else ""
    rest = " The rest is in `qm inbox`." if text.endswith("…") else ""
    return [f"{need['id']}{whose} {text}{rest}", f"-> {need['command']}"]


def _ended(row: EndedRow) -> str:
    how = {
        "accepted": "approved" if row["verdict_by"] else "",
        "unreviewed": "got no verdict",
        "failed": "",
        "unlanded": "failed to land",
    }.get(row["state"], row["state"])
    how += f" by {row['verdict_by']}" if row["verdict_by"] else ""
    how += f" in round {row['rounds']}" if row["verdict_by"] and row["rounds"] > 1 else ""
    how += f"{', ' * bool(how)}landed as {short_commit(row['landed_commit'])}" if row["landed_commit"] else ""
    what = f"{row['id']} {one_line(row['step'] or row['request'], 32)} ({', '.join(filter(None, [row['agent'], how]))})"
    text = one_line(row["text"], max(30, _ROW_WIDTH - len(what) - 4))
    return what + (f': "{text}"' if text else "") + (f" -> {row['next_step']}" if row["next_step"] else "")


def _under_way(work: UnderWay) -> str:
    agents = _first([f"{agent} {count:,}" for agent, count in work["by_agent"].items()], 5)
    parts = [f"{work['open']:,} ({agents})" if work["open"] else "nothing"]
    parts += [f"late: {_first(work['late'], 3)}"] if work["late"] else []
    parts += [f"{work['waiting']:,} not asked yet"] if work["waiting"] else []
    return f"Under way: {'; '.join(parts)}."


def _amount(spend: Spend) -> str:
    if spend["cost_usd"] is None:
        return "no cost reported"
    return ("at least " if spend["turns_without_cost"] else "") + dollars(spend["cost_usd"])


def _usage(spend: Spend) -> str:
    is_partial = spend["cost_usd"] is not None and spend["turns_without_cost"]
    turns = counted(spend["turns"], "turn") + (f" ({spend['turns_without_cost']:,} with no cost)" if is_partial else "")
    return f"{turns}, {spend['input_tokens']:,} tokens in, {spend['output_tokens']:,} out"


def _cost(cost: Cost, most: int | None) -> list[str]:
    total, agents = cost["total"], list(cost["agents"].items())
    if not total["turns"]:
        return ["Cost: no agent or brain reported any usage in this period."]
    rows = [*agents[:most], *([("the brain", cost["brain"])] if cost["brain"] else [])]
    names, amounts = max(len(name) for name, _ in rows), max(len(_amount(spend)) for _, spend in rows)
    if total["cost_usd"] is None:
        lines = ["Cost: unknown, as only tokens were reported."]
    else:
        unpriced = f"{counted(total['turns_without_cost'], 'turn')} reported tokens but no cost"
        lines = [f"Cost: {_amount(total)} in this period" + (f"; {unpriced}." if total["turns_without_cost"] else ".")]
    lines += [f"  {name:<{names}}  {_amount(spend):>{amounts}}  {_usage(spend)}" for name, spend in rows]
    if others := agents[len(agents[:most]) :]:
        lines.append(f"  and {counted(len(others), 'more agent')}, counted in the total")
    return lines + ([f"  No usage was reported by {listed(cost['unreported'], 5)}."] if cost["unreported"] else [])
