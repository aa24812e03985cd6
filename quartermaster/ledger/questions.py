"""Load the questions put to the owner from the journal, and match answers to them."""

import re
from dataclasses import dataclass
from datetime import datetime

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import read_iso
from quartermaster.fold import Assignment, body_of
from quartermaster.journal.events import QuestionAnswered, QuestionAsked, QuestionDiscussed, StoredMessage
from quartermaster.journal.store import Journal
from quartermaster.ledger.nonces import desk_key, nonce_for
from quartermaster.ledger.steps import NextStep

OPEN, EXPIRED = ("open",), ("expired",)
UNANSWERED = OPEN + EXPIRED


@dataclass(frozen=True)
class Question:
    asked: QuestionAsked
    seq: int
    at: datetime
    # open, expired, answered or void. One that has expired can still be answered. It is void once its work has been
    # cancelled or has left the agent that asked.
    state: str
    told: int  # How many of its notices have gone out.
    first_told_at: datetime | None

    @property
    def id(self) -> str:
        return self.asked.id

    @property
    def step(self) -> NextStep:
        return NextStep("answer", self.id, "N" if self.asked.options else "TEXT")

    @property
    def command(self) -> str:
        return self.step.command

    @property
    def numbered_options(self) -> str:
        return "".join(f" ({number}) {one_line(option)}" for number, option in enumerate(self.asked.options, 1))

    def wording(self, most: int = 2_100) -> str:
        """Format the question on one line, with its gate and numbered options."""
        asked = self.asked
        return f"{f'[{asked.gate}] ' if asked.gate else ''}{one_line(asked.text, most)}{self.numbered_options}"

    def choose(self, text: str) -> int | None:
        """Return the index, from 0, of the option that `text` names by its whole text or its number.

        None if it names none.
        """
        said = text.strip().rstrip(".!").casefold()
        for index, option in enumerate(self.asked.options):
            if said == option.strip().rstrip(".!").casefold():
                return index
        number = re.fullmatch(r"(?:option |#|\()?([1-9][0-9]?)\)?", said)
        return int(number[1]) - 1 if number and int(number[1]) <= len(self.asked.options) else None

    def check_answer(self, text: str) -> int | None:
        """Validate an answer and return the chosen option, or None if the question has no options. Raises Refusal."""
        if self.state == "answered":
            raise Refusal("already_closed", f"{self.id} has been answered already.")
        if self.state == "void":
            raise Refusal(
                "moved_on",
                f"{self.asked.asker} asked {self.id} about {self.asked.about}, which has since been cancelled or "
                f'passed on, so nothing was sent. You wrote: "{one_line(text, 400)}"',
                id=self.id,
                text=text,
            )
        if not text.strip():
            raise Refusal("empty_text", f"The answer is empty. {self.id} asks: {self.wording()}")
        if self.asked.options and self.choose(text) is None:
            back = "" if self.asked.asker == OVERSEER else f" To ask about it first: qm ask-back {self.id} TEXT"
            raise Refusal(
                "bad_option", f"Answer {self.id} with an option's number or its whole text: {self.wording()}{back}"
            )
        return self.choose(text)

    def answer(self, text: str, message: StoredMessage) -> QuestionAnswered:
        """Build the event that records this answer. Raises Refusal if it is not a valid answer."""
        # After a restored backup, questions are numbered afresh. An old answer must not land on another one.
        if datetime.fromisoformat(message.at) < self.at.replace(microsecond=0):
            raise Refusal("before_request", f"{message.place} was said before {self.id} was asked.")
        if (index := self.check_answer(text)) is None:
            return QuestionAnswered(message=message, id=self.id, text=text)
        return QuestionAnswered(message=message, id=self.id, text=self.asked.options[index], option=index + 1)


