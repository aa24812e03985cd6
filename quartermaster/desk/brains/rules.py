"""The `rules` brain, which acts on the owner's sentences with no model.

Its actions are reported from the journal, so it returns only what else needs saying. A request that names no agent
is routed by each agent's `owns` terms.
"""

from dataclasses import asdict, replace

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, same
from coop_substrate.formats.text import one_line
from coop_substrate.roster.members import Member, Roster
from quartermaster.desk import summaries
from quartermaster.desk.brains.intents import Intent, is_an_order, parse_intent
from quartermaster.desk.brains.toolbox import BrainTurn, Toolbox
from quartermaster.fold import Assignment
from quartermaster.journal.events import StoredMessage
from quartermaster.journal.text_match import TextIndex
from quartermaster.ledger import questions
from quartermaster.overseer import Overseer
from quartermaster.tools.action import Context
from quartermaster.tools.addressees import resolve_addressee
from quartermaster.tools.brain import ask
from quartermaster.tools.principal import RULES

MAX_OPTIONS = 9
HELP = """\
You can say:
@nick file the receipts within 2h    or: ask nick to ...
get the receipts filed               goes to the agent that owns receipts
what's late?   what needs me?   how is a-7 going?
a-7: use the 2025 folder             answers it
chase a-7   amend a-7: March too   accept a-7   cancel a-7
/pause nick   /redo a-7 March too    /actions lists all of these"""
_FIXED_REPLIES = {
    "greeting": 'Hello. Tell me what you want done, or ask "what\'s open?".',
    "thanks": "Noted. Nothing was sent.",
    "help": HELP,
    "negation": 'Nothing was sent. To withdraw work say "cancel ID"; to change it, "amend ID: ...".',
    "question": 'I know only the ledger. Nothing was sent. To put it to an agent: "@nick ...".',
    "nothing": "Nothing was sent.",
}
_NEEDS_A_SLASH = {"redo": "TEXT", "reassign": "AGENT"}


