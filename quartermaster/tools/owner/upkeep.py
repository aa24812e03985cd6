"""The actions that do now what `qm up` does by itself: a tick, a sweep, and a notice to the phone.

A tick or a sweep does only what has fallen due, and in the overseer's name, so an agent may ask for one too.
"""

from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted
from quartermaster.landing.jobs import Jobs
from quartermaster.notify import phone
from quartermaster.notify.target_trial import try_targets
from quartermaster.publishing import outbox
from quartermaster.results import TickResult
from quartermaster.tick.checks import run_checks
from quartermaster.tick.tick import tick as run_tick
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import ToolArguments
from quartermaster.tools.principal import Role
from quartermaster.tools.reports import describe_unreachable

_COUNTED_SECTIONS = {"needs_you": "for you", "late": "late", "finished": "finished", "open": "under way"}


class SweepResult(TypedDict):
    ok: Literal[True]
    at: str
    news: bool
    since: str | None
    needs_you: list[dict[str, Any]]
    late: list[dict[str, Any]]
    finished: list[dict[str, Any]]
    open: list[dict[str, Any]]
    unattributed: list[dict[str, Any]]
    unreachable: list[dict[str, Any]]
    notes: list[dict[str, Any]]
    goals: list[dict[str, Any]]
    unlisted: dict[str, int]
    head: str
    not_notified: list[str]
    not_published: NotRequired[list[str]]


class NotifyTestResult(TypedDict):
    ok: Literal[True]
    targets: list[dict[str, object]]


def _describe_tick(context: Context, arguments: ToolArguments, result: TickResult) -> str:
    lines = [f"Asked {id}." for id in result["asked"]] + [f"Chased {id}." for id in result["chased"]]
    lines += ["What is new for you is at the desk."] if result["told"] else []
    lines += describe_unreachable(result) + result["not_notified"] + result.get("not_published", [])
    return "\n".join(lines) or "Read every room. Nothing was due."


@action(_describe_tick, who=frozenset({Role.OWNER, Role.SCRIPT, Role.AGENT}), uses_desk=True)
def tick(context: Context, arguments: ToolArguments) -> TickResult:
    """Read the rooms, chase what is late, check and land work, answer the desk and tell the owner, once."""
    overseer = context.overseer
    result = run_tick(overseer)
    try:
        checked = run_checks(overseer) | Jobs().run(overseer)
        if (context.desk and context.desk.handle_pending(overseer)) or checked:
            later = run_tick(overseer)
            result["told"] += later["told"]
            result["asked"] += later["asked"]
            result["chased"] += later["chased"]
    finally:
        result["not_notified"] = list(phone.deliver(overseer).values())
    if failures := outbox.deliver(overseer):
        result["not_published"] = failures
    return result


def _describe_sweep(context: Context, arguments: ToolArguments, result: Any) -> str:
    counts = ", ".join(
        f"{len(result[section]) + result['unlisted'].get(section, 0)} {words}"
        for section, words in _COUNTED_SECTIONS.items()
    )
    goals = [f"{item['id']} {item['text']}." for item in result["goals"]]
    unread = [item["text"] for item in result["unreachable"]]
    return "\n".join([f"Swept{'' if result['news'] else ', with no news'}: {counts}.", *goals, *unread])


@action(_describe_sweep, who=frozenset({Role.OWNER, Role.AGENT}))
def sweep(context: Context, arguments: ToolArguments) -> SweepResult:
    """Report what needs the owner, what is late and what has finished."""
    from quartermaster.tick.sweep import sweep as run_sweep  # `qm tick` starts faster without it.

    report = run_sweep(context.overseer)
    result = cast(SweepResult, {**report, "not_notified": list(phone.deliver(context.overseer).values())})
    if failures := outbox.deliver(context.overseer):
        result["not_published"] = failures
    return result


def _describe_target(target: dict[str, Any]) -> str:
    said = f"{target['target']}: sent." if target["ok"] else target["reason"]
    waiting = f"Waiting for it: {counted(target['waiting'], 'notice')}." if target["waiting"] else ""
    return " ".join(filter(None, (said, waiting, target.get("note"))))


def _describe_targets(targets: list[dict[str, object]]) -> str:
    return "\n".join(map(_describe_target, targets))


@action(lambda context, arguments, result: _describe_targets(result["targets"]))
def notify_test(context: Context, arguments: ToolArguments) -> NotifyTestResult:
    """Send a test notice to each target, quiet hours or not, and then the notices that are due there."""
    overseer = context.overseer
    if not overseer.config.notify.urls:
        raise Refusal(
            "bad_config", f'No target is set. In {overseer.home.config}, put urls = ["ntfys://..."] under [notify].'
        )
    targets = try_targets(overseer)
    if any(not target["ok"] for target in targets):
        raise Refusal("notify_failed", _describe_targets(targets), targets=targets)
    return {"ok": True, "targets": targets}
