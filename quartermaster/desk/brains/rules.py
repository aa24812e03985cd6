"""The `rules` brain, which acts on the owner's sentences with no model.

It acts only on a reading that it is sure of. For any other it shows what it would send, and waits for a yes. Its
actions are reported from the journal, so it returns only what else needs saying.
"""

from dataclasses import replace
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed
from coop_substrate.formats.text import one_line
from coop_substrate.protocol.grammar import TRY_AGAIN, names_id
from quartermaster.desk import slash_lines, summaries
from quartermaster.desk.brains import clauses, commands, finding, lookups, options, phrases, registry_words
from quartermaster.desk.brains.in_context import read_in_context
from quartermaster.desk.brains.intents import Intent, bare_sentence
from quartermaster.desk.brains.new_work import Request
from quartermaster.desk.brains.toolbox import BrainTurn, Toolbox
from quartermaster.desk.owner_view import OwnerView
from quartermaster.fold import Assignment
from quartermaster.journal.events import StoredMessage
from quartermaster.ledger import deferred, versions
from quartermaster.ledger.moved_on import check_version, moved_on
from quartermaster.ledger.questions import Question
from quartermaster.ledger.replies import without_reply_mark
from quartermaster.ledger.rows import question_with_options
from quartermaster.overseer import Overseer
from quartermaster.tools.addressees import resolve_addressee
from quartermaster.tools.principal import RULES

HELP = """\
You can say:
@nick file the receipts by 5pm       or: ask nick to ...
get the receipts filed               goes to the agent that owns receipts
ask ops to deploy once a-7 is done   every Monday at 9am ask nick to ...
what's late?   what needs me?   what failed?   is the audit done?   what have we spent today?
a-7: use the 2025 folder             answers it
chase a-7   amend a-7: March too   accept a-7   cancel a-7
give a-7 to nick   redo a-7: March too   pause nick
/changes   /diff a-7   /land a-7     for work in a project
/actions lists every command"""
_FIXED_REPLIES = {
    "greeting": 'Hello. Tell me what you want done, or ask "what\'s open?".',
    "thanks": "Noted. Nothing was sent.",
    "help": HELP,
    "nothing": "Nothing was sent.",
}
_REQUESTS = ("work", "remark", "negation")
# These go through the brain's own tools. Every other command is called in the owner's name.
_FOLLOW_UPS = ("reply", "chase", "amend", "cancel", "accept")


