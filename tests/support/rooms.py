"""One local room, and its messages."""

from hypothesis import strategies as st

from coop_substrate import Room
from coop_substrate.rooms.history import history

TRICKY = st.lists(
    st.sampled_from(
        ["\\", "\n", "\r", "\\n", "\x1b", "\u2028", "\x85", "<!-- v1 ", " -->", " \\(whole text: files/", " "]
    )
    | st.text(),
).map("".join)


def room(world, nick="bee"):
    return Room("bee", root=world.home.coop.path, nick=nick)


def messages(world):
    return list(history(world.rooms, "bee"))
