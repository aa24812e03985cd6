"""The tools that a brain may call for one message. The limits are enforced here, so they bind any model."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import listed, same
from coop_substrate.protocol.grammar import names_id
from quartermaster.desk.brains.intents import asks_to_cancel
from quartermaster.desk.brains.refusals import for_a_model
from quartermaster.desk.owner_view import OwnerView
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ledger import citation_rules, questions, versions
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.nonces import desk_key
from quartermaster.overseer import Overseer
from quartermaster.tools import registry
from quartermaster.tools.action import Action, Context
from quartermaster.tools.citations import resolve_citation
from quartermaster.tools.principal import MCP_CLIENT, Principal, Role

_ASKING = ("ask_owner", "propose_plan")


@dataclass(frozen=True)
class BrainTurn:
    """The message that a brain is handling. `peer` is the agent that wrote it, or empty if the owner did.

    A turn that news of a goal began has that `goal`, and no message: its `citation` only tells it from other turns.
    """

    citation: str
    peer: str = ""
    goal: str = ""
    shown: dict[str, str] = field(default_factory=dict)  # The version of each item that the reply will show, by id.
    did: list[str] = field(default_factory=list)  # What was done in the owner's own name.

    def note_refusal(self, refusal: Refusal) -> str:
        """Return a refusal's text for the reply, and note the version that it shows, if any."""
        if version := refusal.details.get("version"):
            self.shown[str(refusal.details["id"])] = str(version)
        return refusal.reason

    def follow_up_key(self) -> str:
        """Return the idempotency key for follow-ups sent because of this message."""
        return desk_key(self.citation)

    def principal(self, kind: str) -> Principal:
        """Return the caller that a model of this kind is, during this turn."""
        role = Role.BRAIN_FOR_GOAL if self.goal else Role.BRAIN_FOR_AGENT if self.peer else Role.BRAIN
        return Principal(role, name=kind)


class Toolbox:
    """The actions offered to a brain or an MCP client, with the limits of one `turn` if there is one."""

    def __init__(
        self,
        overseer: Overseer,
        principal: Principal = MCP_CLIENT,
        turn: BrainTurn | None = None,
        most_steps: int | None = None,
    ) -> None:
        self.principal = principal
        self._overseer = overseer
        self._turn = turn
        self._steps_left = most_steps
        self._has_asked = False

    @classmethod
    def for_model(cls, overseer: Overseer, turn: BrainTurn) -> "Toolbox":
        """Make the toolbox of the configured model, for one turn."""
        brain = overseer.config.brain
        return cls(overseer, turn.principal(brain.kind), turn, brain.steps)

    @cached_property
    def tools(self) -> dict[str, Action[Any, Any]]:
        return registry.offered_to(self.principal)

    def call(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Reload the settings and run a tool. A refusal is returned as a result, not raised."""
        try:
            self._overseer.refresh()
            return self.run(name, given)
        except (Refusal, OSError) as error:
            return for_a_model(refusal_for(error), self.tools)

    def run(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Validate the arguments and run a tool within the limits. Raises Refusal."""
        if self._steps_left is not None:
            self._steps_left -= 1
            if self._steps_left < 0:
                raise Refusal("too_many_steps", "This turn has used all its steps. Stop, and say what is left undone.")
        if not ((tool := registry.find(name)) and tool.allows(self.principal)):
            raise Refusal(
                "unknown_tool", f'There is no tool "{name[:40]}" in this turn. There are: {listed(self.tools)}.'
            )
        tool, arguments = registry.prepare(self.principal, name, given)
        if self._turn:
            arguments = self._within_turn(self._turn, name, arguments)
        result: dict[str, Any] = registry.run(Context(self._overseer, self.principal), tool, arguments)
        self._has_asked |= name in _ASKING
        return result

    def _within_turn(self, turn: BrainTurn, name: str, arguments: Any) -> Any:
        """Check a call against the limits for this message, and set its idempotency key.

        We choose the keys, so that a retry or a loop can't send the same thing twice for one message.
        """
        if name == "delegate":
            self._check_request(arguments.request)
            what = hashlib.sha256(f"{arguments.agent.lower()} {arguments.request}".encode()).hexdigest()[:12]
            return arguments.model_copy(update={"key": f"desk {turn.citation} {what}"})
        if name == "follow_up":
            # A model reads its version from the ledger, and that need not be the one that the owner saw.
            chosen = arguments.if_version if self.principal.has_owners_word else None
            version = chosen or self._version_seen(turn, arguments)
            return arguments.model_copy(update={"key": turn.follow_up_key(), "if_version": version})
        if name in ("heard", "close_assignment"):
            self._check_citation(turn, arguments.id, arguments.message, getattr(arguments, "outcome", None))
        if name in _ASKING and self._has_asked:  # The owner's "yes" must have just one meaning.
            raise Refusal("too_many_steps", "One question or plan a turn.")
        return arguments

    def _version_seen(self, turn: BrainTurn, follow_up: Any) -> str | None:
        """Return the version that the owner saw, if a follow-up would be an answer. Refuse if it may not be one."""
        overseer = self._overseer
        catch_up(overseer)
        with overseer.ledger.reading():
            work, view = overseer.ledger.find(canonical_id(follow_up.id)), OwnerView.of_queued(overseer, turn.citation)
            if not (work and view):
                return None
            if follow_up.amend or work.turn(overseer.now()) != "owner":
                return versions.of_assignment(work)  # A question that comes just now must not take it for its answer.
            return view.version_to_answer(work, follow_up.text)

    def _check_request(self, request: str) -> None:
        """Refuse a request that names an unanswered gate question."""
        with self._overseer.ledger.reading():
            for question in questions.select(self._overseer.journal, questions.UNANSWERED):
                if question.asked.gate and names_id(request, question.id):
                    raise Refusal(
                        "gate_open", f"{question.id} is unanswered, and only the owner's answer speaks to it."
                    )

    def _check_citation(self, turn: BrainTurn, id: str, citation: str, outcome: str | None) -> None:
        """Refuse a citation that does not justify this `heard` or close."""
        with self._overseer.ledger.reading():
            work = self._overseer.ledger.get(id)
        message = resolve_citation(self._overseer, work, citation)[0]
        if turn.peer and (
            outcome == "cancelled" or not same(turn.peer, work.agent) or message.citation != turn.citation
        ):
            raise Refusal("not_the_owner", f"This turn rests on one message of {turn.peer}'s, about its own work.")
        if outcome == "cancelled" and not _asks_to_cancel(message.text, work.id):
            raise Refusal("wrong_verb", f'That line does not ask to cancel it. The owner can say "cancel {work.id}".')
        if outcome not in (None, "cancelled") and (later := citation_rules.reopened_by(work, message)):
            raise Refusal("before_request", f"{message.place} came before {later.place}, which reopened the matter.")


def _asks_to_cancel(text: str, id: str) -> bool:
    """Return whether the text asks to cancel this id.

    In "cancel a-1 and a-2" both are meant, and in "cancel a-1 and chase a-2" only the first.
    """
    clauses = re.split(r"(?i)(?<=[.;!?\n])|\b(?:and|but|then)\b(?! a-\d)", text)
    for clause in clauses:
        ids = re.findall(r"(?i)\ba-\d+\b", clause)
        in_one_list = len(ids) == 1 or re.search(rf"(?i)(?:a-\d+(?:,? and |, ?| )?){{{len(ids)}}}", clause)
        if names_id(clause, id) and in_one_list and asks_to_cancel(clause.strip()):
            return True
    return False
