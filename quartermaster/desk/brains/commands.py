"""Turn the rules' readings into calls of the registry's actions, and ask for a yes to those that are not sure."""

from dataclasses import replace
from typing import Any

from coop_substrate.formats.errors import Refusal
from quartermaster.desk import slash_lines, summaries
from quartermaster.desk.brains import clauses, finding, options, phrases, plans, registry_words, time_clauses
from quartermaster.desk.brains.intents import Intent, parse_intent
from quartermaster.desk.brains.options import call
from quartermaster.desk.summaries import ShownVersions
from quartermaster.journal.events import StoredMessage
from quartermaster.ledger import versions
from quartermaster.overseer import Overseer
from quartermaster.tools.addressees import resolve_addressee

NUDGE = "any news?"  # For a chase that has no words of the owner's, such as "chase a-7".
_STEPS = ("work", "pause", "resume", "reassign", "cancel", "accept", "chase", "retry")


def call_for(overseer: Overseer, intent: Intent) -> dict[str, Any]:
    """Build the call for a command or a request, bound to its work's version. Raises Refusal if there is none."""
    kind, id, text = intent.kind, intent.id, intent.text
    with overseer.ledger.reading():
        about = {"id": id, "if_version": intent.version or versions.current(overseer.ledger, id)}
        work = overseer.ledger.find(id)
    match kind:
        case "work" if intent.agent:
            nick, room = resolve_addressee(overseer, intent.agent)
            return call("delegate", agent=nick or room, request=text, due=intent.due)
        case "pause" | "resume":
            return call(kind, nick=intent.agent)
        case "karma_spend":
            return call(kind, amount=intent.about, purpose=text)
        case "schedule_remove" | "dismiss" | "snooze":
            return call(kind, id=id, duration=text)
        case "redo" | "retry" if id:
            is_plain_retry = kind == "retry" and work and work.closed and work.closed.outcome != "done"
            return call("redo", id=id, text="" if is_plain_retry else text)
        case "reassign" if id:
            return call(kind, agent=intent.agent, **about)
        case "cancel" | "accept" if id:
            return call(kind, **about)
        case "ask_back":
            return call(kind, text=text, **about)
        case "amend" if id:
            return call("follow_up", text=text, amend=True, **about)
        case "chase" if work and work.turn(overseer.now()) != "owner":
            return call("follow_up", text=text or NUDGE, **about)
    raise Refusal("bad_argument", "I could not read every step of that, so nothing was sent. Say one at a time.")


def confirm_as_a_whole(overseer: Overseer, message: StoredMessage, sentence: str, intent: Intent) -> str:
    """Ask for a yes if the sentence has several steps or spells out a command, and return the reply. Else ""."""
    nicks = overseer.roster.agents
    if intent.kind in ("reply", "amend", "redo", "ask_back") and intent.id:
        return ""  # The rest of it is text for the agent.
    first, *others = steps = clauses.split_steps(plans.with_reviewers_first(sentence), nicks)
    opening = parse_intent(first.text, nicks)
    is_a_step = opening.kind in _STEPS
    if others and is_a_step and not (opening.kind == "work" and not opening.agent):
        if time_clauses.may_repeat(sentence):
            return "That has several steps and a repetition, so nothing was sent. Say one schedule at a time."
        calls: list[dict[str, Any]] = []
        for step in steps:
            calls.append(_call_for_step(overseer, parse_intent(step.text, nicks), step, calls))
        whole = (
            {f"all of it to {intent.agent}": replace(intent, kind="delegate")}
            if intent.kind == "work" and intent.agent and not intent.aside
            else {}
        )
        if all(step["action"] == "delegate" for step in calls):
            requests = [plans.Request(one["arguments"], step.follows) for one, step in zip(calls, steps, strict=True)]
            return plans.propose(overseer, message, sentence, requests, whole)
        return options.confirm(overseer, message, calls, otherwise=whole)  # A plan holds no commands.
    is_unclaimed = intent.kind in ("work", "remark") and not intent.agent
    if is_unclaimed and (spelled := registry_words.as_a_call(sentence, set(nicks))):
        return options.confirm(overseer, message, [spelled])
    return ""


def _call_for_step(
    overseer: Overseer, intent: Intent, step: clauses.Step, earlier: list[dict[str, Any]]
) -> dict[str, Any]:
    if intent.kind == "remark" and intent.agent:
        intent = replace(intent, kind="work")
    if intent.aside and intent.kind == "work" and intent.aside.lower().strip(",") != "first":
        intent = replace(intent, text=step.text)
    if intent.aside and intent.kind != "work":
        raise Refusal("bad_argument", f"I could not place {options.quoted(intent.aside)}, so nothing was sent.")
    step_call = call_for(overseer, intent)
    if step_call["action"] == "delegate":
        waits_for = clauses.forerunners(step.text)
        after = phrases.ASSIGNMENT_ID.findall(waits_for.named.lower()) if waits_for else []
        names_the_last = (
            waits_for
            and earlier
            and earlier[-1]["arguments"].get("agent", "").lower() in waits_for.named.lower().split()
        )
        if (step.follows or names_the_last) and earlier and earlier[-1]["action"] in ("delegate", "redo"):
            after.append(slash_lines.PREVIOUS_STEP)
        step_call["arguments"] |= {"after": after} if after else {}
    return step_call


def confirm_by_words(overseer: Overseer, message: StoredMessage, intent: Intent, shown: ShownVersions) -> str:
    """Find the work that a command names by its words, and ask for a yes before acting on it."""
    wants_closed = intent.kind in ("redo", "retry")
    found = finding.by_words(overseer, intent.about, fits=lambda work: bool(work.closed) == wants_closed)
    if not found.assignments:
        which = "finished" if wants_closed else "open"
        return (
            f"No {which} work fits {options.quoted(intent.about)}, so nothing was sent. Give its id or, for new "
            'work, say "@nick ...".'
        )
    calls = {
        work.id: call_for(overseer, replace(intent, id=work.id)) for work in found.assignments[: options.MAX_OPTIONS]
    }
    if len(calls) == 1:
        return options.confirm(overseer, message, list(calls.values()), aside=intent.aside)
    choices = {f"{intent.kind} {id}": Intent("calls", calls=[one]) for id, one in calls.items()}
    listing = summaries.of_assignments(overseer, list(calls), shown)
    asks = f"Which is {options.quoted(intent.about)}?"
    return f"{listing}\n" + options.offer(overseer, message, asks, choices | {"none": options.NOTHING})
