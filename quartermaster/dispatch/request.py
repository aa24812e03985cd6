"""Send a request: record the intent, post it, and then record whatever the room shows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.formats.times import iso, parse_future, parse_moment
from coop_substrate.protocol.grammar import tagged
from coop_substrate.protocol.priority import rank
from coop_substrate.rooms.stamp import check_text
from coop_substrate.system.files import LOCK_TIMEOUT_SECONDS, read_note
from coop_substrate.system.state_file import StateFormat
from quartermaster.dispatch import projects
from quartermaster.dispatch.follow_up import check_in_room, unrecorded_refusal
from quartermaster.dispatch.records import is_plain, possible_takers, post_terms, terms_record
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import resolve_intent, send_lock
from quartermaster.journal.events import Deferred, Intended, Opened, Terms
from quartermaster.journal.projections import number_of
from quartermaster.ledger import goals, graph
from quartermaster.ledger.normals import expectation_for
from quartermaster.overseer import Overseer

MOST_TOGETHER = 5_000
_LAST_ID = StateFormat()


def send_request(
    overseer: Overseer, terms: Terms, nonce: str, actor: str, *, due: str | None = None, deferred_id: str = ""
) -> tuple[Assignment, bool]:
    """Post a request and open its assignment. Return it, and whether this nonce had opened it before.

    `deferred_id` is the id that a deferred request already has.
    """
    check_text(tagged(terms.agent, "a-" + "9" * 18, "request", terms.request), "request")
    terms = terms.model_copy(update={"due": due or terms.due})
    if not terms.change and (terms.project or not deferred_id):
        terms = projects.in_project(overseer, terms)
    with _locked_for_sending(overseer, nonce), projects.workspace_kept(overseer, terms.change):
        earlier_id = _earlier_attempt(overseer, nonce, terms if terms.key and not deferred_id else None) or deferred_id
        with overseer.ledger.reading():
            if earlier := overseer.ledger.find(earlier_id):
                return earlier, True
            _check_not_pending(overseer, earlier_id)
            terms = terms.model_copy(update={"goal": goals.id_for(overseer.ledger, terms)})
        projects.check_on_this_host(overseer, terms.project, possible_takers(overseer, terms))
        fields = _current_terms(overseer, terms) | {
            "due_at": terms.due_at or parse_deadline(overseer, due),
            "nonce": nonce,
        }
        return _send(overseer, earlier_id, Intended.model_validate(fields), actor), False


def defer_request(overseer: Overseer, terms: Terms, nonce: str, actor: str, due: str | None) -> tuple[str, bool]:
    """Record a deferred request without posting it. Return its id, and whether this nonce had one before."""
    terms = terms.model_copy(update={"due": due})
    with _locked_for_sending(overseer, nonce):
        if earlier_id := _earlier_attempt(overseer, nonce, terms):
            return earlier_id, True
        deferred = Deferred.model_validate(
            terms.model_dump() | {"due_at": parse_deadline(overseer, due), "nonce": nonce}
        )
        with overseer.ledger.writing():
            if deferred.redo_of or deferred.review_of:  # Nothing else can be waited for before it has an id.
                graph.check_no_loop(overseer.ledger, {"this request": deferred})
            deferred = deferred.model_copy(update={"goal": goals.id_for(overseer.ledger, deferred)})
            if (held := goals.refusal_to_post(overseer.journal, deferred.goal)) and held.code == "goal_cancelled":
                raise held
            overseer.ledger.record(id := _new_ids(overseer, 1)[0], actor, deferred)
        return id, False


def defer_together(overseer: Overseer, requests: Mapping[str, Deferred], actor: str) -> dict[str, str]:
    """Record deferred requests, each given under a name, and return their ids by name. Call it inside `writing()`.

    A forerunner is the name of another of them, or else an id. A loop is refused. One with no forerunners is posted
    by the next tick.
    """
    if len(requests) > MOST_TOGETHER:
        raise Refusal("too_long", f"That is {len(requests):,} requests, and the most is {MOST_TOGETHER:,} at once.")
    graph.check_no_loop(overseer.ledger, requests)
    ids = dict(zip(requests, _new_ids(overseer, len(requests)), strict=True))
    for name, deferred in requests.items():
        after = tuple(dict.fromkeys(ids.get(earlier, earlier) for earlier in deferred.forerunners))
        links = {"after": after[0] if after else None, "after_all": after if len(after) > 1 else None}
        overseer.ledger.record(ids[name], actor, deferred.model_copy(update=links))
    return ids


@contextmanager
def _locked_for_sending(overseer: Overseer, nonce: str) -> Iterator[None]:
    lock = send_lock(overseer, nonce)
    if not lock.acquire(LOCK_TIMEOUT_SECONDS):
        raise Refusal("busy", "Another process is still sending the request with this key.")
    try:
        yield
    finally:
        lock.release(discard=True)


def _current_terms(overseer: Overseer, terms: Terms) -> dict[str, Any]:
    """Bring terms that were recorded earlier up to date: the agent's current heir, with its current normal."""
    given = terms.model_dump(include=set(Terms.model_fields))
    if not terms.agent:
        return given | {"room": _check_room(overseer, terms.room, "")}
    member = overseer.roster.agent(overseer.roster.current(terms.agent), "Nothing was sent.")
    normal = {} if terms.expect_minutes else expectation_for(overseer, member).model_dump()
    room = member.room if isinstance(terms, Deferred) or terms.after or terms.schedule else terms.room
    return given | normal | {"agent": member.nick, "room": _check_room(overseer, room, member.nick)}


