"""The page's view of one assignment: what was asked, how it stands, what came of it, and the work around it."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from quartermaster.fold import Assignment, UnpostedRequest, body_of
from quartermaster.ingest.catch_up import catch_up_to_show
from quartermaster.journal.events import Amended, DeferredAmended, Terms
from quartermaster.ledger import citation_rules, graph, status_text, versions
from quartermaster.ledger.assignments import LedgerReader, canonical_id
from quartermaster.ledger.nonces import without_check_failures
from quartermaster.ledger.owner_inbox import list_needs
from quartermaster.ledger.rows import assignment_row
from quartermaster.ledger.senders import Sender, sender_of
from quartermaster.overseer import Overseer
from quartermaster.results import AssignmentRow
from quartermaster.tools.arguments import Id, ToolArguments
from quartermaster.views.result_files import FileRow, list_files
from quartermaster.views.timeline import describe_deferred, timeline
from quartermaster.web.cards import NeedCard, need_card
from quartermaster.web.markdown import Document, document

# The page is read again at every change, so it has only the start of a long text. The rest is fetched once.
FIRST_OF_REQUEST = 2_000
FIRST_OF_RESULT = 20_000
MAX_RELATED = 50

Part = Literal["request", "result", "prose"]


class AssignmentArguments(ToolArguments):
    id: Id


class TextArguments(AssignmentArguments):
    part: Part


class Step(TypedDict):
    seq: int
    at: str
    kind: str
    what: str
    text: str
    said_at: str | None
    message: str | None
    automatic: NotRequired[bool]  # Of a chase.


class Amendment(TypedDict):
    at: str
    said: Document


class Related(TypedDict):
    relation: str
    id: str
    request: str
    state: str


class Prose(TypedDict):
    """The agent's latest words without a verb, on which the owner may close the work."""

    message: str
    said: Document


class AssignmentPage(TypedDict):
    id: str
    version: str | None
    agent: str | None
    room: str
    state: str
    turn: str
    standing: str
    outcome: str | None
    goal: str | None
    change: str | None  # The one that it makes or reviews.
    priority: str | None
    row: AssignmentRow | None  # None until it has been asked.
    request: Document
    amendments: list[Amendment]
    related: list[Related]
    needs: list[NeedCard]
    prose: Prose | None
    result: Document | None
    sender: Sender | None  # Of the line that closed it.
    files: list[FileRow]
    usage: str | None
    is_launched: bool  # Whether its agent's turns are run here, and so can be watched.
    timeline: list[Step]


def assignment(overseer: Overseer, arguments: AssignmentArguments) -> AssignmentPage:
    """Return the page of an assignment or a deferred request."""
    observation, ledger, id = catch_up_to_show(overseer), overseer.ledger, canonical_id(arguments.id)
    with ledger.reading():
        deferred = describe_deferred(overseer, id) if not ledger.find(id) else None
        work = None if deferred else ledger.get(id)
        row = assignment_row(overseer, work, observation.at, observed=observation.saw(work.room)) if work else None
        facts: dict[str, Any] = dict(row or deferred or {})
        terms, usage = _terms_of(ledger, id), ledger.usage(id)
        prose = work.last_prose if work and citation_rules.may_accept_prose(work) else None
        result = status_text.result_of(work) if work and work.closed and work.closed.outcome != "cancelled" else ""
        member = overseer.roster.find(work.agent) if work else None
        return {
            "id": id,
            "version": versions.current(ledger, id),
            "agent": facts["agent"],
            "room": facts["room"],
            "state": facts["state"],
            "turn": facts["turn"],
            "standing": facts["standing"],
            "outcome": facts.get("outcome"),
            "goal": terms.goal,
            "change": terms.change if work else None,
            "priority": facts.get("priority"),
            "row": row,
            "request": document(terms.request, FIRST_OF_REQUEST),
            "amendments": _amendments(ledger, id, work),
            "related": _related(overseer, id, terms),
            "needs": needs_about(overseer, {id}),
            "prose": {"message": prose.citation, "said": document(body_of(prose), FIRST_OF_RESULT)} if prose else None,
            "result": document(result, FIRST_OF_RESULT) if result else None,
            "sender": sender_of(work.closed.message) if work and work.closed else None,
            "files": list_files(work) if work else [],
            "usage": status_text.describe_usage(usage) if usage else None,
            "is_launched": bool(member and member.launched),
            "timeline": cast(list[Step], timeline(overseer, work) if work else facts["timeline"]),
        }


def needs_about(overseer: Overseer, ids: set[str]) -> list[NeedCard]:
    """Return the inbox's cards about any of these assignments. Call it inside a transaction."""
    cards = (need_card(overseer, need) for need in list_needs(overseer, with_set_aside=True))
    return [card for card in cards if ids & {card.get("about"), *card.get("permission", {}).get("about", ())}]


def whole_text(overseer: Overseer, arguments: TextArguments) -> Document:
    return document(text_of(overseer, arguments))


def text_of(overseer: Overseer, arguments: TextArguments) -> str:
    """Return an assignment's request, its result or its agent's latest prose, exactly as written."""
    ledger = overseer.ledger
    with ledger.reading():
        if arguments.part == "request":
            return _terms_of(ledger, canonical_id(arguments.id)).request
        work = ledger.get(arguments.id)
    if arguments.part == "prose":
        return body_of(work.last_prose) if work.last_prose else ""
    if not work.closed:
        raise Refusal("still_open", f"{work.id} is still open, so it has no result yet.")
    return status_text.result_of(work)


def _terms_of(ledger: LedgerReader, id: str) -> Terms:
    request = ledger.find_unposted(id)
    return request.deferred if request and request.deferred else ledger.get(id).terms


def _amendments(ledger: LedgerReader, id: str, work: Assignment | None) -> list[Amendment]:
    """List the changes to what was asked. Those made before it was asked have become part of the request since."""
    if not work:
        made = [
            (event.at, event.data.text) for event in ledger.events_of(id) if isinstance(event.data, DeferredAmended)
        ]
    else:
        sent = [sent.message for sent in without_check_failures(work) if isinstance(sent, Amended)]
        made = [(message.at, body_of(message)) for message in sent]
    return [{"at": at, "said": document(text)} for at, text in made]


def _related(overseer: Overseer, id: str, terms: Terms) -> list[Related]:
    ledger = overseer.ledger
    ids: dict[str, Sequence[str | None]] = {
        "Part of": [terms.parent],
        "Redoes": [terms.redo_of],
        "Review of": [terms.review_of],
        "Waits for" if ledger.find_unposted(id) else "Came after": terms.forerunners,
        "Delegated": ledger.children_of(id).ids(MAX_RELATED),
        "Reviewed in": ledger.reviews_of(id).ids(MAX_RELATED),
        "Redone as": ledger.redos_of(id).ids(MAX_RELATED),
        "Awaited by": graph.first_waiters(ledger, graph.taken_up(ledger, id), MAX_RELATED),
    }
    return [_link(overseer, relation, other) for relation, others in ids.items() for other in others if other]


def _link(overseer: Overseer, relation: str, id: str) -> Related:
    found = overseer.ledger.find(id) or overseer.ledger.find_unposted(id)
    if isinstance(found, Assignment):
        request, closed = found.terms.request, found.closed
        state = (closed.verdict or closed.outcome) if closed else found.state(overseer.now())
    elif isinstance(found, UnpostedRequest) and found.deferred:
        request, state = found.deferred.request, "cancelled" if found.dropped else "waiting"
    else:  # A restored backup may lack it.
        request, state = "", "unknown"
    return {"relation": relation, "id": id, "request": one_line(request, 200), "state": state}
