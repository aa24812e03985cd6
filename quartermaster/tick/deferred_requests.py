"""Post a deferred request once the work that it waits for is accepted, and tell the owner when it can't be."""

from collections.abc import Iterator
from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt, quoted
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.dispatch import details, request
from quartermaster.dispatch.follow_up import repeat_request, request_so_far
from quartermaster.dispatch.records import possible_takers
from quartermaster.dispatch.reviews import pass_on_files
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import OwnerTold
from quartermaster.ledger import dead_ends, goals, restating, status_text, stuck
from quartermaster.ledger.acceptance import Stage
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.deferred import (
    DeferredRequest,
    Forerunner,
    find,
    find_orphaned,
    find_ready,
    find_waiting_for_lost_work,
    how_it_stands,
)
from quartermaster.ledger.steps import as_commands
from quartermaster.notify import notices
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult

_MOST_RESULT_CHARACTERS = 1_000_000


def post_deferred_request(overseer: Overseer, deferred: DeferredRequest, owners_note: str = "") -> Assignment:
    """Post a deferred request, with the result of each piece of work that it waited for attached.

    For work that was not accepted, say how it stands instead.
    """
    deferred, count = _with_late_details(overseer, deferred), len(deferred.forerunners)
    # A program reads a lone result from its stdin.
    as_written = count == 1 and not all(member.runs_a_cli for member in possible_takers(overseer, deferred.terms))
    parts = [
        deferred.request.rstrip("\n"),
        *(_report_on(earlier, count, as_written) for earlier in deferred.forerunners),
    ]
    parts.append("\n".join(_pass_on_files(overseer, deferred)))
    terms = deferred.terms.model_copy(update={"request": "\n\n".join(filter(None, [*parts, owners_note]))})
    posted = request.send_request(overseer, terms, deferred.terms.nonce, deferred.actor, deferred_id=deferred.id)[0]
    _restate_if_maybe_a_repeat(overseer, posted)
    return posted


def _restate_if_maybe_a_repeat(overseer: Overseer, posted: Assignment) -> None:
    """Post a request once more, under a new nonce, if its room lost lines while it was deferred.

    A restored journal may have posted it before, and an inbox that read it then passes over the same nonce.
    """
    with overseer.ledger.reading():
        deferred_at = min(event.seq for event in overseer.ledger.events_of(posted.id))
        is_in_doubt = restating.has_lost_lines_since(overseer.journal, posted.room, deferred_at)
    if is_in_doubt and not posted.closed:
        with suppress(Refusal):  # It has been asked, and silence on it is chased.
            repeat_request(overseer, posted, posted.room, request_so_far(posted), new_nonce())


def _pass_on_files(overseer: Overseer, deferred: DeferredRequest) -> Iterator[str]:
    """Copy the forerunners' files into the room of the work that follows, and yield a line about each."""
    for earlier in deferred.forerunners:
        if (work := earlier.work) and work.closed and work.with_files and earlier.stage is not Stage.SKIPPED:
            yield from pass_on_files(overseer, work, request.room_for_deferred(overseer, deferred.terms))


def awaits_details(overseer: Overseer, deferred: DeferredRequest) -> bool:
    """Return whether a request is ready but for the final message of a turn that is still going on."""
    return deferred.is_ready and any(details.may_follow(overseer, earlier.work) for earlier in deferred.forerunners)


def results_to_pass_on(ledger: LedgerReader) -> list[Assignment | None]:
    """List the work whose result goes into a deferred request that is ready."""
    return [earlier.work for deferred in find_ready(ledger) if deferred.is_ready for earlier in deferred.forerunners]


def _with_late_details(overseer: Overseer, deferred: DeferredRequest) -> DeferredRequest:
    """Load a request again if a turn that it waited for may have ended since its room was last read."""
    fresh = {
        earlier.work.room
        for earlier in deferred.forerunners
        if earlier.work and details.is_fresh(overseer, earlier.work)
    }
    if not fresh:
        return deferred
    catch_up(overseer, sorted(fresh))
    with overseer.ledger.reading():
        return find(overseer.ledger, deferred.id) or deferred


