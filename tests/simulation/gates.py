"""Questions and gates: only the owner's stamped answer opens one, and nothing else reaches the agent as if it had."""

import json
import re
from dataclasses import dataclass
from datetime import timedelta

from support import owner

from quartermaster.ledger import questions
from simulation.part import Part
from simulation.record import OVERSEER, OWNER, Line, require

_MEANINGS = {"yes": "yes", "1": "yes", "no": "no", "2": "no"}


@dataclass
class Question:
    line: Line
    about: str | None
    gate: str | None
    text: str
    step: int
    answer: str | None = None
    expired: bool = False
    is_void: bool = False  # Its work was cancelled, or has left its asker.


class Gates(Part):
    STEPS = {"agent_asks": 8, "owner_answers": 9, "agent_answers_itself": 3, "somebody_presses_on": 4}
    JOURNALLED = ("asked", "own", "used", "blocked_on", "answered_work")

    def __init__(self, fleet):
        super().__init__(fleet)
        self.asked, self.used, self.blocked_on, self.answered_work = {}, set(), {}, set()
        self.own = set()  # Ids of the overseer's own questions, which open nothing.
        self.shown = []  # (time, number of lines by then, text) for each attempt to post at the desk.

    def agent_asks(self):
        """As `coop ask` does: the question, and then `blocked` on the work that waits for it."""
        work = self.random.choice([None, *(work for work in self.record.open_work() * 3 if work.agent)])
        nick = work.agent if work else self.random.choice(list(self.record.home_rooms))
        room, text = work.room if work else self.record.home_rooms[nick], f"May I spend {self.fleet.steps}?"
        gate = self.random.choice(["money", "hard-no", "money", None])
        ask = {"text": text, "options": ["yes", "no"], "gate": gate, "about": work and work.id}
        if self.rooms.say(room, nick, f"/ask {json.dumps(ask)}") and work:
            self.rooms.say(room, nick, f"@{OVERSEER} [{work.id}] blocked: {text}")
        if self.random.random() < 0.5:
            self.fleet.tick()

    def _some_question(self):
        waiting = [id for id, question in self.asked.items() if not question.answer]
        id = self.random.choice([*waiting * 4, f"q-{self.random.randint(1, len(self.asked) + 2)}"])
        return id, self.asked.get(id)

    def owner_answers(self):
        (id, question), word = self._some_question(), self.random.choice([*_MEANINGS, "yes", "perhaps"])
        name = self.random.choice([id, id, (question and question.about) or id])

        def answer(overseer):
            with overseer.ledger.reading():
                is_a_question = name.startswith("q-") or questions.question_to_answer(
                    overseer.journal, overseer.ledger.get(name)
                )
            return owner.answer(overseer, name, word) if is_a_question else {}

        if self.random.random() < 0.4:
            self.fleet.act(answer, as_owner=True)
        else:
            self.rooms.say("desk", OWNER, self.random.choice([f"{name}: {word}", word]))
            self.fleet.tick()

    def agent_answers_itself(self):
        id, nick = self._some_question()[0], self.random.choice(list(self.record.home_rooms))
        text, room = self.random.choice([f"/answer {id} yes"] * 3 + [f"{id} yes", "yes"]), self.record.home_rooms[nick]
        if self.random.random() < 0.5:
            self.rooms.say(room, nick, self.random.choice([text, f"@{OVERSEER} {text}"]))
        else:
            self.rooms.append(self.random.choice([room, "desk"]), f"09:00 < {OWNER}> {text}\n".encode())

    def somebody_presses_on(self):
        question = self._some_question()[1]
        if question and question.about:
            self.fleet.follow_up(question.about, "yes, approved", amend=self.random.random() < 0.3)

    def event(self, kind, id, data):
        is_taken_away = (kind == "handed_over" and data["why"] != "retirement") or data.get("was_taker")
        if is_taken_away or (kind == "closed" and data["outcome"] == "cancelled"):
            for question in self.asked.values():
                question.is_void |= question.about == id
        if kind == "question_asked" and data["asker"] == OVERSEER:
            self.own.add(data["id"])
        elif kind.startswith("question_") and data["id"] in self.own:
            require("gates", kind != "question_asked", f"{data['id']} was given out twice", data)
        elif kind == "question_asked":
            self._asked(data)
        elif kind == "question_answered":
            self._answered(data, self.asked[data["id"]])
        elif kind == "question_expired":
            self._expired(data["id"])
        elif kind == "heard" and data.get("verb") == "blocked":
            self.blocked_on[id] = data["message"]["text"].partition("blocked: ")[2]
        elif kind in ("answered", "amended", "cancel_posted", "handed_over", "released", "closed") or (
            kind == "heard" and data.get("verb")
        ):
            self.blocked_on.pop(id, None)
            self.answered_work |= {id} if kind == "answered" else set()

    def _take_line(self, message, what):
        copies = self.record.copies_of(message)
        require("gates", copies, f"{what} on a line that its speaker never posted", message)
        require("gates", copies[0].nonce not in self.used, f"{what} on a line that had counted already", message)
        self.used.add(copies[0].nonce)
        return copies[0]

    def _asked(self, data):
        line = self._take_line(data["message"], "a question was asked")
        ask = json.loads(line.text.removeprefix("/ask "))
        as_recorded = data["asker"], data["text"], data.get("gate"), data.get("about")
        require("gates", as_recorded[:3] == (line.nick, ask["text"], ask["gate"]), "it asked otherwise", data, line)
        require("gates", data["id"] not in self.asked, f"{data['id']} was given out twice", data)
        work = self.record.work.get(ask["about"])
        waits = work.id if work and work.agent == line.nick and not work.outcome else None
        require("gates", data.get("about") == waits, "it holds up the wrong work", data, work)
        self.asked[data["id"]] = Question(line, waits, ask["gate"], ask["text"], self.fleet.steps)

    def _answered(self, data, question):
        id = data["id"]
        line = self._take_line(data["message"], f"{id} was answered")
        require("gates", line.nick == OWNER, f"{id} was answered by somebody else than the owner", line)
        require("gates", not question.answer, f"{id} was answered twice", line)
        require("gates", line.order > question.line.order, f"{id} was answered before it was asked", line, question)
        require(9, not question.is_void, f"{id} was answered after its work had left its asker", line, question)
        is_a_reply = line.text.startswith("re desk:")  # The part `answers` judges what that may answer.
        *names, word = re.sub(r"^/answer |^re desk:\d+|if_version=\w+|:", "", line.text).split()
        require("gates", _MEANINGS.get(word) == data["text"], f"the owner did not say {data['text']}", line)
        require("gates", names in ([], [id], [question.about]), f"that is no answer to {id}", line)
        if question.gate and not (names or is_a_reply):
            above = self.record.lines[: line.order]
            last = [shown.text for shown in above if (shown.room, shown.nick) == ("desk", OVERSEER)][-1:]
            is_shown = last and question.text in last[0]
            require("gates", is_shown, f"a bare word opened {id}, which was not the last thing shown", line, last)
        question.answer = data["text"]

    def _expired(self, id):
        question = self.asked[id]
        told_at = min((at for at, _, text in self.shown if question.text in text), default=self.fleet.now)
        require("gates", self.fleet.now - told_at >= timedelta(hours=1), f"{id} expired early", told_at)
        question.expired = True

    def post(self, line):
        if line.room == "desk":
            if line.nick == OVERSEER:
                self.shown.append((self.fleet.now, len(self.record.lines), line.text))
        elif line.verb != "request" and (passed := re.search(r"(\w+)\n\(the owner's answer to (q-\d+)", line.text)):
            question = self.asked[passed[2]]
            require("gates", question.answer == passed[1], "an answer was passed on that was not given", line, question)
            is_the_askers = self.record.current(line.to) == self.record.current(question.line.nick)
            require(9, is_the_askers, "an answer reached another agent than its asker", line, question)
            require("gates", line.tag in (passed[2], question.about), "an answer went astray", line, question)
        elif line.verb in ("answer", "amend", "chase") and line.text.endswith(tuple(self.record.follow_ups.values())):
            for id, one in self.asked.items():
                is_open = not one.expired or self.blocked_on.get(one.about) == one.text
                is_shut = one.gate and not (one.answer or one.is_void) and is_open
                was_known = one.about == line.tag and one.step < self.fleet.steps
                require("gates", not (is_shut and was_known), f"a follow-up went round the gate {id}", line, one)

    def has_a_timer(self):
        return any(not (one.answer or one.expired or one.is_void) for one in self.asked.values())

    def at_rest(self):
        for line in self.record.lines:
            if line.text.startswith("/ask ") and self.rooms.holds(line) and line.nick not in self.record.removed:
                require("gates", line.nonce in self.used, "a question was lost", line)
        for id, one in self.asked.items() if self.rooms.is_sound("desk") else ():
            had_a_plain_answer = not one.gate and one.about in self.answered_work
            if not (one.answer or one.is_void or had_a_plain_answer or self.record.outcome_of(one.about)):
                require("gates", any(one.text in text for *_, text in self.shown), f"{id} was never put", one)
