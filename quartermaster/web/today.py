"""The page's Today view: the owner inbox, open and recently finished work, and warnings.

It folds the work that is late or needs the owner, and of the rest only the rows that are shown.
"""

from contextlib import suppress
from datetime import timedelta

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, listed
from coop_substrate.formats.times import format_duration, iso
from coop_substrate.runner.brakes import FLEET, paused_nicks
from quartermaster.fold import Assignment, body_of
from quartermaster.ingest.catch_up import Observation, catch_up_to_show
from quartermaster.ledger import citation_rules, dead_ends, deferred, search
from quartermaster.ledger.desk_queries import is_set_aside
from quartermaster.ledger.nonces import without_check_failures
from quartermaster.ledger.owner_inbox import Need, list_needs
from quartermaster.ledger.rows import assignment_row
from quartermaster.ledger.status_text import quoted
from quartermaster.ledger.unattributed import unattributed_about_open_work, unattributed_row
from quartermaster.overseer import Overseer
from quartermaster.results import AssignmentRow, LooseWord, Unreachable, WaitingRow
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.tools.assignments import MOST_UNATTRIBUTED
from quartermaster.web.cards import NeedCard, need_card
from quartermaster.web.markdown import headline, preview

MAX_ROWS = 1_000
_AT_HAND = 100


class TodayArguments(ToolArguments):
    filter: Text = Field("", max_length=200)
    rows: int = Field(20, ge=1, le=MAX_ROWS, description="Of each list.")


class TodayRow(AssignmentRow):
    is_amended: bool
    can_accept: bool  # Its agent's last word is prose, which may say that it has finished.


class Totals(TypedDict):
    """How many items each list has, shown or not."""

    needs: int
    set_aside: int
    late: int
    open: int  # Other than the late.
    waiting: int
    closed: int


class Today(TypedDict):
    checked_at: str
    needs: list[NeedCard]
    set_aside: list[NeedCard]
    late: list[TodayRow]
    open: list[TodayRow]
    waiting: list[WaitingRow]
    closed: list[TodayRow]
    unattributed: list[LooseWord]
    totals: Totals
    agents: int
    is_paused: bool
    unreachable: list[Unreachable]
    warnings: list[str]


class PageHeader(TypedDict):
    owner: str
    zone: str
    needs: int | None


def page_header(overseer: Overseer) -> PageHeader:
    """Return what the header of every view shows: the owner, the timezone and the inbox count.

    It reads no room, since `qm up` records them as they change.
    """
    config, inbox = overseer.config, None
    with suppress(Refusal), overseer.ledger.reading():  # The view itself says what is wrong with the journal.
        inbox = len(list_needs(overseer))
    return {"owner": config.owner, "zone": str(config.timezone), "needs": inbox}


def today(overseer: Overseer, arguments: TodayArguments) -> Today:
    """Return the first rows of each of Today's lists, and their totals. A filter narrows both."""
    observation, ledger, most = catch_up_to_show(overseer), overseer.ledger, arguments.rows
    now, words = observation.at, arguments.filter.casefold().split()

    def has_words(*texts: str) -> bool:
        return all(word in " ".join(texts).casefold() for word in words)

    def rows(ids: list[str]) -> list[TodayRow]:
        return [_row(overseer, observation, ledger.get(id)) for id in ids[:most]]

    with ledger.reading():
        needs = sorted(list_needs(overseer, with_set_aside=True), key=lambda need: not _holds_up_an_agent(need))
        late = _late(overseer, observation)
        open_work, waiting, closed = ledger.open(), ledger.waiting(), ledger.closed()
        if words:
            found = _matching(overseer, arguments.filter)
            needs = [need for need in needs if has_words(need.id, need.agent, need.text) or need.id in found]
            late = [id for id in late if id in found]
            open_work, waiting, closed = (selection.among(found) for selection in (open_work, waiting, closed))
        aside = {need for need in needs if is_set_aside(overseer.journal, need.key, now)}
        inbox, late_ids = [need for need in needs if need not in aside], set(late)
        first_open = open_work.ids(most + len(late)) if words else ledger.oldest_open(most + len(late))
        return {
            "checked_at": iso(now),
            "needs": [need_card(overseer, need) for need in inbox[:most]],
            "set_aside": [need_card(overseer, need) for need in [need for need in needs if need in aside][:most]],
            "late": rows(late),
            "open": rows([id for id in first_open if id not in late_ids]),
            "waiting": [request.row() for id in waiting.ids(most) if (request := deferred.find(ledger, id))],
            "closed": rows(closed.ids(most)),
            "unattributed": [
                unattributed_row(said)
                for said in unattributed_about_open_work(ledger.journal, MOST_UNATTRIBUTED)
                if has_words(said.nick, said.text)
            ],
            "totals": {
                "needs": len(inbox),
                "set_aside": len(aside),
                "late": len(late),
                "open": open_work.total() - len(late),
                "waiting": waiting.total(),
                "closed": closed.total(),
            },
            "agents": len(overseer.roster.agents),
            "is_paused": FLEET in paused_nicks(overseer.home.coop),
            "unreachable": observation.unreachable,
            "warnings": _warnings(overseer),
        }


