"""Events built by hand, for testing the fold and the decisions without a home."""

from datetime import timedelta

from coop_substrate.formats.times import iso
from quartermaster.fold import fold
from quartermaster.journal import events
from support.world import START

_FROM_THE_OVERSEER = {
    "request": events.Restated,
    "amend": events.Amended,
    "answer": events.Answered,
    "chase": events.Chased,
    "handover": events.HandoverPosted,
    "cancel": events.CancelPosted,
    "closed": events.ClosePosted,
}


def minute(number):
    return START + timedelta(minutes=number)


class Story:
    """The events of a-1, in the order that they are added. Each happens at the minute last given to `at`."""

    def __init__(self):
        self.events, self.now = [], START

    def at(self, number):
        self.now = minute(number)
        return self

    def message(self, nick="quartermaster", text=None, room="bee", **fields):
        """Build the next line of a room. Its text is unlike any other's, unless it is given."""
        line, at = len(self.events) + 1, iso(self.now)
        usual = {"citation": f"{room}:{line}", "reading": 1, "line": line, "at": at, "seen_at": at, "nonce": f"n{line}"}
        return events.StoredMessage(room=room, nick=nick, trust="verified", text=text or f"#{line}", **usual | fields)

    def add(self, data, actor="quartermaster"):
        self.events.append(events.Event(len(self.events) + 1, iso(self.now), data.kind, "a-1", actor, data))
        return self

    def opened(self, agent="bee", **terms):
        return self.add(events.Opened(agent=agent, room="bee", request="file them", message=self.message(), **terms))

    def deferred(self):
        return self.add(events.Deferred(agent="bee", room="bee", request="file them", after="a-9", nonce="n"), "sam")

    def heard(self, verb=None, until=None, **message):
        end = None if until is None else iso(minute(until))
        return self.add(events.Heard(message=self.message("bee", **message), verb=verb, until=end))

    def observed(self, verb, **message):
        return self.add(events.Observed(message=self.message("bee", **message), verb=verb))

    def awaited(self, id, until):
        return self.add(events.PermissionAwaited(message=self.message("bee"), id=id, until=iso(minute(until))))

    def settled(self, id):
        return self.add(events.PermissionSettled(message=self.message("bee"), id=id))

    def delegated(self):
        return self.add(events.Delegated(message=self.message("bee"), key="k", to="ant", request="count", number=1))

    def child_reported(self):
        return self.add(events.ChildReported(message=self.message(nonce="k")))

    def sent(self, verb, **message):
        return self.add(_FROM_THE_OVERSEER[verb](message=self.message(**message)))

    def checked(self, **result):
        """Add the check's result for the latest word."""
        words = [event.data.message for event in self.events if isinstance(event.data, events.Heard)]
        return self.add(events.Checked(citation=words[-1].citation if words else "", **result))

    def closed(self, outcome="done", **fields):
        message = self.message("sam", room="desk") if outcome == "cancelled" else self.message("bee")
        return self.add(events.Closed(message=message, outcome=outcome, **fields))

    def claimed(self, nick="bee", **normal):
        return self.add(events.Claimed(message=self.message(nick), **normal))

    def released(self, nick="bee", was_taker=True):
        return self.add(events.Released(message=self.message(nick), was_taker=was_taker))

    def ordered(self, to, **message):
        return self.add(events.ReassignOrdered(message=self.message("sam", room="desk", **message), to=to), "sam")

    def handed_over(self, agent, why="owner", **normal):
        return self.add(events.HandedOver(message=self.message(room=agent), agent=agent, why=why, **normal))

    def terms(self, record):
        return self.add(events.TermsPosted(message=self.message(text=record.line())))

    def told(self, key):
        return self.add(events.OwnerTold(about=key.split()[0], key=key, text="told"))

    @property
    def assignment(self):
        return fold(self.events).assignments["a-1"]

    @property
    def unposted(self):
        return fold(self.events).unposted["a-1"]
