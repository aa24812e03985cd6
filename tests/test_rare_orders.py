"""Orders of events that the simulator found, each in its shortest form."""

import shutil


def restore(world):
    world.qm.close()
    shutil.copy("old.db", world.home.journal)
    world.reopen()


def test_a_request_that_is_recovered_is_picked_up_at_the_first_look(world):
    world.cli("journal", "backup", "old.db")
    world.ask()
    world.coop("bee", "read")
    restore(world)
    assert world.row()["state"] == "picked_up"