def room_for_deferred(overseer: Overseer, terms: Terms) -> str:
    """Return the room in which a deferred request would be posted now. Raises Refusal."""
    return str(_current_terms(overseer, terms)["room"])


def _check_room(overseer: Overseer, room: str, nick: str) -> str:
    try:
        overseer.rooms.check_open(room, OVERSEER)
    except Refusal as refusal:
        if refusal.code != "room_missing":
            raise refusal.adding("Nothing was sent.") from None
        missing = f"{nick or 'The team'}'s room, {room}, is missing. Nothing was sent."
        raise Refusal(refusal.code, missing, command_hint=f"Make it again: qm room add {room}") from None
    return check_in_room(overseer, room, nick) if nick else room


def parse_deadline(overseer: Overseer, due: str | None) -> str | None:
    """Parse a typed deadline into an ISO time. Refuses one that has passed."""
    if due is None:
        return None
    try:
        return iso(parse_future(due, overseer.now(), overseer.config.timezone))
    except Refusal as refusal:
        raise Refusal(refusal.code, f"The deadline {refusal.reason} Nothing was sent.") from None


def _earlier_attempt(overseer: Overseer, nonce: str, same_as: Terms | None) -> str:
    """Return the id that this nonce had before, or an empty string. That attempt is resolved first if it is pending."""
    ledger = overseer.ledger
    with ledger.reading():
        if not (assignment_id := ledger.id_with_nonce(nonce)):
            return ""
        attempts = [event.data for event in ledger.events_of(assignment_id) if isinstance(event.data, Terms)]
        pending = ledger.is_pending(assignment_id)
    if same_as and (difference := _difference(overseer, assignment_id, attempts[0], same_as)):
        raise Refusal(
            "key_conflict",
            f'The key "{same_as.key}" belongs to {assignment_id}, which {difference}. Nothing was sent. Use a new key.',
            id=assignment_id,
        )
    if pending:
        resolve_intent(overseer, assignment_id, attempts[-1].room, "its sender stopped before the request was posted.")
    return assignment_id


