"""Short ways to have agents delegate, and to see what came of it."""

from coop_substrate.protocol.delegation import Delegation
from coop_substrate.rooms.history import history


def delegate(world, nick="bee", to="ant", parent="a-1", request="count them", room=None):
    """Post the line that `coop delegate` would, without its checks, and tick."""
    world.say(nick, Delegation(parent, to, request).line(), room)
    return world.qm.tick()


def reports(world, room="bee", verb="child"):
    """Return the text of each `child` line in a room. One that a crash has torn does not count."""
    return [line.said.body for line in history(world.rooms, room) if (line.said.verb, line.trust) == (verb, "verified")]