def select(
    journal: Journal,
    states: tuple[str, ...] = (),
    *,
    id: str | None = None,
    about: str | None = None,
    after_seq: int = 0,
) -> list[Question]:
    """Return the questions that are in one of these states and match each filter given, oldest first."""
    tests: dict[str, object] = {"id = ?": id, "about = ?": about, "seq > ?": after_seq or None}
    given = {test: value for test, value in tests.items() if value is not None}
    condition = " AND ".join([*given, f"state IN ({', '.join('?' * len(states))})" if states else "1"])
    query = f"SELECT seq, state, told, told_at FROM questions WHERE {condition} ORDER BY +seq"
    found = []
    for seq, state, told, told_at in journal.db.execute(query, (*given.values(), *states)).fetchall():
        event = journal.event_at(seq)
        assert isinstance(event.data, QuestionAsked)
        found.append(Question(event.data, seq, datetime.fromisoformat(event.at), state, told, read_iso(told_at or "")))
    return found


def _matching_hold(journal: Journal, assignment: Assignment) -> list[Question]:
    """Return the questions whose text is that of the current `blocked` hold. `coop ask` posts the same text as both."""
    hold = assignment.hold if assignment.hold and assignment.hold.state == "blocked" and not assignment.closed else None
    asked = select(journal, (*UNANSWERED, "answered"), about=assignment.id) if hold else []
    return [question for question in asked if hold and question.asked.text.strip() == body_of(hold.message).strip()]


def behind_hold(journal: Journal, assignment: Assignment) -> list[Question]:
    """Return the unanswered questions that this assignment is blocked on now."""
    return [question for question in _matching_hold(journal, assignment) if question.state != "answered"]


def plain_questions(journal: Journal, assignment: Assignment) -> list[str]:
    """Return what the agent has asked with `blocked` alone, and is still waiting on. These have no id of their own."""
    hold = assignment.hold
    if not hold or hold.state != "blocked":
        return []
    with_an_id = {question.asked.text.strip() for question in select(journal, about=assignment.id)}
    return [text for text in hold.texts if text.strip() not in with_an_id]


def had_a_plain_answer(journal: Journal, question: Question, assignment: Assignment) -> bool:
    """Return whether an answer has been sent since the question, other than the answer to another that has an id."""
    message = question.asked.message
    since = [sent for sent in assignment.sent if sent.verb == "answer" and message and sent.message.follows(message)]
    for_others = {
        nonce_for(assignment.id, desk_key(event.data.message.citation))
        for event in (journal.home_events(QuestionAnswered, question.seq) if since else ())
        if get(journal, event.data.id).asked.asker != OVERSEER
    }
    return any(sent.message.nonce not in for_others for sent in since)


def discussion(journal: Journal, question: Question) -> list[StoredMessage]:
    """Return what the owner has asked back about a question, and what its asker has replied, oldest first."""
    said = journal.home_events(QuestionDiscussed, question.seq)
    return [event.data.message for event in said if event.data.id == question.id]


def question_covers_hold(journal: Journal, assignment: Assignment) -> bool:
    """Return whether a question's notices already cover this assignment's `blocked` hold.

    They still do while the question's answer is on its way to the agent.
    """
    replies = [sent.message for sent in assignment.sent if sent.verb in ("answer", "amend")]
    return not plain_questions(journal, assignment) and any(
        question.state != "answered"
        or (question.asked.message and not any(reply.follows(question.asked.message) for reply in replies))
        for question in _matching_hold(journal, assignment)
    )


def question_to_answer(journal: Journal, assignment: Assignment) -> Question | None:
    """Return the question, if any, that an answer to this assignment answers. Refuses if it could be more than one."""
    current = behind_hold(journal, assignment)
    candidates = {
        question.asked.text: question
        for question in select(journal, OPEN, about=assignment.id) + current
        if question.asked.gate or question in current
    }
    if candidates and (not current or len(candidates) > 1):
        ids = ", ".join(question.id for question in candidates.values())
        raise Refusal(
            "gate_open", f"{assignment.id} has asked more than one thing. Answer by the question's own id: {ids}."
        )
    return current[-1] if current else None


def get(journal: Journal, id: str) -> Question:
    for question in select(journal, id=id.strip().lower()):
        return question
    raise Refusal("unknown_id", f'There is no question "{id[:40]}". `qm inbox` lists those that are open.')


def next_id(journal: Journal) -> str:
    return f"q-{journal.db.execute('SELECT count(*) FROM questions').fetchone()[0] + 1}"
