"""Decide what to do with a sentence that may be a request: send it, or show the owner what would be sent."""

import re
from dataclasses import replace

from coop_substrate.formats.names import same
from coop_substrate.formats.text import one_line
from coop_substrate.roster.members import Member, Roster
from quartermaster.desk.brains import clauses, earlier_work, finding, options, phrases, time_clauses
from quartermaster.desk.brains.intents import Intent, named_agents
from quartermaster.desk.brains.options import NOTHING, call, quoted
from quartermaster.fold import Assignment
from quartermaster.journal.events import StoredMessage
from quartermaster.journal.text_match import TextIndex
from quartermaster.ledger import deferred, versions
from quartermaster.ledger.rows import question_with_options
from quartermaster.overseer import Overseer

_MOST_AMENDMENTS = 4
_A_SHORT_ANSWER = 4  # Words.


def agents_owning(roster: Roster, request: str) -> list[Member]:
    """Return the agents with an `owns` term that appears in the request as whole words, in any inflection."""
    with TextIndex.of([request[:20_000]]) as texts:
        return [member for member in roster.agents.values() if any(map(texts.containing, member.owns))]


class Request:
    """One sentence whose kind is work, remark or negation. `sentence` is all of it, as the owner wrote it."""

    def __init__(self, overseer: Overseer, message: StoredMessage, sentence: str, intent: Intent) -> None:
        self._overseer = overseer
        self._message = message
        self._sentence = sentence
        self._intent = intent
        self._open = finding.open_work(overseer, intent.agent)
        # A question with options takes only one of those, so no other words are offered as its answer.
        blocked = (work for work in self._open if work.state(overseer.now()) == "blocked")
        self._blocked = [work for work in blocked if not question_with_options(overseer, work)]

    def decide(self) -> Intent | str:
        """Return the intent to carry out, if its reading is sure. Otherwise ask the owner, and return the reply."""
        intent, roster = self._intent, self._overseer.roster
        if self._is_an_answer():
            return Intent("reply", id=self._blocked[0].id, text=self._sentence if intent.due else intent.text)
        if not roster.agents:
            return "There are no agents yet, so nothing was sent. Add one with `qm agent add NICK`."
        if meant := self._agent_meant_instead():
            calls = [call("delegate", agent=meant, request=self._sentence, due=intent.due)]
            return options.confirm(self._overseer, self._message, calls, why="That may be a correction.")
        if changed := earlier_work.it_may_change(
            self._overseer, self._sentence, intent, self._open, bool(self._blocked)
        ):
            return self._offer_amendments(changed)
        if intent.kind == "negation":
            return 'Nothing was sent. To withdraw work say "cancel ID"; to change it, "amend ID: ...".'
        nicks = [intent.agent] if intent.agent else [member.nick for member in agents_owning(roster, intent.text)]
        may_answer = self._blocked if intent.kind == "remark" or (intent.agent and intent.verb != "ask") else []
        if (
            intent.kind == "work"
            and len(nicks) == 1
            and (intent.due or clauses.is_timed(self._sentence) or not may_answer)
        ):
            return self.give_to(nicks[0])
        return self._offer_agents(nicks or named_agents(intent.text, roster.agents), may_answer)

    def give_to(self, nick: str) -> Intent | str:
        """Return the order for this agent or, if the sentence is more than a plain request, ask for a yes."""
        return self._confirm_if_in_doubt(nick) or self._order(nick)

    def _agent_meant_instead(self) -> str:
        """Return the agent to which the end of a request turns, as "... sorry, I mean scout" does, or ""."""
        match = re.search(r"(?i)\b(?:i meant?|make that|sorry,?) @?(\S+?)[.!]?\Z", self._sentence[-80:])
        member = self._overseer.roster.find(match[1]) if match and self._intent.agent else None
        return member.nick if member and self._intent.kind == "work" else ""

    def _is_an_answer(self) -> bool:
        """Return whether it is a statement to an agent that waits for just one answer, and reads as that answer."""
        intent = self._intent
        if not (intent.agent and len(self._blocked) == 1 and (hold := self._blocked[0].hold)):
            return False
        if intent.kind == "work" or intent.explicit or "?" in intent.text or clauses.is_a_correction(self._sentence):
            return False
        with TextIndex.of(hold.texts) as asked:
            takes_up_its_words = any(map(asked.containing, clauses.naming_words(intent.text, ())))
        return takes_up_its_words or len(intent.text.split()) <= _A_SHORT_ANSWER

    def _whole_request(self) -> str:
        """Return the request with any words that came before it, which its agent may need."""
        return self._sentence if self._intent.aside else self._intent.text

    def _order(self, nick: str) -> Intent:
        return Intent("delegate", nick, text=self._whole_request(), due=self._intent.due, doubt=self._intent.doubt)

    def _routed(self, nick: str) -> Intent:
        """Return the option that gives the request to an agent. A wait or a repetition in it is then confirmed."""
        if clauses.is_timed(self._sentence):
            return replace(self._intent, kind="routed", agent=nick, sentence=self._sentence)
        return self._order(nick)

    def _offer_amendments(self, changed: list[Assignment]) -> str:
        intent, text, choices = self._intent, self._whole_request(), {}
        text = self._sentence if intent.due else text  # An amendment can't move the deadline, so its words stay.
        shown = changed[:_MOST_AMENDMENTS]
        for work in shown:
            about = Intent("amend", id=work.id, text=text, version=versions.of_assignment(work))
            if work.closed:
                choices[f"redo {work.id}"] = replace(about, kind="redo")
            elif work in self._blocked and intent.verb != "ask":
                choices[f"answer {work.id}"] = replace(about, kind="reply")
            elif work.phase != "blocked" or work in self._blocked:
                choices[f"amend {work.id}"] = about
            if not work.closed and (intent.kind == "negation" or phrases.STOPS_SOMETHING.match(text)):
                choices[f"cancel {work.id}"] = Intent(
                    "calls", calls=[call("cancel", id=work.id, if_version=about.version)]
                )
        owners = [member.nick for member in agents_owning(self._overseer.roster, text)]
        if intent.kind != "negation" and (nick := intent.agent or (owners[0] if len(owners) == 1 else shown[0].agent)):
            choices[f"new work for {nick}"] = self._order(nick)
        listed = " or ".join(f'{work.id} ({work.party}: "{one_line(work.terms.request, 60)}")' for work in shown)
        asks = f"Is {quoted(text)} about {listed}?"
        gates = filter(None, (question_with_options(self._overseer, work) for work in shown))
        how = (
            f'\nTo answer {gate.id}, say "{gate.id}" and an option, or ask it back: {gate.wording(300)}'
            for gate in gates
        )
        return options.offer(self._overseer, self._message, asks, choices | {"nothing": NOTHING}) + "".join(how)

    def _offer_agents(self, nicks: list[str], may_answer: list[Assignment]) -> str:
        text = self._sentence if self._intent.due else self._intent.text
        choices = {
            f"answer {work.id}": Intent("reply", id=work.id, text=text, version=versions.of_assignment(work))
            for work in may_answer
        }
        everyone = [member.nick for member in self._overseer.roster.agents.values() if not member.heir]
        choices |= {nick: self._routed(nick) for nick in nicks or everyone}
        is_work = self._intent.kind == "work" and not may_answer
        asks = (
            f"Who should do {quoted(text)}?"
            if is_work
            else f"What shall I do with {quoted(text)}? A name gives it to that agent."
        )
        shown = dict(list(choices.items())[: options.MAX_OPTIONS]) | {"nobody": NOTHING}
        others = ' For another agent, say "@nick ...".' if len(choices) > options.MAX_OPTIONS else ""
        return options.offer(self._overseer, self._message, asks, shown) + others

    def _confirm_if_in_doubt(self, nick: str) -> str:
        """Ask for a yes if the sentence is more than a plain request, and return the reply. Else return ""."""
        intent, overseer, text = self._intent, self._overseer, self._intent.text
        at_once = self._order(nick)
        if repeats := time_clauses.repetition(self._sentence):
            request = self._without(repeats.words)
            calls = [call("schedule_add", cron=repeats.cron, agent=nick, request=request, due=intent.due)]
            why = f"I read {quoted(repeats.words.strip(' ,:'))} as a schedule, in {overseer.config.timezone} time."
            return options.confirm(overseer, self._message, calls, why=why, otherwise={"just once": at_once})
        if (waits_for := clauses.forerunners(self._sentence)) and (after := self._ids_named(waits_for.named)):
            calls = [call("delegate", agent=nick, request=self._without(waits_for.clause), due=intent.due, after=after)]
            return options.confirm(overseer, self._message, calls, otherwise={"send it now": at_once})
        others = [other for other in named_agents(text, overseer.roster.agents) if not same(other, nick)]
        doubts = {
            "That has a condition which I can't wait for.": clauses.has_a_condition(text)
            or clauses.has_a_condition(f". {intent.aside}"),
            "I can't make a schedule of that. See /actions schedule_add.": time_clauses.may_repeat(self._sentence),
            f"{intent.doubt} So it would have no deadline.": intent.doubt,
            "I can't hold work until a time.": not intent.due and time_clauses.later_start(text),
            "That may be a correction, but no open work fits it.": clauses.is_a_correction(self._sentence),
            f"That names {' and '.join(others)} too.": others,
            "That has more than one step.": clauses.has_a_sequence(text),
            "That says more than the request.": intent.aside
            and not clauses.is_only_background(intent.aside, overseer.roster.agents),
        }
        if not (why := next((why for why, applies in doubts.items() if applies), "")):
            return ""
        calls = [call("delegate", agent=nick, request=at_once.text, due=intent.due)]
        return options.confirm(overseer, self._message, calls, why=why)

    def _without(self, clause: str) -> str:
        """Return the request without a clause that the ledger will see to. Any other words of the owner's stay."""
        intent = self._intent
        aside = intent.aside.replace(clause.strip(" ,:"), "", 1).strip(" ,:")
        text = self._sentence if aside.lower() not in ("", "please", "can you", "could you") else intent.text
        return text.replace(clause.strip(), "", 1).replace("  ", " ").strip(" ,") or text

    def _ids_named(self, words: str) -> list[str]:
        """Return the ids of the work that a condition names, or [] unless that is clear."""
        ledger = self._overseer.ledger
        if ids := phrases.ASSIGNMENT_ID.findall(words.lower()):
            with ledger.reading():
                return [(deferred.find(ledger, id) or ledger.get(id)).id for id in ids]
        found = finding.by_words(self._overseer, words, fits=finding.is_open).assignments
        return [found[0].id] if len(found) == 1 else []
