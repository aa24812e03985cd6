"""A file from a later release stops only its own room or post, and is left as it is."""

from pathlib import Path

import pytest
from support.remote_world import join_agent_update, service, troubles, unhurried  # noqa: F401

from coop_substrate.remote.outbox import RemoteOutbox

NEWER = '{"version": 99, "body": "hello"}'


@pytest.fixture
def home(live, service):  # noqa: F811
    join_agent_update(live, service)
    live.service = service
    service.make_room("bee", "Bee")
    live.ask("the first")
    return live


def test_a_newer_marker_is_reported_and_not_written_again(home):
    (marker := home.path / "coop/rooms/bee/.remote").write_text(NEWER)
    assert troubles(home.qm.fleet()) == {"bee": "state_newer"}
    assert marker.read_text() == NEWER


def test_a_newer_post_is_kept_whole_and_holds_up_no_other(home):
    outbox = Path(RemoteOutbox(home.home.coop, "quartermaster").path)
    (outbox / f"{1:020}+bee+0123456789abcdef.post").write_text(NEWER)
    home.ask("the second")
    assert "the second" in home.service.posted()[-1]["body"]
    assert [file.read_text() for file in outbox.glob("*.newer")] == [NEWER]
