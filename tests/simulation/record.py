"""What really happened, as the simulator saw it. It shares no code with the product."""

import re
from dataclasses import dataclass, field
from datetime import datetime

OWNER, OVERSEER, POSTMAN = "sam", "quartermaster", "postman"
HOME_ROOMS = {"bee": "bee", "beekeeper": "beekeeper", "ant": "hive", "amber-fox-II": "hive"}
TEAM = "hive"
LAST_WORDS = ("done", "failed", "declined")
WORDS = ("ack", "progress", "blocked", "paused", *LAST_WORDS)
VERDICTS = ("approve", "reject")
OBSERVATIONS = ("claimed", "queued", "held", "stalled", "resumed", "idle")


class Broken(AssertionError):
    def __init__(self, rule, what):
        super().__init__(f"the rule {rule!r} is broken: {what}")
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
    is_lost: bool = False  # Its room's log was rewound to before it.
    read_at: set = field(default_factory=set)

    def __post_init__(self):
        found = re.match(r"(?:@(\S+) )?\[([aqk]-\d+|\*)\] (?:([a-z]+)(?::|$))?", self.text)
        self.to, self.tag, self.verb = found.groups("") if found else ("", "", "")


@dataclass
class Work:
    """An assignment as it should stand. Only an event that the lines bear out changes it."""

    id: str
    asked: Line  # The latest request.
    agent: str
    room: str
    opened_at: datetime
    is_teams: bool
    normal_minutes: int | None
    has_check: bool
    wish: "Wish"
    heard_at: datetime | None = None
    outcome: str | None = None
    verdict: str | None = None
    changes: int = 0  # Of hands.
    has_spoken: bool = False  # Since it last changed hands.
    spoke_before: tuple = ()  # Agents that had, when the owner took it from them.
    forebears: tuple = ()
    declined: set = field(default_factory=set)
    cited: set = field(default_factory=set)  # Nonces.

    def silence(self, now):
        return now - (self.heard_at or self.opened_at)


@dataclass(eq=False)
class Plan:
    """A goal as the owner wrote it."""

    title: str
    steps: list = field(default_factory=list, repr=False)
    id: str | None = None
    is_approved: bool = False
    has_started: bool = False  # In any journal, as is the next.
    has_ended: bool = False


@dataclass
class Wish:
    """What a caller asked for. Its request holds a number of its own, by which it is known again."""

    name: str
    normal_minutes: int | None = None
    after: tuple = ()  # Ids, and the wishes of steps in the same plan.
    check: str | None = None
    value: int | None = None
    repeats: bool = False
    due: str | None = None
    id: str | None = None
    reviewer: str | None = None
    plan: Plan | None = None
    parent: str | None = None
    lines_before: int = 0  # How many lines there were when it was first asked for.
    # The rest are for a review or a rework, which is known by its id.
    review_of: str | None = None
    redo_of: str | None = None
    round: int = 1
    occasion: tuple | None = None  # What called for it, unless the owner's redo did.

    def __deepcopy__(self, memo):
        """Return the wish itself, since no restored backup changes what was asked for."""
        return self

    @property
    def goal(self):
        return self.plan and self.plan.id

    @property
    def is_for_graphs(self):
        """Whether it may be reviewed or redone. The oracles of karma and schedules don't follow reworks."""
        return not (self.value or self.repeats)

    def forerunners(self):
        return [earlier.id if isinstance(earlier, Wish) else earlier for earlier in self.after]


