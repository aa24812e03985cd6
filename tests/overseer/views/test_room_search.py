def test_no_talk_between_agents_is_hidden_from_the_owner(world):
    world.add("ant", room="bee")
    world.ask("buy paint")
    world.say("ant", "@bee shall we paint it green?", "bee")
    world.coop("ant", "mail", "send", "bee", "colours", "painting it red instead")
    world.coop("ant", "task", "open", "paint the shed")
    found = world.json("search", "painted")
    assert [match["kind"] for match in found["matches"]] == ["opened"]
    assert [match["kind"] for match in found["elsewhere"]["matches"]] == ["room", "mail", "task"]
    assert "bee:2" in world.cli("search", "green").stdout
    assert "Among the agents: 1 room line, 1 mail." in world.cli("sweep").stdout
    assert not world.sweep()["news"]
