import pytest

from coop_substrate.formats.errors import Refusal
from coop_substrate.remote.status import Marker
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.local import FileRooms
from coop_substrate.rooms.stamp import new_nonce


def test_a_members_post_is_never_written_straight_into_a_remote_rooms_copy(world):
    Marker("matrix", "!room", "bee").save(RoomFolder(world.home.coop, "bee"))
    with pytest.raises(Refusal, match="chat service"):
        FileRooms(world.home.coop, None).post("bee", "bee", "hello", new_nonce())
    assert world.log().read_text() == ""