class Record:
    JOURNALLED = ("work", "owed", "held", "dropped", "decisions")

    def __init__(self):
        self.lines = []
        self.by_nonce = {}
        self.requests = {}  # By id: the lines that asked for it.
        self.makings = dict.fromkeys([*HOME_ROOMS.values(), "desk", "lounge"], 0)
        self.home_rooms = dict(HOME_ROOMS)  # Of those who have not retired.
        self.heirs = {}  # From the host's first line about one.
        self.removed = {}  # By nick: the room that it had.
        self.follow_ups = {}  # By id: the latest that anyone has tried.
        self.restores = 0
        self.work = {}
        self.wishes = []
        self.derived = {}  # By id: the wish that a review or a rework stands for.
        self.held, self.dropped = {}, set()  # Wishes by id, and ids, of the requests that were deferred.
        self.decisions = {}  # By id: the owner's rulings, skips and choices of a reviewer.
        self.orders = []  # The owner's reassignments, as (id, nick), until they are carried out.
        self.rightly_asked = set()  # Nonces of later requests to whoever had the work. A restored journal meets them.
        self.ever_held = set()  # Ids of which anyone has said something that may stop the clock.
        self.owed = []  # (line, work, its changes then): an assignee's tagged words, until the ledger has them.
        self.model_calls = 0
        self.news = 0  # Goes up with anything that a reader of the rooms could notice.

    def current(self, nick):
        return self.current(self.heirs[nick]) if nick in self.heirs else nick

    def enrolled(self, elder):
        if elder in self.home_rooms:
            self.home_rooms[self.heirs[elder]] = self.home_rooms.pop(elder)

    def address_of(self, name):
        """Who carries on for that name, and where. None for a name that was never anyone's."""
        known = {one.lower(): one for one in (*HOME_ROOMS, *self.heirs.values())}
        if not (nick := known.get(name.lower())):
            return ("", TEAM) if name == TEAM else None
        while nick not in self.home_rooms and nick in self.heirs:
            nick = self.heirs[nick]
        return nick, self.home_rooms.get(nick) or self.removed.get(nick)

    def outcome_of(self, id):
        return self.work[id].outcome if id in self.work else None

    def wish(self, *terms, **more):
        self.wishes.append(Wish(*terms, **more, lines_before=len(self.lines)))
        return f"job #{len(self.wishes) - 1}"

    def wish_in(self, text):
        return self.wishes[int(re.search(r"job #(\d+)", text)[1])]

    def wish_of(self, id, request):
        return self.derived.get(id) or self.wish_in(request)

    def wish_for(self, id):
        """Return the wish behind work that has been asked or deferred."""
        return self.work[id].wish if id in self.work else self.held[id]

    def waiting(self):
        """Return the ids of the requests that are still held."""
        return [id for id in self.held if id not in self.work and id not in self.dropped]

    def ancestors_of(self, id):
        parent = self.wish_of(id, self.requests[id][0].text).parent
        return [parent, *self.ancestors_of(parent)] if parent else []

    def stored(self, line):
        self.news += 1
        copies = self.by_nonce.setdefault((line.room, line.nick, line.nonce), [])
        line.making, line.order = self.makings[line.room], len(self.lines)
        if any(map(self.still_stands, copies)):
            return
        copies.append(line)
        self.lines.append(line)
        if line.nick == OVERSEER and line.verb == "request":
            self.requests.setdefault(line.tag, []).append(line)
        elif line.nick == OWNER and line.text.startswith("/reassign "):
            self.orders.append(tuple(line.text.split()[1:]))
        elif line.verb in ("blocked", "paused", "cancel", *OBSERVATIONS):
            self.ever_held |= set(self.requests) if line.tag == "*" else {line.tag}
        work = self.work.get(line.tag)
        if work and line.verb in (*WORDS, *VERDICTS) and line.room == work.room and line.nick not in work.declined:
            if line.nick == work.agent or (not work.agent and self.home_rooms.get(line.nick) == TEAM):
                self.owed.append((line, work, work.changes))

    def copies_of(self, message):
        """The lines that a message in an event claims to be. There are several only if a room lost lines."""
        copies = self.by_nonce.get((message["room"], message["nick"], message.get("nonce")), [])
        return [line for line in copies if line.text == message["text"]]

    def still_stands(self, line):
        return line.making == self.makings[line.room] and not line.is_lost

    def has_said_done_last(self, nick, id, lines_then):
        """Return whether, among the first lines, an agent's `done` is the last that could have set the work going."""
        said = [line for line in self.lines[:lines_then] if line.tag == id and line.verb not in (None, "", "chase")]
        return bool(said) and (said[-1].nick, said[-1].verb) == (nick, "done")

    def said_on(self, id, since=0):
        """Return the lines that are tagged with this id, leaving out the first `since` lines of the record."""
        return [line for line in self.lines[since:] if line.tag == id]

    def open_work(self):
        return [work for work in self.work.values() if not work.outcome]
