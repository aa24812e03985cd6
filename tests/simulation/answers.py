"""Rule 9: the owner looks at something, the world goes on, and then the owner's words arrive."""

import re
from typing import NamedTuple

from support import owner

from quartermaster.tools import registry
from simulation import cast
from simulation.part import Part
from simulation.record import OVERSEER, OWNER, Line, require


class Sight(NamedTuple):
    """An assignment as the owner saw it, by this oracle's own account."""

    id: str
    agent: str
    question: str | None  # The last that its agent had asked.
    change: str | None  # The nonce of the last answer or amendment.
    was_waiting: bool


class Answers(Part):
    STEPS = {"agent_is_blocked": 8, "owner_answers_from_a_page": 10, "owner_replies_to_a_notice": 10}
    NEEDS = ("gates",)
    JOURNALLED = ("questions", "changes")

    def __init__(self, fleet):
        super().__init__(fleet)
        self.questions, self.changes = {}, {}
        self.pages = []  # (version, sight) for each page that the owner has open.
        self.notices = []  # (line, sight) for each notice of blocked work, and (line, None) for one of a question.
        self.written_for = []  # The sight that each of the owner's numbered texts was written for.
        self.replied_to = {}  # By the nonce of a reply: the text of the notice.

    def _sight(self, id, was_waiting):
        return Sight(id, self.record.work[id].agent, self.questions.get(id), self.changes.get(id), was_waiting)

    def _words_for(self, sight):
        self.written_for.append(sight)
        return f"words #{len(self.written_for) - 1}"

    def agent_is_blocked(self, id=None):
        work = self.record.work.get(id) or self.random.choice([None, *self.record.open_work() * 5])
        if work and work.agent:
            question = f"Which of {self.random.getrandbits(24)}?"
            self.rooms.say(work.room, work.agent, f"@{OVERSEER} [{work.id}] blocked: {question}")
            if self.random.random() < 0.6:
                self.fleet.tick()

    def _meanwhile(self, id):
        """Let something race the owner's words, or nothing."""
        nick = self.random.choice(list(self.record.home_rooms))
        races = {
            "a new question races an answer": lambda: self.agent_is_blocked(id),
            "a gate races an answer": self.fleet.part("gates").agent_asks,
            "an amendment races an answer": lambda: self.fleet.follow_up(id, "and?", amend=True),
            "an answer races an answer": lambda: self.fleet.follow_up(id, "and?"),
            "a reassignment races an answer": lambda: self.fleet.act(
                lambda overseer: owner.reassign(overseer, id, nick), as_owner=True
            ),
            "an agent's word races an answer": lambda: cast.agent_acts(self.fleet),
        }
        for race in self.random.sample(list(races), self.random.choice([0, 0, 1, 1, 2])):
            races[self.fleet.note(race)]()
            self.fleet.judge_events()

    def owner_answers_from_a_page(self):
        listing = self.fleet.act(lambda overseer: registry.read(overseer, "assignments"))
        self.fleet.judge_events()
        rows = listing.get("open", [])
        for row in self.random.sample(rows, min(1, len(rows))) + [row for row in rows if row["state"] == "blocked"]:
            self.pages.append((row["version"], self._sight(row["id"], row["turn"] == "owner")))
        if self.pages:
            version, sight = self.random.choice(self.pages[-3:])
            self._meanwhile(sight.id)
            action = self.random.choice(["answer", "follow_up"])
            given = {"id": sight.id, "text": self._words_for(sight), "if_version": version}
            result = self.fleet.act(lambda overseer: owner.does(overseer, action, **given), as_owner=True)
            if result.get("code") == "moved_on":
                self.fleet.note("words refused as out of date")
                require(9, result["text"] == given["text"], "the owner's text was not given back", result)

    def owner_replies_to_a_notice(self):
        if not self.notices:
            return
        notice, sight = self.random.choice(self.notices[-4:])
        self._meanwhile(sight.id if sight else cast.some_id(self.fleet))
        raw = self.rooms.raw_lines("desk")
        number = next((number for number, line in enumerate(raw, 1) if notice.nonce.encode() in line), 0)
        words = self._words_for(sight) if sight else self.random.choice(["yes", "no"])
        reply = Line("desk", OWNER, f"re desk:{number}: {words}", f"{self.random.getrandbits(80):020x}", self.fleet.now)
        if raw:  # The chat service gives the line's number as it stores the reply, so nothing comes between.
            self.replied_to[reply.nonce] = notice.text if number else ""
            self.rooms.store(reply)
            self.fleet.tick()

    def event(self, kind, id, data):
        message = data.get("message") or {}
        if kind == "heard" and data.get("verb") == "blocked":
            self.questions[id] = message["text"]
        elif kind in ("answered", "amended"):
            self.changes[id] = message["nonce"]
        elif kind == "question_answered" and (notice := self.replied_to.get(message["nonce"])) is not None:
            self.fleet.note("a reply answered its question")
            require(9, notice.startswith(f"@{OWNER} {data['id']} ("), "a reply answered another question", data, notice)

    def post(self, line):
        if line.room == "desk" and line.nick == OVERSEER:
            if re.match(rf"@{OWNER} q-\d+ \(\S+\) (?:still )?asks", line.text):
                self.notices.append((line, None))
            elif blocked := re.match(rf"@{OWNER} (a-\d+) \(\S+\) asks", line.text):
                self.notices.append((line, self._sight(blocked[1], True)))
        elif line.verb in ("answer", "chase") and (words := re.search(r"words #(\d+)", line.text)):
            self._judge_words(line, self.written_for[int(words[1])])

    def _judge_words(self, line, then):
        self.fleet.note("words delivered")
        now = self._sight(line.tag, line.verb == "answer")
        is_same_agent = self.record.current(then.agent) == self.record.current(now.agent)
        require(9, now.id == then.id and is_same_agent, "the owner's words reached other work", line, then, now)
        require(9, now.change == then.change, "the owner's words reached work that had changed", line, then, now)
        if line.verb == "answer" and now.agent:  # Work that nobody has claimed comes to the owner, and asks nothing.
            is_same = then.was_waiting and now.question == then.question
            require(9, is_same, "the owner's words reached another question", line, then, now)
