"""Run one tick: read the rooms, then do what has fallen due."""

from collections.abc import Callable, Container
from datetime import datetime

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import DESK, OVERSEER
from coop_substrate.formats.times import format_duration, iso
from coop_substrate.membership.enrol import provision_new_members
from quartermaster.dispatch import details, handover
from quartermaster.dispatch.follow_up import post_cancel, send_follow_up
from quartermaster.fold import Assignment
from quartermaster.home.settings_record import notice_edits
from quartermaster.ingest.catch_up import Observation, catch_up
from quartermaster.journal.events import GapNoticed
from quartermaster.ledger import dead_ends, questions
from quartermaster.ledger.decide import Action, ListeningGap, decide, long_pause
from quartermaster.ledger.nonces import chase_nonce
from quartermaster.notify import desk_outage, notices, reminders
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult
from quartermaster.tick import changes, checks, children, deferred_requests, goals, karma, pauses, reviews, schedules
from quartermaster.tick.rooms_in_step import bring_in_step, maybe_out_of_step

_FOR_THE_AGENT = ("chase", "cancel", "send_back", "ask_verdict")
_DUTIES: dict[str, Callable[[Overseer, TickResult], object]] = {
    "(settings)": lambda overseer, _: notice_edits(overseer.home, overseer.journal, overseer.now()),
    "(pauses)": pauses.sync_pauses,
    "(heirs)": handover.complete_retirements,
    "(reviews)": reviews.move_on,
    "(changes)": changes.tell_of_changes,
    "(children)": children.move_on,
    "(approved goals)": goals.start_approved,
    "(chains)": deferred_requests.post_ready_requests,
    "(stuck)": deferred_requests.tell_of_stuck_work,
    "(schedules)": schedules.run_due_schedules,
    "(goals)": goals.follow_goals,
    "(karma)": karma.pay_due,
}
# The duties that `advance` runs too. Each must cost next to nothing when it has nothing to do.
_AT_ONCE = ("(reviews)", "(children)", "(approved goals)", "(chains)")


def advance(overseer: Overseer) -> TickResult:
    """Post the work that follows from what has just been recorded, without the rest of a tick.

    It reads only the desk, where the owner may have withdrawn that work. The caller has read the other rooms.
    """
    with overseer.home.lock("tick"), overseer.rooms.hurrying():
        observation = catch_up(overseer, [DESK])
        result = _empty_result(observation, None)
        _run_duties(overseer, observation, result, only=_AT_ONCE)
        return result


def any_awaits_details(overseer: Overseer) -> bool:
    """Return whether some post is ready but for the final message of a turn that is still going on."""
    with (ledger := overseer.ledger).reading():
        sources = [work for duty in (deferred_requests, reviews, children) for work in duty.results_to_pass_on(ledger)]
    return any(details.may_follow(overseer, work) for work in sources)


def _empty_result(observation: Observation, gap: ListeningGap | None) -> TickResult:
    return {
        "ok": True,
        "checked_at": iso(observation.at),
        "asked": [],
        "chased": [],
        "told": [],
        "gap": {"since": iso(gap.since), "until": iso(gap.until)} if gap else None,
        "not_notified": [],
        "unreachable": observation.unreachable,
    }


def tick(overseer: Overseer, changed: set[str] | None = None) -> TickResult:
    """Read the rooms, and do what is due. `changed` is as for `catch_up`."""
    with overseer.home.lock("tick"), overseer.rooms.hurrying():
        provision_new_members(overseer.home.coop, overseer.roster)
        noticed = _record_tick_time(overseer)
        observation = catch_up(overseer, changed=changed)
        result = _empty_result(observation, noticed)
        _run_duties(overseer, observation, result, only=_DUTIES)
        if observation.saw(DESK):
            try:
                result["told"] += notices.tell_home_news(overseer)
                result["told"] += notices.tell_of_permissions(overseer)
                result["told"] += reminders.remind(overseer)
            except Refusal as refusal:
                observation.failed(DESK, refusal)
        if desk_outage.should_push_early(overseer, observation):
            notices.push_home_news(overseer)
            notices.push_permissions(overseer)
            reminders.push_untold(overseer)
        with overseer.ledger.reading():
            gap = _latest_gap(overseer)
            assignments = _work_to_look_at(overseer)
            covered_by_question = {
                assignment.id
                for assignment in assignments
                if questions.question_covers_hold(overseer.journal, assignment)
            }
        reposted, dead_end_of = bring_in_step(overseer, observation, assignments), dead_ends.dead_end_finder(overseer)
        for assignment in (assignment for assignment in assignments if assignment.id not in reposted):
            # A room that can't be read is reported as that.
            if not assignment.closed and observation.saw(assignment.room) and (dead_end := dead_end_of(assignment)):
                _tell_of_dead_end(overseer, observation, assignment, dead_end, result)
                if dead_end.kind == dead_ends.AGENT_REMOVED:
                    continue
            for action in decide(assignment, overseer.now(), gap, room_was_read=observation.saw(assignment.room)):
                if not (action.what == "blocked" and assignment.id in covered_by_question):
                    _act(overseer, observation, assignment, action, result)
        _tell_of_long_pauses(overseer, observation, assignments, result)
        return result


