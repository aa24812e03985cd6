import threading

import pytest
from freezegun import freeze_time

import coop_substrate
import quartermaster
from quartermaster import Quartermaster


def test_the_public_api_follows_the_system_clock(live):
    live.add("bee")
    with freeze_time("2030-01-01") as frozen, Quartermaster.open(live.path) as qm:
        qm.delegate("bee", "x", expect_minutes=5)
        frozen.tick(301)
        assert qm.tick()["chased"] == ["a-1"]


@pytest.mark.parametrize(
    "terms", [{"expect_minutes": 0}, {"expect_minutes": float("nan")}, {"expect_minutes": 1e30}, {"key": ""}]
)
def test_bad_arguments_are_refusals(world, terms):
    assert world.qm.delegate("bee", "x", **terms)["code"] == "bad_argument"


def test_the_python_api_is_small_and_can_be_shared_between_threads(world):
    assert coop_substrate.__all__ == ["Room"]
    assert all(hasattr(quartermaster, name) for name in quartermaster.__all__)
    with pytest.raises(Quartermaster.Error, match="qm init"):
        Quartermaster.open()
    with Quartermaster.open(world.path) as qm:
        threads = [threading.Thread(target=qm.delegate, args=("bee", "x")) for _ in range(5)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        coop_substrate.Room("bee", root=world.path / "coop", nick="bee").reply("a-3", "done")
        assert qm.assignments()["total_open"] == 4