class RulesBrain:
    """The handler of one message from the owner."""

    def __init__(self, overseer: Overseer, message: StoredMessage) -> None:
        self._overseer = overseer
        self._message = message
        self._tools = Toolbox(overseer, RULES, BrainTurn(message.citation))

    def hear(self) -> str:
        """Parse the message and act on it. Return any extra text for the reply."""
        return self.act(parse_intent(self._message.text, self._overseer.roster.agents))

    def act(self, intent: Intent) -> str:
        """Carry out an intent, and return any extra text for the reply.

        A refusal becomes that text, unless it is an environment error, which is raised.
        """
        try:
            return self._act(intent)
        except Refusal as refusal:
            if refusal.is_environment_error:
                raise  # The message stays in the queue, and is retried when the error has cleared.
            return refusal.reason

    def _act(self, intent: Intent) -> str:
        overseer, kind = self._overseer, intent.kind
        if kind == "negation" and intent.agent and len(asking := self._blocked_assignments(intent.agent)) == 1:
            return self._act_on_assignment(Intent("reply", id=asking[0].id, text=intent.text))
        if kind in _FIXED_REPLIES:
            return _FIXED_REPLIES[kind]
        if kind in _NEEDS_A_SLASH:
            words = f"{kind} {intent.id} {_NEEDS_A_SLASH[kind]}"
            return f"Nothing was sent. Say /{words}, or in a terminal: qm {words}"
        if intent.agent:
            nick, room = resolve_addressee(overseer, intent.agent)
            intent = replace(intent, agent=nick or room)
        if kind in ("work", "remark"):
            return self._route_request(intent)
        if kind == "delegate":
            return str(
                self._tools.run(
                    "delegate", {"agent": intent.agent, "request": intent.text, "due": intent.due or None}
                ).get("note", "")
            )
        if kind == "status" and intent.id:
            return summaries.of_assignment(overseer, intent.id)
        if kind in ("status", "late", "finished"):
            return summaries.of_work(overseer, kind, intent.agent)
        if kind in ("inbox", "fleet"):
            return (summaries.of_inbox if kind == "inbox" else summaries.of_fleet)(overseer)
        return self._act_on_assignment(intent)

    def _open_assignments(self, agent: str, *, owners_turn: bool = False) -> list[Assignment]:
        """List the open assignments of one agent, or of all if `agent` is empty."""
        with self._overseer.ledger.reading():
            work = [
                assignment
                for assignment in self._overseer.ledger.open().load()
                if same(assignment.agent, agent or assignment.agent)
            ]
        return (
            [assignment for assignment in work if assignment.turn(self._overseer.now()) == "owner"]
            if owners_turn
            else work
        )

    def _blocked_assignments(self, agent: str) -> list[Assignment]:
        return [
            assignment
            for assignment in self._open_assignments(agent)
            if assignment.state(self._overseer.now()) == "blocked"
        ]

    def _route_request(self, intent: Intent) -> str:
        """Delegate a request, pass it on as an answer, or ask the owner which is meant."""
        roster, order = self._overseer.roster, replace(intent, kind="delegate")
        matches = [intent.agent] if intent.agent else [member.nick for member in agents_owning(roster, intent.text)]
        # Words to an agent that has asked a question may be its answer, unless they are plainly about other things.
        asking = self._blocked_assignments(intent.agent) if intent.agent or intent.kind == "remark" else []
        if intent.kind == "work" and len(matches) == 1 and not asking:
            return self._act(replace(order, agent=matches[0]))
        if intent.agent and len(asking) == 1 and not is_an_order(intent.text) and "?" not in intent.text:
            return self._act_on_assignment(Intent("reply", id=asking[0].id, text=intent.text))
        if not roster.agents:
            return "There are no agents yet, so nothing was sent. Add one with `qm agent add NICK`."
        choices = {
            f"answer {assignment.id}": Intent("reply", id=assignment.id, text=intent.text) for assignment in asking
        }
        nicks = matches or [member.nick for member in roster.agents.values() if not member.heir]
        choices |= {nick: replace(order, agent=nick) for nick in nicks}
        quoted = one_line(intent.text, 200)
        asks = (
            f'Who should do "{quoted}"?'
            if intent.kind == "work" and not asking
            else f'What shall I do with "{quoted}"? A name gives it to that agent.'
        )
        shown = dict(list(choices.items())[:MAX_OPTIONS]) | {"nobody": Intent("nothing")}
        question = ask(
            Context(self._overseer, RULES),
            asks,
            options=list(shown),
            choices=list(map(asdict, shown.values())),
            message=self._message,
        )
        others = ' For another agent, say "@nick ...".' if len(choices) > MAX_OPTIONS else ""
        return f"Nothing was sent yet. {question.id}: {question.wording()}{others}"

    def _act_on_assignment(self, intent: Intent) -> str:
        """Cancel, accept, chase, amend or answer an assignment, working out which if no id was given."""
        overseer, kind, id = self._overseer, intent.kind, intent.id
        if id.startswith("q-"):
            with overseer.ledger.reading():
                return f"{id} asks: {questions.get(overseer.journal, id).wording()}"
        if not id:
            candidates = self._open_assignments(intent.agent, owners_turn=kind == "reply")
            whose = f" for {intent.agent}" if intent.agent else ""
            if not candidates and kind == "reply" and intent.agent and intent.text.isdecimal():
                # A program may take a number as its request.
                return self._route_request(replace(intent, kind="remark"))
            if not candidates:
                return (
                    f"Nothing is {'waiting for an answer' if kind == 'reply' else 'open'}{whose}, so nothing was sent."
                )
            if len(candidates) > 1 or kind == "cancel":
                example = (
                    f"{candidates[-1].id}: {one_line(intent.text)}"
                    if kind == "reply"
                    else f"{kind} {candidates[-1].id}"
                )
                ids = listed(assignment.id for assignment in candidates)
                return f'Nothing was sent. Name it by its id ({ids}), as in "{example}".'
            id = candidates[0].id
        with overseer.ledger.reading():
            assignment = overseer.ledger.get_open(id)
        owners_turn = assignment.turn(overseer.now()) == "owner"
        if kind == "cancel":
            result = self._tools.run(
                "close_assignment", {"id": id, "message": self._message.citation, "outcome": "cancelled"}
            )
        elif kind == "accept":
            result = self._tools.run("accept", {"id": id})
        elif kind == "chase" and owners_turn:
            return f"It is waiting for you, so I did not chase. {summaries.of_assignment(overseer, id)}"
        elif kind == "reply" and not owners_turn:
            return f'{id} has asked nothing, so nothing was sent. To change the work: "amend {id}: ...".'
        else:
            result = self._tools.run(
                "follow_up", {"id": id, "text": intent.text or "any news?", "amend": kind == "amend"}
            )
        return str(result.get("note", ""))


def agents_owning(roster: Roster, request: str) -> list[Member]:
    """Return the agents with an `owns` term that appears in the request as whole words, in any inflection."""
    with TextIndex.of([request[:20_000]]) as texts:
        return [member for member in roster.agents.values() if any(map(texts.containing, member.owns))]