def _difference(overseer: Overseer, id: str, first: Terms, retry: Terms) -> str:
    """Say how the request that first had a key differs from another with that key. Empty if it does not."""
    asked = first.request.removesuffix(projects.folder_note(overseer, id, first))
    if asked != retry.request or not same(first.agent or first.room, retry.agent or retry.room):
        return "asked something else or somebody else"
    is_recovered = isinstance(first, Opened)  # A plain request's line does not carry its normal.
    is_same = {
        "project": first.project == retry.project,
        "check": first.check == retry.check,
        "priority": rank(first.priority) == rank(retry.priority),
        "deadline": (retry.redo_of and not (first.due or retry.due)) or _is_same_deadline(overseer, first, retry.due),
        "normal": is_recovered
        or (first.expect_source == "delegation" and first.expect_minutes) == (retry.expect_minutes or False),
        "value": (first.value or 0) == (retry.value or 0),
        "assignment to wait for": set(first.forerunners) == set(retry.forerunners),
        "reviewer": same(first.reviewer or "", retry.reviewer or ""),
        "assignment to redo": first.redo_of == retry.redo_of,
    }
    return next((f"has another {term}" for term, agrees in is_same.items() if not agrees), "")


def _is_same_deadline(overseer: Overseer, first: Terms, due: str | None) -> bool:
    """Return whether a typed deadline is the first attempt's: `2h` again is the same, though time has passed."""
    if not (first.due_at and due):
        return not (first.due_at or due)
    if first.due in (None, due):  # None: an older release did not keep the text.
        return True
    return iso(parse_moment(due, overseer.now(), overseer.config.timezone, ahead=True)) == first.due_at


def _check_not_pending(overseer: Overseer, assignment_id: str) -> None:
    """Refuse if it is still unknown whether the request was posted.

    Call it inside a transaction, after an attempt to resolve the intent.
    """
    if overseer.ledger.is_pending(assignment_id) and (found := overseer.ledger.intent(assignment_id)):
        raise Refusal(
            "unknown_outcome",
            f"The room {found[1].room} can't be read, so it is not known whether {assignment_id} was posted. "
            "Do not send it again: it opens by itself if the request turns out to be there.",
            id=assignment_id,
        )


def _new_ids(overseer: Overseer, count: int) -> list[str]:
    """Allocate the next assignment ids.

    Runners remember ids that a restored journal or a re-made room has lost, so the last id is kept in the coop too.
    """
    root, path, last = overseer.home.coop, overseer.home.coop.state_path("last-id"), None
    try:
        last = _LAST_ID.read(path)
    except Refusal as refusal:
        if refusal.code != "state_damaged":  # It is not synced to disk, so a power cut may spoil it.
            raise
    past = str(last.get("id")) if last else read_note(root.run_path(".last-id"))  # There, format 3 kept the bare id.
    root.make_state_dir()
    first = number_of(overseer.ledger.next_id(past=past))
    _LAST_ID.write(path, {"id": f"a-{first + count - 1}"}, durable=False)
    return [f"a-{number}" for number in range(first, first + count)]


def _send(overseer: Overseer, earlier_id: str, intent: Intended, actor: str) -> Assignment:
    ledger = overseer.ledger
    with ledger.writing():
        assignment_id = earlier_id or _new_ids(overseer, 1)[0]
        if (unposted := ledger.find_unposted(assignment_id)) and unposted.dropped:
            raise Refusal("already_closed", f"{assignment_id} was cancelled before it was asked.")
        if held := goals.refusal_to_post(ledger.journal, intent.goal):
            raise held
        ledger.record(assignment_id, actor, intent := projects.with_change(overseer, assignment_id, intent))
    post_error = None
    try:
        if not is_plain(record := terms_record(overseer, assignment_id, intent, intent.nonce)):
            post_terms(overseer, intent.room, record._replace(asked_by=actor))
        overseer.rooms.post(
            intent.room, OVERSEER, tagged(intent.agent, assignment_id, "request", intent.request), intent.nonce
        )
    except Refusal as refusal:
        post_error = refusal  # The post may have been stored all the same. The room decides.
    try:
        resolve_intent(
            overseer,
            assignment_id,
            intent.room,
            post_error.reason if post_error else "the room lost the request at once.",
        )
    except Refusal as refusal:
        raise post_error or unrecorded_refusal(assignment_id, "The request", refusal) from None
    with ledger.reading():
        if assignment := ledger.find(assignment_id):
            return assignment
        _check_not_pending(overseer, assignment_id)
    cause = post_error or Refusal("undelivered", f"The room {intent.room} lost the request as it was posted.")
    raise cause.adding("No assignment was opened.")
