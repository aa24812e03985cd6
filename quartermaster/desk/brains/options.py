"""Put a choice to the owner when the rules are not sure: show what each option would send, and send nothing."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from quartermaster.desk.brains.intents import Intent
from quartermaster.desk.slash_lines import PREVIOUS_STEP
from quartermaster.dispatch.request import parse_deadline
from quartermaster.home.cron import parse_cron
from quartermaster.journal.events import StoredMessage
from quartermaster.ledger.status_text import local_time
from quartermaster.overseer import Overseer
from quartermaster.tools.action import Context
from quartermaster.tools.brain import ask
from quartermaster.tools.principal import RULES

MAX_OPTIONS = 9
NOTHING = Intent("nothing")
_QUOTED_CHARS = 300
_MOST_SHOWN = 1_700  # With its reason and options, that fits in a question's wording.


def call(action: str, **arguments: object) -> dict[str, Any]:
    """Build one call of an action, leaving out the arguments that are empty."""
    return {"action": action, "arguments": {name: value for name, value in arguments.items() if value}}


def quoted(text: str) -> str:
    return f'"{one_line(text, _QUOTED_CHARS)}"'


def as_stored(choice: Intent) -> dict[str, Any]:
    return {name: value for name, value in asdict(choice).items() if value}


def offer(overseer: Overseer, message: StoredMessage, asks: str, choices: Mapping[str, Intent]) -> str:
    """Ask the owner to choose, and return the reply that says so."""
    stored = list(map(as_stored, choices.values()))
    question = ask(Context(overseer, RULES), asks, options=list(choices), choices=stored, message=message)
    return f"Nothing was sent yet. {question.id}: {question.wording()}"


def confirm(
    overseer: Overseer,
    message: StoredMessage,
    calls: list[dict[str, Any]],
    *,
    why: str = "",
    aside: str = "",
    otherwise: Mapping[str, Intent] | None = None,
) -> str:
    """Show what some calls would do, and wait for a yes.

    `aside` is what the owner said that the calls leave out, and `otherwise` has further options.
    """
    for arguments in (
        step["arguments"] for step in calls if step["action"] == "delegate" and "due" in step["arguments"]
    ):
        arguments["due"] = parse_deadline(overseer, arguments["due"])  # So that a late yes means the moment shown.
    why += f"I can't act on {quoted(aside)}." if aside else ""
    with overseer.ledger.reading():
        steps = [_describe(overseer, **step) for step in calls]
    numbered = "; ".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
    asks = f"Shall I {steps[0]}?" if len(steps) == 1 else f"Shall I take these steps? {numbered}."
    if len(asks) > _MOST_SHOWN:
        return "That has more steps than I can show you, so nothing was sent. Say fewer at a time."
    choices = {"yes": Intent("calls", calls=calls), "no": NOTHING, **(otherwise or {})}
    return offer(overseer, message, f"{why} {asks}".strip(), choices)


def _first_times(overseer: Overseer, line: str) -> str:
    """Word the first two times of a cron line, which show what it means."""
    try:
        cron, zone = parse_cron(line), overseer.config.timezone
    except ValueError as error:
        raise Refusal("bad_argument", f"{error} Nothing was added.") from None
    times = cron.next_times(overseer.now(), zone, 2)
    return ", ".join([*(f"{time.astimezone(zone):%a %d %b %H:%M}" for time in times), "and so on"])


def _describe(overseer: Overseer, action: str, arguments: dict[str, Any]) -> str:
    """Word a call so that it completes "Shall I ...?". Raises Refusal if its deadline would be refused."""
    work = overseer.ledger.find(arguments.get("id", ""))
    subject = f'{work.id} ({work.party}: "{one_line(work.terms.request, 80)}")' if work else arguments.get("id", "")
    match action:
        case "delegate":
            after = ["the step before" if id == PREVIOUS_STEP else id for id in arguments.get("after", ())]
            when = f" once {' and '.join(after)} {'is' if len(after) == 1 else 'are'} done" if after else " now"
            if due := parse_deadline(overseer, arguments.get("due")):
                when += f", due {local_time(due, overseer.now(), overseer.config.timezone)}"
            return f"ask {arguments['agent']}{when}: {quoted(arguments['request'])}"
        case "schedule_add":
            schedule = f'"{arguments["cron"]}" ({_first_times(overseer, arguments["cron"])})'
            return f"ask {arguments['agent']} on the schedule {schedule}: {quoted(arguments['request'])}"
        case "follow_up":
            return f"{'amend' if arguments.get('amend') else 'say on'} {subject}: {quoted(arguments['text'])}"
        case "redo":
            return f"redo {subject}: {quoted(arguments['text'])}"
        case "reassign":
            return f"pass {subject} to {arguments['agent']}"
        case "cancel" | "accept":
            return f"{action} {subject}"
        case "pause" | "resume":
            return f"{action} {arguments.get('nick', 'the whole fleet')}"
    given = (f"{name}={quoted(value) if ' ' in str(value) else value}" for name, value in arguments.items())
    return " ".join([f"run /{action}", *given])
