"""Post a deferred request once the work that it waits for is done."""

from collections.abc import Iterator

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt, quoted
from coop_substrate.protocol.priority import rank
from coop_substrate.rooms import result_files
from quartermaster.dispatch import details, request
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import OwnerTold
from quartermaster.ledger import dead_ends, status_text
from quartermaster.ledger.deferred import DeferredRequest, Forerunner, find, find_all
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.ledger.steps import as_commands
from quartermaster.notify import notices
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult

_MOST_RESULT_CHARACTERS = 1_000_000


def post_deferred_request(overseer: Overseer, deferred: DeferredRequest, owners_note: str = "") -> Assignment:
    """Post a deferred request, with the result of each piece of work that it waited for attached.

    For work that did not end in `done`, say how it stands instead.
    """
    deferred, count = _with_late_details(overseer, deferred), len(deferred.forerunners)
    parts = [deferred.terms.request.rstrip("\n"), *(_report_on(earlier, count) for earlier in deferred.forerunners)]
    parts.append("\n".join(_pass_on_files(overseer, deferred)))
    terms = deferred.terms.model_copy(update={"request": "\n\n".join(filter(None, [*parts, owners_note]))})
    return request.send_request(overseer, terms, deferred.terms.nonce, deferred.actor, deferred_id=deferred.id)[0]


def _pass_on_files(overseer: Overseer, deferred: DeferredRequest) -> Iterator[str]:
    """Copy the forerunners' files into the room of the work that follows, and yield a line about each."""
    for earlier in deferred.forerunners:
        for room, file in earlier.work.files() if earlier.work and earlier.work.closed else ():
            to = request.room_for_deferred(overseer, deferred.terms)
            try:
                content = result_files.load(overseer.home.coop, room, file)
                yield f"Attached: {overseer.rooms.attach(to, file.name, content)}"
            except Refusal as refusal:
                if refusal.code not in ("file_missing", "file_altered", "bad_file", "too_long"):
                    raise
                yield f"Not attached: {file.name}, from {earlier.id} ({refusal.code.replace('_', ' ')})."


def awaits_details(overseer: Overseer, deferred: DeferredRequest) -> bool:
    """Return whether a request is ready but for the final message of a turn that is still going on."""
    return deferred.is_ready and any(details.may_follow(overseer, earlier.work) for earlier in deferred.forerunners)


def any_awaits_details(overseer: Overseer) -> bool:
    with overseer.ledger.reading():
        requests = find_all(overseer.ledger)
    return any(awaits_details(overseer, deferred) for deferred in requests)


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


def _report_on(earlier: Forerunner, count: int) -> str:
    """Word the ending of one of `count` forerunners, for the agent that works next.

    Several results are each quoted, so that none can pose as another agent's. A lone one stays as it was written,
    since programs read it from their stdin.
    """
    if not (earlier.work and earlier.work.closed):
        how = "was cancelled before it was asked" if earlier.outcome else "has not ended"
        return f"This waited for {earlier.id}, which {how}." if count > 1 else ""
    ending = "The result of" if earlier.outcome == "done" else f"This waited for work that ended {earlier.outcome}:"
    result = excerpt(status_text.result_of(earlier.work), _MOST_RESULT_CHARACTERS // count)
    return f"{ending} {earlier.id}, from {earlier.work.closed.message.nick}:\n{quoted(result) if count > 1 else result}"


def post_ready_requests(overseer: Overseer, result: TickResult) -> None:
    """Post every deferred request that is ready, and tell the owner once about each that is stuck."""
    with overseer.ledger.reading():
        requests = find_all(overseer.ledger)
    for deferred in sorted(requests, key=lambda deferred: rank(deferred.priority)):
        obstacle = None
        if awaits_details(overseer, deferred):
            continue
        if deferred.is_ready:
            try:
                result["asked"].append(post_deferred_request(overseer, deferred).id)
                continue
            except Refusal as refusal:
                obstacle = refusal
        if (notice := _notice(overseer, deferred, obstacle)) and notice.key not in deferred.told:
            result["told"].append(notices.tell_once(overseer, deferred.id, notice))


def _notice(snapshot: Snapshot, deferred: DeferredRequest, obstacle: Refusal | None) -> OwnerTold | None:
    """Return the notice for a deferred request that is stuck. `obstacle` is why it could not be posted just now."""
    id, whose = deferred.id, deferred.terms.agent or f"team {deferred.terms.room}"
    about, key, why = "stranded", "stranded", None
    if obstacle:
        about, key = "undelivered", f"undelivered {obstacle.code}"
        text = why = f"could not be asked. {obstacle.reason}"
    elif dead_end := dead_ends.removed_agent(snapshot, deferred.terms.agent):
        key, text = dead_end.kind, f"not asked: {dead_end.text} -> {as_commands(dead_ends.ways_out(id))}"
    elif deferred.needs_owner:
        text = f"{deferred.standing} -> {as_commands(deferred.steps)}"
    else:
        return None
    return OwnerTold(about=about, key=key, text=f"{id} ({whose}) {text}", need=f"{id} stranded", obstacle=why)