class RulesBrain:
    """The handler of one message from the owner."""

    def __init__(self, overseer: Overseer, message: StoredMessage, turn: BrainTurn) -> None:
        self._overseer = overseer
        self._message = message
        self._turn = turn
        self._sentence = bare_sentence(without_reply_mark(message.text))
        self._tools = Toolbox(overseer, RULES, turn)

    def hear(self) -> str:
        """Parse the message and act on it. Return any extra text for the reply."""
        with self._overseer.ledger.reading():
            view = OwnerView.of_queued(self._overseer, self._message.citation)
            assert view
            intent = read_in_context(self._overseer, view)
        return self.act(intent, as_said=True)

    def choose(self, question: Question, option: int) -> str:
        """Carry out an option of one of the rules' own questions, counted from 1."""
        intent = Intent(**question.asked.choices[option - 1])
        with self._overseer.ledger.reading():
            work = self._overseer.ledger.find(intent.id) if intent.kind == "reply" and not intent.version else None
            if work and work.hold and work.hold.seq > question.seq:  # An earlier release stored no version.
                return self._turn.note_refusal(moved_on(self._overseer, work.id, intent.text))
        return self.act(replace(intent, version=versions.of_assignment(work)) if work else intent)

    def act(self, intent: Intent, *, as_said: bool = False) -> str:
        """Carry out an intent, and return any extra text for the reply.

        `as_said` means that it is the reading of the message itself, which may hold further steps. A refusal becomes
        the text, unless it is an environment error, which is raised.
        """
        try:
            asked = as_said and commands.confirm_as_a_whole(self._overseer, self._message, self._sentence, intent)
            return asked or self._act(intent)
        except Refusal as refusal:
            if refusal.is_environment_error:
                raise  # The message stays in the queue, and is retried when the error has cleared.
            return self._turn.note_refusal(refusal)

    def _act(self, intent: Intent) -> str:
        overseer, kind = self._overseer, intent.kind
        if kind in _FIXED_REPLIES:
            return _FIXED_REPLIES[kind]
        if kind == "calls":
            return self._run(intent.calls)
        if intent.agent:
            nick, room = resolve_addressee(overseer, intent.agent)
            intent = replace(intent, agent=nick or room)
        if kind in lookups.KINDS:
            return lookups.look_up(overseer, intent, self._turn.shown)
        if kind in _REQUESTS:
            return self._request(intent)
        if kind == "routed":
            decided = Request(overseer, self._message, intent.sentence, intent).give_to(intent.agent)
            return self._act(decided) if isinstance(decided, Intent) else decided
        if kind == "delegate":
            given = {"agent": intent.agent, "request": intent.text, "due": intent.due or None}
            note = self._tools.run("delegate", given).get("note", "")
            return f"{note} No deadline was set: {intent.doubt}".strip() if intent.doubt else str(note)
        if kind == "chase" and not intent.id:
            return self._chase_by_words(intent)
        if intent.about and kind not in ("karma_spend", "chase"):
            return commands.confirm_by_words(overseer, self._message, intent, self._turn.shown)
        if self._needs_a_yes(intent):
            return options.confirm(overseer, self._message, [commands.call_for(overseer, intent)], aside=intent.aside)
        if kind == "retry" and (work := self._open(intent.id)):
            stalled = work.turn(overseer.now()) == "owner" and work.state(overseer.now()) != "blocked"
            if stalled:
                return self._follow_up(replace(intent, kind="reply", text=TRY_AGAIN))
        return self._follow_up(intent) if kind in _FOLLOW_UPS else self._run([commands.call_for(overseer, intent)])

    def _open(self, id: str) -> Assignment | None:
        with self._overseer.ledger.reading():
            work = self._overseer.ledger.get(id)
        return None if work.closed else work

    def _needs_a_yes(self, command: Intent) -> bool:
        """Return whether a command spends karma, or comes with words that could change what is meant."""
        if command.kind == "redo" and not command.version:  # With a version, it is an option that has been chosen.
            return clauses.is_hedged(command.text, self._overseer.roster.agents)
        if command.kind in ("cancel", "pause", "resume") and command.aside:
            is_a_slash_line = self._message.text.lstrip().startswith("/")
            return not (is_a_slash_line or clauses.is_only_a_reason(command.aside, self._overseer.roster.agents))
        return command.kind == "karma_spend" or bool(command.aside)

    def _run(self, calls: list[dict[str, Any]]) -> str:
        outcome = slash_lines.run_calls(self._overseer, self._message, calls)
        self._turn.did.extend(outcome.did)
        return "\n".join(filter(None, outcome.remarks))

    def _request(self, intent: Intent) -> str:
        decided = Request(self._overseer, self._message, self._sentence, intent).decide()
        if isinstance(decided, Intent):
            return self._act(decided)
        hint = registry_words.nearest_command(self._sentence) if intent.kind == "remark" and not intent.agent else ""
        return f"{decided}\n{hint}" if hint else decided

    def _chase_by_words(self, intent: Intent) -> str:
        """Chase the work that the words name. A question to an agent about anything else is new work for it."""
        found = finding.by_words(self._overseer, intent.about or intent.text, intent.agent)
        still_open = list(filter(finding.is_open, found.assignments))
        if len(still_open) == 1 and (intent.agent or found.is_exact):
            return self._follow_up(replace(intent, id=still_open[0].id))
        if found.is_exact and not still_open:
            return "Nothing was sent. " + summaries.of_assignments(
                self._overseer, [found.assignments[0].id], self._turn.shown
            )
        is_about_its_work = intent.about or phrases.ABOUT_ITS_WORK.search(intent.text[:400].rstrip("?.! "))
        if found.words and not (still_open or is_about_its_work):
            return self._request(replace(intent, kind="work"))
        if found.words and intent.agent and not (intent.about or finding.open_work(self._overseer, intent.agent)):
            return self._request(replace(intent, kind="remark"))
        if found.words and not intent.agent:
            return f"No open work fits {options.quoted(' '.join(found.words))}, so nothing was sent."
        return self._follow_up(intent)

    def _follow_up(self, intent: Intent) -> str:
        """Cancel, accept, chase, amend or answer an assignment, working out which if no id was given."""
        overseer, kind, id = self._overseer, intent.kind, intent.id
        if id.startswith("q-"):
            return lookups.look_up(overseer, replace(intent, kind="status"), self._turn.shown)
        if not id:
            return self._follow_up_with_no_id(intent)
        with overseer.ledger.reading():
            check_version(overseer, id, intent.version or None, intent.text)
            is_waiting = kind == "cancel" and deferred.find(overseer.ledger, id)
            assignment = None if is_waiting else overseer.ledger.get_open(id)
        if assignment is None:
            return self._run([commands.call_for(overseer, intent)])
        owners_turn, version = assignment.turn(overseer.now()) == "owner", intent.version or None
        if kind == "cancel":
            given = {"id": id, "message": self._message.citation, "outcome": "cancelled"}
            if not names_id(self._message.text, id):  # A reply. The line that a cancel cites must name the work.
                return options.confirm(overseer, self._message, [commands.call_for(overseer, intent)])
            result = self._tools.run("close_assignment", given)
        elif kind == "accept":
            result = self._tools.run("accept", {"id": id, "if_version": version})
        elif kind == "chase" and owners_turn:
            standing = summaries.of_assignments(overseer, [id], self._turn.shown)
            return f"It is waiting for you, so I did not chase. {standing}"
        elif kind == "reply" and (question := question_with_options(overseer, assignment)):
            how = f'say "{question.id}" and an option'
            return f"Nothing was sent. {id} waits on {question.id}, so {how}: {question.wording()}"
        elif kind == "reply" and not owners_turn:
            amendment = replace(intent, kind="amend", version=versions.of_assignment(assignment))
            asks = f"{id} has asked nothing. Shall I send {options.quoted(intent.text)} as a change to it?"
            return options.offer(overseer, self._message, asks, {"yes": amendment, "no": options.NOTHING})
        else:
            said = {"id": id, "text": intent.text or commands.NUDGE, "amend": kind == "amend"}
            # A chase must not become the answer to a question that comes just now.
            version = version or (versions.of_assignment(assignment) if kind == "chase" else None)
            result = self._tools.run("follow_up", {**said, "if_version": version})
        return str(result.get("note", ""))

    def _follow_up_with_no_id(self, intent: Intent) -> str:
        kind, now = intent.kind, self._overseer.now()
        candidates = [
            work
            for work in finding.open_work(self._overseer, intent.agent)
            if kind != "reply" or work.turn(now) == "owner"
        ]
        if not candidates and kind == "reply" and intent.agent and intent.text.isdecimal():
            return self._request(replace(intent, kind="remark"))  # A program may take a number as its request.
        if not candidates:
            whose = f" for {intent.agent}" if intent.agent else ""
            return f"Nothing is {'waiting for an answer' if kind == 'reply' else 'open'}{whose}, so nothing was sent."
        if len(candidates) == 1 and kind != "cancel":
            return self._follow_up(replace(intent, id=candidates[0].id))
        last = candidates[-1].id
        example = f"{last}: {one_line(intent.text)}" if kind == "reply" else f"{kind} {last}"
        return f'Nothing was sent. Name it by its id ({listed(work.id for work in candidates)}), as in "{example}".'