def _report_on(earlier: Forerunner, count: int, as_written: bool) -> str:
    """Word the ending of one of `count` forerunners, for the agent that works next.

    Unless it is to stay `as_written`, a result is quoted, so that it can't pose as the request or as another agent's.
    """
    stage, work = earlier.stage, earlier.work
    if stage is Stage.SKIPPED:
        return f"This waited for {earlier.id}, which the owner skipped. There is no result from it."
    if not (work and work.closed):
        how = "was cancelled before it was asked" if stage is Stage.CANCELLED else "has not ended"
        return "" if as_written else f"This waited for {earlier.id}, which {how}."
    opening = "The result of" if stage is Stage.ACCEPTED else f"This waited for work that {how_it_stands(stage)}:"
    opening += f" {work.id}, from {work.closed.message.nick}"
    result = excerpt(status_text.result_of(work), _MOST_RESULT_CHARACTERS // count)
    if as_written:
        return f"{opening}:\n{result}"
    return f"{opening}{'' if work.id == earlier.id else f', for {earlier.id}'}:\n{quoted(result)}"


def post_ready_requests(overseer: Overseer, result: TickResult) -> None:
    """Post every deferred request that is ready, and tell the owner once about each that can't be posted."""
    with overseer.ledger.reading():
        requests = find_ready(overseer.ledger)
    for deferred in requests:
        if awaits_details(overseer, deferred):
            continue
        try:
            result["asked"].append(post_deferred_request(overseer, deferred).id)
        except Refusal as refusal:
            if refusal.code in goals.HELD:
                continue
            why, key = f"could not be asked. {refusal.reason}", f"undelivered {refusal.code}"
            _tell(overseer, result, deferred, OwnerTold(about="undelivered", key=key, text=why, obstacle=why))


def tell_of_stuck_work(overseer: Overseer, result: TickResult) -> None:
    """Tell the owner once of each stuck or lost forerunner, and of each deferred request whose agent is removed."""
    ledger, untold = overseer.ledger, {}
    with ledger.reading():
        orphaned = {deferred.id: (deferred, dead_end) for deferred, dead_end in find_orphaned(overseer)}
        in_vain = find_waiting_for_lost_work(ledger)
        for holdup in stuck.holdups(ledger):
            if not (holdup.id in orphaned or holdup.was_told(ledger)):
                standing, steps = holdup.describe(ledger)
                text = f"{holdup.id} ({holdup.party(ledger)}) {standing} -> {as_commands(steps)}"
                key = holdup.notice_key(holdup.causes[0])
                untold[holdup.id] = OwnerTold(about=stuck.KIND, key=key, text=text, need=holdup.key)
    for id, notice in untold.items():
        result["told"].append(notices.tell_once(overseer, id, notice))
    for deferred in in_vain:
        text = f"{deferred.standing} -> {as_commands(deferred.steps)}"
        _tell(overseer, result, deferred, OwnerTold(about=stuck.KIND, key="lost forerunner", text=text))
    for id, (deferred, dead_end) in orphaned.items():
        if not deferred.is_ready:  # If it is, the owner is told that it could not be posted.
            text = f"not asked: {dead_end.text} -> {as_commands(dead_ends.next_steps(id))}"
            _tell(overseer, result, deferred, OwnerTold(about=stuck.KIND, key=dead_end.kind, text=text))


def _tell(overseer: Overseer, result: TickResult, deferred: DeferredRequest, notice: OwnerTold) -> None:
    """Post a notice under a deferred request's id and agent, unless it has been posted before."""
    if notice.key not in deferred.told:
        id, whose = deferred.id, deferred.terms.party
        notice = notice.model_copy(update={"text": f"{id} ({whose}) {notice.text}", "need": f"{id} {stuck.KIND}"})
        result["told"].append(notices.tell_once(overseer, id, notice))