def _work_to_look_at(overseer: Overseer) -> list[Assignment]:
    """Load the work for which something may be due. Other open work is not folded, so it costs a tick nothing."""
    ledger = overseer.ledger
    ids = {*ledger.in_doubt(overseer.now()).ids(), *dead_ends.work_at_risk(overseer), *maybe_out_of_step(overseer)}
    return ledger.named(ids).load() + ledger.owed().load()


def _run_duties(overseer: Overseer, observation: Observation, result: TickResult, only: Container[str]) -> None:
    """Run these duties, in order. One that fails does not stop the others, and the next tick tries it again."""
    if overseer.coop_missing:
        return
    for name, duty in _DUTIES.items():
        try:
            if name in only:
                duty(overseer, result)
        except (Refusal, OSError) as error:
            if (refusal := refusal_for(error)).is_journal_error:
                raise
            observation.failed(name, refusal)


def _record_tick_time(overseer: Overseer) -> ListeningGap | None:
    """Store the time of this tick, and record a gap if there was one while work was open.

    The time of a tick is a mark, not an event.
    """
    now, ledger = overseer.now(), overseer.ledger
    with ledger.writing():
        last_tick = overseer.last_tick()
        overseer.journal.set_mark("last_tick", iso(now))
        if not last_tick or now - last_tick <= overseer.config.gap_after:
            return None
        since = max(last_tick, min((assignment.opened_at for assignment in ledger.open().load()), default=now))
        if now - since <= overseer.config.gap_after:
            return None
        event = ledger.record(None, OVERSEER, GapNoticed(since=iso(since)))
        return ListeningGap(since, datetime.fromisoformat(event.at))


def _latest_gap(overseer: Overseer) -> ListeningGap | None:
    event = overseer.journal.latest(GapNoticed)
    if event:
        return ListeningGap(datetime.fromisoformat(event.data.since), datetime.fromisoformat(event.at))
    return None


def _tell_of_long_pauses(
    overseer: Overseer, observation: Observation, assignments: list[Assignment], result: TickResult
) -> None:
    """Tell the owner of each long pause once, however many of the agent's assignments it delays."""
    now = overseer.now()
    paused = [(assignment, action) for assignment in assignments if (action := long_pause(assignment, now))]
    told = {action.key for assignment, action in paused if action.key in assignment.told}
    for assignment, action in paused:
        if action.key not in told:
            told.add(action.key)
            _act(overseer, observation, assignment, action, result)


def _tell_of_dead_end(
    overseer: Overseer,
    observation: Observation,
    assignment: Assignment,
    dead_end: dead_ends.DeadEnd,
    result: TickResult,
) -> None:
    notice = notices.dead_end_notice(assignment.id, dead_end)
    if notice.key not in assignment.told and observation.saw(DESK):
        try:
            result["told"].append(notices.tell_once(overseer, assignment.id, notice))
        except Refusal as refusal:
            observation.failed(DESK, refusal)


def _act(
    overseer: Overseer, observation: Observation, assignment: Assignment, action: Action, result: TickResult
) -> None:
    """Carry out one action. Whatever can't be posted now stays due, and the next tick tries again."""
    room = assignment.room if action.what in _FOR_THE_AGENT else DESK
    if any(problem["room"] in (room, "*") for problem in observation.unreachable):
        _push_if_desk_down(overseer, observation, assignment, action)
        return
    try:
        if action.what == "chase":
            text = f"any news? Nothing heard for {format_duration(assignment.agents_silence(overseer.now()))}."
            nonce = chase_nonce(assignment.terms.message.citation, assignment.chases)
            send_follow_up(overseer, assignment, "chase", text, nonce)
            result["chased"].append(assignment.id)
        elif action.what == "send_back":
            checks.send_back(overseer, assignment)
        elif action.what == "ask_verdict":
            reviews.ask_for_verdict(overseer, assignment)
        elif action.what == "cancel":
            if overseer.roster.find(assignment.agent) or observation.saw(assignment.room):
                post_cancel(overseer, assignment)
        else:
            result["told"].append(notices.tell_about(overseer, assignment, action))
    except Refusal as refusal:
        observation.failed(room, refusal)
        _push_if_desk_down(overseer, observation, assignment, action)


def _push_if_desk_down(overseer: Overseer, observation: Observation, assignment: Assignment, action: Action) -> None:
    if action.what not in _FOR_THE_AGENT and desk_outage.should_push_early(overseer, observation):
        notices.push_about(overseer, assignment, action)
