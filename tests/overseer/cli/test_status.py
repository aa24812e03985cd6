import pytest


def test_the_owners_views_cover_the_mesh(live):
    live.add("ant", role="digs"), live.add("bee")
    live.coop("", "mesh", "create", "pair", "ant", "bee")
    live.coop("ant", "mesh", "send", "bee", "shall we tunnel east?")
    (edge,) = live.qm.fleet()["mesh"]
    assert edge["turn"] == "bee"
    assert edge["since"]
    assert "bee's turn for" in live.cli("fleet").stdout
    assert "pair: digs; " in live.cli("agent", "show", "ant").stdout
    assert "shall we tunnel east?" in live.cli("search", "tunnel").stdout


def test_status_counts_all_that_the_inbox_holds(live):
    live.add("bee")
    live.coop("bee", "ask", "Shall I buy a hive?")
    assert live.json("status")["needs_you"] == ["q-1"]
    assert "1 for you" in live.cli("status").stdout
    live.cli("inbox", "--dismiss", "q-1")
    assert live.json("status")["needs_you"] == []


@pytest.mark.slow
def test_work_that_is_past_due_and_chased_out_is_one_thing_to_read(world):
    world.ask(expect_minutes=1, due="2m")
    world.tick_through(5)
    assert len(world.inbox()) == 2
    assert "1 thing for you" in world.tell("what needs me?")
    assert world.cli("inbox").stdout.count("a-1") == 1
