"""The page's Today view: the owner inbox, open and recently finished work, and warnings."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import format_duration
from coop_substrate.runner.brakes import FLEET, paused_nicks
from quartermaster.ledger import deferred, goals, permission_text, permissions, questions, status_text, versions
from quartermaster.ledger.owner_inbox import Need, list_needs
from quartermaster.ledger.replies import discussed_words
from quartermaster.overseer import Overseer
from quartermaster.tools import registry

MAX_OPEN = 1_000
MAX_FINISHED = 20


def need_card(overseer: Overseer, need: Need) -> dict[str, Any]:
    """Describe an owner-inbox item for the page, with its question's full text and options if it has one.

    Call it inside a transaction.
    """
    card = need.as_json() | {"steps": [step._asdict() for step in need.steps]}
    card["version"] = versions.current(overseer.ledger, need.id)
    work = overseer.ledger.find(need.id)
    if need.kind == "permission":
        permission = permissions.get(overseer, need.id)
        card["permission"] = permission_text.as_json(overseer, permission)
        work = overseer.ledger.find("".join(permission.asked.about[:1]))
    if need.kind == "question":
        question: questions.Question | None = questions.get(overseer.journal, need.id)
    else:  # A question that has expired leaves its work blocked, and can still be answered.
        behind = questions.behind_hold(overseer.journal, work) if work and need.kind == "blocked" else []
        question = behind[-1] if behind else None
    if question:
        asked = question.asked
        card |= {"options": asked.options, "gate": asked.gate, "question": asked.id}
        card["discussion"] = [
            {"nick": said.nick, "text": discussed_words(said)[:4_000]}
            for said in questions.discussion(overseer.journal, question)
        ]
        card["text"] = "\n\n".join([*(questions.plain_questions(overseer.journal, work) if work else ()), asked.text])
        work = work or overseer.ledger.find(asked.about or "")
    elif work and work.hold and need.kind == "blocked":
        card["text"] = "\n\n".join(text[:4_000] for text in work.hold.texts) or need.text
    if goal := goals.find(overseer.journal, need.id):
        card["goal"] = goal.title
    if about := work or deferred.find(overseer.ledger, need.id):
        card |= {"about": about.id, "request": about.terms.request[:300]}
        if not (work or about.terms).agent:
            card |= {"agent": None, "team": (work or about.terms).room}
    return card


def _warnings(overseer: Overseer) -> list[str]:
    """List problems that affect the whole view: a bad config, a stalled tick or a paused fleet."""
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
    if FLEET in paused_nicks(overseer.home.coop):
        found.append("The whole fleet is paused. `qm resume` lets it go on.")
    return found


def page_header(overseer: Overseer) -> dict[str, Any]:
    """Return what the header of every view shows: the owner, the timezone and the inbox count.

    It reads no room, since `qm up` records them as they change.
    """
    config, inbox = overseer.config, None
    with suppress(Refusal), overseer.ledger.reading():  # The view itself says what is wrong with the journal.
        inbox = len(list_needs(overseer))
    return {"owner": config.owner, "zone": str(config.timezone), "needs": inbox}


def today(overseer: Overseer) -> dict[str, Any]:
    """Return the data of the Today view."""
    listing = registry.read(overseer, "assignments", limit=MAX_OPEN)
    ledger, now, zone = overseer.ledger, overseer.now(), overseer.config.timezone
    with ledger.reading():
        inbox = sorted(list_needs(overseer), key=lambda need: need.kind not in ("permission", "question", "blocked"))
        finished = ledger.closed().load(MAX_FINISHED)
        return {
            **listing,
            "closed": [status_text.row(assignment, now, zone, observed=True) for assignment in finished],
            "total_closed": ledger.closed().total(),
            "needs": [need_card(overseer, need) for need in inbox],
            "set_aside": len(list_needs(overseer, with_set_aside=True)) - len(inbox),
            "agents": len(overseer.roster.agents),
            "warnings": _warnings(overseer),
        }
