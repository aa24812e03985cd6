"""Turn the requests that the rules have read in one sentence into a plan, and propose it as a goal."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from coop_substrate.formats.names import NAME, same
from quartermaster.desk.brains.intents import Intent
from quartermaster.desk.brains.options import as_stored
from quartermaster.desk.slash_lines import PREVIOUS_STEP
from quartermaster.journal.events import StoredMessage
from quartermaster.overseer import Overseer
from quartermaster.plans.plan import Plan, Step
from quartermaster.tools import proposals
from quartermaster.tools.action import Context
from quartermaster.tools.principal import RULES

_THE_WORK = r"(?:it|that|this|them|(?:the|his|her|its|their) (?:work|result|changes?))"
# With any more words it is a request of its own, since a reviewer is sent none of them.
_ONLY_A_REVIEW = re.compile(rf"(?i)(?:reviews? {_THE_WORK}|looks? {_THE_WORK} over)[.!]?\Z")
_REVIEWED_BY = re.compile(rf"(?i)\b(?:have|get) ({_THE_WORK}) reviewed by @?({NAME})")


class Request(NamedTuple):
    arguments: dict[str, Any]  # Of `delegate`.
    follows: bool  # It comes after "then".


def with_reviewers_first(sentence: str) -> str:
    """Reword "have it reviewed by rev" as "have rev review it", which opens a step of its own."""
    return _REVIEWED_BY.sub(lambda said: f"have {said[2].rstrip('.')} review {said[1]}", sentence)


def _steps(overseer: Overseer, requests: list[Request]) -> tuple[Step, ...]:
    steps: list[Step] = []
    for request, follows in requests:
        awaited = {name for step in steps for name in step.after}
        # In "ann does A and bob does B, then ops does C", ops waits for both.
        before = [step.name for step in (steps if follows else steps[-1:]) if step.name not in awaited]
        if len(before) == 1 and _reviews(overseer, request, steps[-1]):
            steps[-1] = steps[-1].model_copy(update={"reviewer": request["agent"]})
        else:
            after = [name for id in request.get("after", ()) for name in (before if id == PREVIOUS_STEP else [id])]
            steps.append(Step.model_validate(request | {"name": f"step {len(steps) + 1}", "after": after}))
    return tuple(steps)


def _reviews(overseer: Overseer, request: dict[str, Any], step: Step) -> bool:
    """Return whether a request says no more than that another agent is to review this step."""
    agent = request["agent"]
    said = _ONLY_A_REVIEW.match(request["request"].lower().removeprefix(f"{agent.lower()} "))
    has_terms = "due" in request or request.get("after", [PREVIOUS_STEP]) != [PREVIOUS_STEP]
    is_free = not step.reviewer and not same(agent, step.agent or "")
    return bool(said and is_free and not has_terms and overseer.roster.find(agent))


def propose(
    overseer: Overseer,
    message: StoredMessage,
    sentence: str,
    requests: list[Request],
    otherwise: Mapping[str, Intent],
) -> str:
    """Propose these requests as a goal, and return the reply's last line. The journal gives the rest."""
    plan = Plan(title=sentence, steps=_steps(overseer, requests))
    further = {option: as_stored(choice) for option, choice in otherwise.items()}
    proposal = proposals.propose(Context(overseer, RULES), plan, message=message, otherwise=further)
    return proposals.describe_repeat(proposal.goal) if proposal.repeated else "Nothing was sent yet."
