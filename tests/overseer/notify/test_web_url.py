"""Notices link to what they are about."""

import pytest
from support.changes import Shop
from support.phones import ask
from support.world import eventually


def test_a_notice_ends_in_a_link_to_its_item(world, phones):
    world.configure_table("notify", urls=[phones[0].url])
    world.configure_table("web", url="https://desk.example.com")
    world.say("bee", f"[{world.ask()}] done")
    ask(world)
    world.say("bee", "/alert disk: nearly full")
    world.qm.tick()
    ((alert,),) = world.sql("SELECT seq FROM events WHERE kind = 'alerted'")
    links = {body.splitlines()[-1] for body in phones[0].bodies}
    assert links == {f"https://desk.example.com/#/{item}" for item in ("a-1", "q-1", f"n-{alert}")}


@pytest.mark.slow
def test_a_notice_about_a_commit_links_to_its_change(world, phones):
    world.configure_table("notify", urls=[phones[0].url])
    world.configure_table("web", url="https://desk.example.com")
    shop = Shop(world)
    world.cli("redo", shop.make({"cart.py": "one"}), "again")
    shop.done("a-2", {"cart.py": "two"})
    assert [body.splitlines()[-1] for body in phones[0].bodies] == ["https://desk.example.com/#/changes/a-1"] * 2


@pytest.mark.slow
def test_with_no_url_set_it_links_to_the_desk_that_is_up(live, phones):
    live.configure_table("notify", urls=[phones[0].url])
    live.add_program("bee", "cat")
    live.ask()
    live.up()
    assert eventually(lambda: phones[0].bodies)[0].endswith(f"\n{live.json('status')['web']}/#/a-1")
