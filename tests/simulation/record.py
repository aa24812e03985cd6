"""What really happened, as the simulator saw it. It shares no code with the product."""

import re
from dataclasses import dataclass, field
from datetime import datetime

OWNER, OVERSEER = "sam", "quartermaster"
HOME_ROOMS = {"bee": "bee", "beekeeper": "beekeeper", "ant": "hive", "amber-fox-II": "hive"}
TEAM = "hive"
ADDRESSES = {nick.lower(): (nick, room) for nick, room in HOME_ROOMS.items()} | {TEAM: ("", TEAM)}
LAST_WORDS = ("done", "failed", "declined")
WORDS = ("ack", "progress", "blocked", "paused", *LAST_WORDS)
OBSERVATIONS = ("claimed", "queued", "held", "stalled", "resumed", "idle")


class Broken(AssertionError):
    def __init__(self, rule, what):
        super().__init__(f"rule {rule} is broken: {what}")
        self.rule = rule


def require(rule, holds, what, *evidence):
    if not holds:
        raise Broken(rule, "\n  ".join([what, *map(repr, evidence)]))


@dataclass
class Line:
    """A post with a true stamp. Forgeries are never entered, so nothing can rest on one."""

    room: str
    nick: str
    text: str
    nonce: str
    stamped_at: datetime
    making: int = 0  # How often its room had been re-made.
    order: int = 0
    read_at: set = field(default_factory=set)

    def __post_init__(self):
        found = re.match(r"(?:@(\S+) )?\[(a-\d+|\*)\] (?:([a-z]+):)?", self.text)
        self.to, self.tag, self.verb = found.groups("") if found else ("", "", "")


@dataclass
class Work:
    """An assignment as it should stand. Only an event that the lines bear out changes it."""

    id: str
    agent: str
    room: str
    opened_at: datetime
    is_teams: bool
    heard_at: datetime | None = None
    outcome: str | None = None
    changes: int = 0  # Of hands.
    declined: set = field(default_factory=set)
    cited: set = field(default_factory=set)  # Nonces.

    def silence(self, now):
        return now - (self.heard_at or self.opened_at)


@dataclass
class Wish:
    """What a caller asked for. Its request holds a number of its own, by which it is known again."""

    name: str
    normal_minutes: int | None = None
    after: str | None = None
    id: str | None = None


class Record:
    def __init__(self):
        self.lines = []
        self.by_nonce = {}
        self.requests = {}  # By id: the lines that asked for it.
        self.makings = dict.fromkeys([*HOME_ROOMS.values(), "desk", "lounge"], 0)
        self.work = {}
        self.wishes = []
        self.orders = []  # The owner's reassignments, as (id, nick), until they are carried out.
        self.ever_held = set()  # Ids of which anyone has said something that may stop the clock.
        self.owed = []  # (line, work, its changes then): an assignee's tagged words, until the ledger has them.
        self.model_calls = 0
        self.news = 0  # Goes up with anything that a reader of the rooms could notice.

    def wish(self, *terms):
        self.wishes.append(Wish(*terms))
        return f"job #{len(self.wishes) - 1}"

    def wish_in(self, text):
        return self.wishes[int(re.search(r"job #(\d+)", text)[1])]

    def stored(self, line):
        self.news += 1
        copies = self.by_nonce.setdefault((line.room, line.nick, line.nonce), [])
        line.making, line.order = self.makings[line.room], len(self.lines)
        if any(one.making == line.making for one in copies):
            return
        copies.append(line)
        self.lines.append(line)
        if line.nick == OVERSEER and line.verb == "request":
            self.requests.setdefault(line.tag, []).append(line)
        elif line.nick == OWNER and line.text.startswith("/reassign "):
            self.orders.append(tuple(line.text.split()[1:]))
        elif line.verb in ("blocked", "paused", *OBSERVATIONS):
            self.ever_held |= set(self.requests) if line.tag == "*" else {line.tag}
        work = self.work.get(line.tag)
        if work and line.verb in WORDS and line.room == work.room and line.nick not in work.declined:
            if line.nick == work.agent or (not work.agent and HOME_ROOMS.get(line.nick) == TEAM):
                self.owed.append((line, work, work.changes))

    def copies_of(self, message):
        """The lines that a message in an event claims to be. There are several only if a room was re-made."""
        copies = self.by_nonce.get((message["room"], message["nick"], message.get("nonce")), [])
        return [line for line in copies if line.text == message["text"]]

    def still_stands(self, line):
        return line.making == self.makings[line.room]

    def open_work(self):
        return [work for work in self.work.values() if not work.outcome]
