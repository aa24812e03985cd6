"""Post the record lines that tell the agent's side what its other lines don't: terms, closes, and what is open."""

from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.protocol.records import AwaitedRecord, HoldRecord, OpenWorkRecord, PriorityRecord, TermsRecord
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.rooms.watermark import has_lost_lines
from coop_substrate.roster.members import Member
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import POSTED_TERMS, Terms
from quartermaster.ledger import goals, graph, restating
from quartermaster.overseer import Overseer


def terms_record(overseer: Overseer, assignment_id: str, terms: Terms, request_nonce: str) -> TermsRecord:
    """Build the terms line of a request. A normal that the delegation did not set is left out: it is the agent's."""
    given = terms.model_dump(include=set(POSTED_TERMS), exclude_none=True)
    if terms.expect_source != "delegation":
        given.pop("expect_minutes", None)
    with overseer.ledger.reading():
        work = overseer.ledger.find(assignment_id) or overseer.ledger.find_unposted(assignment_id)
        waiters = graph.waiters_of(overseer.ledger, assignment_id)
        given["hold"] = goals.hold_reason(overseer.journal, terms.goal)
    if waiters and _gets_a_briefing(overseer, work if isinstance(work, Assignment) else terms):
        given["awaited_by"] = waiters
    if work and work.priority_revision:
        given |= {"priority": work.priority, "priority_revision": work.priority_revision}
    return TermsRecord(assignment_id, request_nonce, **given)


def possible_takers(overseer: Overseer, work: Assignment | Terms) -> list[Member]:
    """Return who may get a request: its agent, or else the members of the room's team."""
    nicks = [overseer.roster.current(work.agent)] if work.agent else overseer.team_of(work.room) or []
    return list(filter(None, map(overseer.roster.find, nicks)))


def _gets_a_briefing(overseer: Overseer, work: Assignment | Terms) -> bool:
    """Return whether any agent that may get this work is briefed. A `command` program is not."""
    return any(member.takes_talk for member in possible_takers(overseer, work))


def is_plain(record: TermsRecord) -> bool:
    """Return whether a first request needs no terms line. Its normal, and where it came from, bind nobody."""
    links = (record.reviewer, record.review_of, record.redo_of, record.goal, record.parent, record.awaited_by)
    return not any(
        (record.check, record.due_at, record.value, record.after_all, record.priority, record.project, *links)
    )


def post_priority(overseer: Overseer, room: str, record: PriorityRecord) -> None:
    """Post a change of priority, and record it. Raises Refusal."""
    overseer.rooms.post(room, OVERSEER, record.line(), new_nonce())
    for problem in catch_up(overseer, [room]).unreachable:
        raise Refusal("unknown_outcome", f"The priority was posted, but is not on record yet. {problem['reason']}")


def post_waiters(overseer: Overseer, assignment: Assignment) -> None:
    """Tell an open assignment's agent what waits for its result, if that has changed. Raises Refusal."""
    if assignment.closed:
        return
    with overseer.ledger.reading():
        waiters = graph.waiters_of(overseer.ledger, assignment.id)
    if waiters != assignment.awaited_by and _gets_a_briefing(overseer, assignment):
        line = AwaitedRecord(assignment.id, waiters).line()
        nonce = new_nonce(f"{assignment.asked.citation} {assignment.awaited_at} {line}")
        overseer.rooms.post(assignment.room, OVERSEER, line, nonce)
        catch_up(overseer, [assignment.room])


def post_hold(overseer: Overseer, assignment: Assignment, why: str) -> None:
    """Have an open assignment's agent hold it or, with no reason, go on, if that has changed. Raises Refusal."""
    if why != assignment.held_for and not assignment.closed:
        line = HoldRecord(assignment.id, why).line()
        nonce = new_nonce(f"{assignment.asked.citation} {assignment.held_at} {line}")
        overseer.rooms.post(assignment.room, OVERSEER, line, nonce)
        catch_up(overseer, [assignment.room])


def post_terms(overseer: Overseer, room: str, record: TermsRecord) -> None:
    """Post a terms line. Refuse unless it is in the room, or queued there ahead of whatever is posted next."""
    error = Refusal("undelivered", f"The room {room} lost the terms of {record.id} as they were posted.")
    try:
        overseer.rooms.post(room, OVERSEER, record.line(), new_nonce(record.line()))
    except Refusal as refusal:
        if refusal.details.get("queued"):
            return
        error = refusal  # The post may have been stored all the same.
    observation = catch_up(overseer, [room])
    with overseer.ledger.reading():
        if overseer.ledger.posted_terms(record.id, record.request) == record:
            return
    for problem in observation.unreachable:
        raise Refusal(problem["code"], problem["reason"])
    raise error


def post_open_work(overseer: Overseer, room: str, token: str) -> None:
    """Post the list of all that is open in a room, which ends any other work that its agents think is.

    `token` is the one that `restating.rooms` gave. The room stays on that list until the line is seen there.
    """
    with overseer.ledger.reading():
        work = {
            assignment.id: "" if assignment.is_team_request else assignment.agent
            for assignment in overseer.ledger.open(room=room).load()
        }
        record = OpenWorkRecord(overseer.bookmarks.get(room).line, work)
    overseer.rooms.post(room, OVERSEER, record.line(), token)
    catch_up(overseer, [room])


def restate_rooms_of(overseer: Overseer, nick: str) -> None:
    """List the open work in each room where the agent has closed some, so that a new inbox takes none for new.

    Its old words may no longer count there, as when it posted them unsigned. What fails is left to the tick.
    """
    with overseer.ledger.writing():
        for room in overseer.ledger.closed(agent=nick).rooms():
            restating.add(overseer.journal, overseer.now(), room)
        tokens = restating.rooms(overseer.journal)
        # A room that has lost lines needs its requests restated first, which is the tick's job.
        ready = [room for room in tokens if not has_lost_lines(overseer.home.coop, room)]
    for room in ready:
        with suppress(Refusal):
            post_open_work(overseer, overseer.rooms.describe(room).name, tokens[room])
