"""A part of the product beyond the first seven rules, with the steps that use it and the oracle that judges it."""


class Part:
    """A fleet takes the steps of only some parts, so that each gets enough of them to go deep. All always judge."""

    STEPS = {}  # Methods by name, with their weights.
    NEEDS = ()  # Parts that a fleet with this one takes too.
    JOURNALLED = ()  # Attributes that mirror the journal, and so go back with a restored backup.
    JUDGES_FIRST = False

    def __init__(self, fleet):
        self.fleet, self.random, self.record, self.rooms = fleet, fleet.random, fleet.record, fleet.rooms

    @property
    def name(self):
        return type(self).__name__.lower()

    @property
    def is_on(self):
        return self.name in self.fleet.chosen

    def stand_ins(self):
        """What to patch for the fleet's life, by dotted name."""
        return {}

    def event(self, kind, id, data):
        """Judge an event, once the first seven rules have."""

    def post(self, line):
        """Judge a post as the overseer attempts it. Every earlier event has been judged."""

    def ticking(self):
        """Take note of how things stand, before each tick."""

    def restored(self):
        """Forget what a restored backup has made untrue."""

    def close(self):
        """Let go of whatever is held, as the fleet's life ends."""

    def ticked(self, result):
        """After each tick. The result is not ok if it crashed."""

    def stepped(self):
        """After each step, and the look that follows it."""

    def has_a_timer(self):
        """Whether time alone could bring news, with no work open."""
        return False

    def at_rest(self):
        """With no faults, ticks have come to change nothing. Whatever was due must have been done."""
