"""The owner's `agent_test`: give a coding agent one tiny real job, and report which steps worked."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, same
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import format_duration, parse_duration
from coop_substrate.protocol.permissions import SHELL, Outcome
from coop_substrate.roster.members import Member
from coop_substrate.runner import daemon
from coop_substrate.runner.brakes import FLEET, Brakes, paused_nicks
from coop_substrate.runner.pool import RunnerPool
from coop_substrate.runtimes.cli_version import why_one_shot
from coop_substrate.runtimes.registry import runtime_for
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Terms
from quartermaster.ledger import permissions
from quartermaster.ledger.rows import assignment_row
from quartermaster.overseer import Overseer
from quartermaster.tools import delegate
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Text
from quartermaster.tools.owner.agents import NickArguments
from quartermaster.tools.owner.assignments import CancelArguments, cancel
from quartermaster.tools.owner.conversations import coding_agent
from quartermaster.tools.owner.permissions import AllowArguments, allow
from quartermaster.tools.principal import Via
from quartermaster.views.activity import LogFollower
from quartermaster.views.trial import Trial, TrialStep, judge, not_started

_POLL_SECONDS = 0.1
_UNDER_WAY = ("posted", "picked_up", "heard", "queued", "awaiting_permission")


class TrialArguments(NickArguments):
    timeout: Text = Field("2m", description="Give up after this long.")


class TrialResult(TypedDict):
    ok: bool
    nick: str
    id: str | None  # The job's assignment. None if nothing was sent.
    steps: list[TrialStep]
    code: NotRequired[str]
    reason: NotRequired[str]


def _describe(context: Context, arguments: TrialArguments, result: TrialResult) -> str:
    return result.get("reason") or f"{result['nick']} passed its test ({result['id']})."


@action(_describe, via=frozenset({Via.HOST}))  # It takes minutes, and may run the agent in this process.
def agent_test(context: Context, arguments: TrialArguments) -> TrialResult:
    """Give a coding agent one tiny real job, and report which steps worked."""
    overseer, timeout = context.overseer, parse_duration(arguments.timeout)
    root, member = overseer.home.coop, coding_agent(overseer, arguments.nick, "tested")
    nick = member.nick
    if obstacle := runtime_for(root, member).obstacle():
        return _result(nick, None, not_started(str(obstacle), f"qm doctor {nick}"))
    if paused := paused_nicks(root) & {FLEET, nick.lower()}:
        return _result(nick, None, not_started("it is paused", "qm resume" + f" {nick}" * (FLEET not in paused)))
    _check_idle(context, member)
    trial = Trial(nick, new_word(), member.asks_owner, why_one_shot(root, member))
    with ExitStack() as cleanup:
        if not overseer.runner_is_live(member):
            cleanup.enter_context(_runner_for(overseer, member))
        terms = Terms(agent=nick, room=member.room, request=trial.request, project="")  # It is to make no change.
        id = delegate.send_terms(context, terms, None)["id"]
        cleanup.callback(_cancel_if_open, context, id)
        if not _follow(context, trial, id, time.monotonic() + timeout.total_seconds()):
            trial.timed_out_after = format_duration(timeout)
    return _result(nick, id, judge(trial))


def new_word() -> str:
    """Make up the word that the job prints, so that no saved rule fits its command."""
    return f"qm-test-{os.urandom(4).hex()}"


def _result(nick: str, id: str | None, steps: list[TrialStep]) -> TrialResult:
    if not (failed := [step["step"].replace("_", " ") for step in steps if step["outcome"] == "failed"]):
        return {"ok": True, "nick": nick, "id": id, "steps": steps}
    reason = f"{nick} failed its test{f' ({id})' if id else ''}: {listed(failed)}. Nothing is left open."
    return {"ok": False, "code": "test_failed", "reason": reason, "nick": nick, "id": id, "steps": steps}


def _has_a_turn(overseer: Overseer, nick: str) -> bool:
    with Brakes.open(overseer.home.coop) as brakes:
        return brakes.running.of_runner(nick) is not None


def _check_idle(context: Context, member: Member) -> None:
    """Refuse an agent that has real work to do, since the test could share a turn with that, and cut it off."""
    overseer, nick = context.overseer, member.nick
    context.catch_up()
    with overseer.ledger.reading():
        own = [work.id for work in overseer.ledger.open(agent=nick).load() if work.turn(overseer.now()) != "owner"]
        offered = [
            work.id for work in overseer.ledger.open(agent="").load() if nick in (overseer.team_of(work.room) or ())
        ]
    if own or offered or _has_a_turn(overseer, nick):
        work = f"has work to do ({listed(own + offered)})" if own or offered else "is in a turn"
        raise Refusal("agent_busy", f"{nick} {work}. Nothing was sent. Test it once that is over.")


@contextmanager
def _runner_for(overseer: Overseer, member: Member) -> Iterator[None]:
    """Run the agent from this process, for the length of the block."""
    pool, stop = RunnerPool(overseer.home.coop, holder="qm agent test", only=member.nick), threading.Event()
    (thread := threading.Thread(target=pool.run)).start()
    watcher = daemon.watch_in_background(overseer.home.coop, stop, pool.notice)
    try:
        yield
    finally:
        pool.stop()
        stop.set()
        thread.join()
        watcher.join()


def _follow(context: Context, trial: Trial, id: str, deadline: float) -> bool:
    """Note in `trial` what its job does, until that can go no further. Return False if the deadline came first."""
    overseer, ledger = context.overseer, context.overseer.ledger
    with ledger.reading():
        rooms = {ledger.get(id).room, overseer.roster.agent(trial.nick).room}
    with closing(LogFollower(overseer.home.coop, trial.nick)) as log:
        was_at_rest = False
        while True:
            catch_up(overseer, rooms)
            trial.entries += [entry for entry in log.read() if id in entry["tags"]]
            with ledger.reading():
                work, trial.usage = ledger.get(id), ledger.usage(id)
            trial.row = assignment_row(overseer, work, overseer.now(), observed=True)
            if was_at_rest or trial.not_allowed:  # One more look, since the turn's last lines come before its end.
                return True
            if time.monotonic() >= deadline:
                return False
            _answer_requests(context, trial, id)
            was_at_rest = trial.row["state"] not in _UNDER_WAY and not _has_a_turn(overseer, trial.nick)
            time.sleep(_POLL_SECONDS)


def _answer_requests(context: Context, trial: Trial, id: str) -> None:
    """Allow the job's own command, once. Running the test is the owner's word for that, and for nothing else."""
    overseer = context.overseer
    with overseer.ledger.reading():
        waiting = [request for request in permissions.pending(overseer) if id in request.asked.about]
    for request in waiting:
        asked = request.asked
        if trial.allowed or not same(asked.agent, trial.nick) or (asked.tool, asked.detail) != (SHELL, trial.command):
            what = one_line(f"{asked.tool} {asked.detail}", 200)
            trial.not_allowed = f"it asked for more than the test's one command, and that did not run: {what}"
            return
        try:
            receipt = allow.run(context, AllowArguments(id=request.id, always=False))["outcome"]
        except Refusal as refusal:
            trial.not_allowed = refusal.reason
            return
        if receipt == Outcome.ALLOWED:
            trial.allowed = request.id
        else:
            trial.not_allowed = f"{request.id} was allowed, but its runner did not confirm that"


def _cancel_if_open(context: Context, id: str) -> None:
    context.catch_up()
    with context.overseer.ledger.reading():
        is_open = not context.overseer.ledger.get(id).closed
    if is_open:
        cancel.run(context, CancelArguments(id=id, summary="the test is over"))