def _holds_up_an_agent(need: Need) -> bool:
    """Return whether an agent waits for this answer. The overseer's own questions must not push it out of sight."""
    return need.kind in ("permission", "question", "blocked") and need.agent != OVERSEER


def _late(overseer: Overseer, observation: Observation) -> list[str]:
    """Return the ids of the work that is overdue, the latest first, and then of that which is past its deadline."""
    now, found = observation.at, []
    for work in overseer.ledger.in_doubt(now).load():
        late_by = None if dead_ends.removed_agent(overseer, work.agent) else work.late_by(now)
        if late_by is not None or work.past_due(now):
            found.append((-(late_by or timedelta(0)), work.opened_seq, work.id))
    return [id for _, _, id in sorted(found)]


def _matching(overseer: Overseer, text: str) -> set[str]:
    """Return the ids of the work that has these words in its thread.

    A word may be only half typed, so the work at the top of each list also matches by any part of its request.
    """
    ledger, words = overseer.ledger, text.casefold().split()
    at_hand = [*ledger.oldest_open(_AT_HAND), *ledger.closed().ids(_AT_HAND), *ledger.in_doubt(overseer.now()).ids()]
    requests = {work.id: f"{work.id} {work.party} {work.terms.request}".casefold() for work in map(ledger.get, at_hand)}
    in_part = {id for id, request in requests.items() if all(word in request for word in words)}
    return in_part | {id for id, _ in search.work_with(overseer.journal, text)}


def _row(overseer: Overseer, observation: Observation, work: Assignment) -> TodayRow:
    row = assignment_row(overseer, work, observation.at, observed=observation.saw(work.room))
    if work.closed and (quotation := quoted(work.closed.message)):
        row["standing"] = row["standing"].replace(quotation, f': "{preview(body_of(work.closed.message))}"')
    return {
        **row,
        "request": headline(work.terms.request),
        "is_amended": any(sent.verb == "amend" for sent in without_check_failures(work)),
        "can_accept": citation_rules.may_accept_prose(work) and work.turn(observation.at) == "agent",
    }


def _warnings(overseer: Overseer) -> list[str]:
    """List problems that affect the whole view: a bad config, a stalled tick, or events that were passed over."""
    found = []
    try:
        overseer.refresh()
    except Refusal as refusal:
        found.append(f"{refusal.reason} The last good settings stay in force.")
    since = overseer.now() - (overseer.last_tick() or overseer.now())
    if since > overseer.config.tick_every * 2 + timedelta(minutes=1):
        found.append(
            f"The last tick was {format_duration(since)} ago, so nobody is being chased. The log of qm up says why."
        )
    if kinds := listed(overseer.ledger.unknown_kinds):
        found.append(f"Incomplete: events of kinds that this version does not know were passed over: {kinds}.")
    return found
