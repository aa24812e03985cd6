def test_a_request_lost_unread_is_restated_by_the_tick_even_with_no_normal(world):
    world.ask()
    world.remake()
    world.tick_through(2)
    assert world.texts() == ["@bee [a-1] request: file the receipts"]


def test_a_follow_up_answers_on_our_turn_chases_on_theirs_and_can_amend(world):
    world.ask()
    verbs = [world.qm.follow_up("a-1", "well?")["verb"]]
    world.say("bee", "[a-1] blocked: which year?")
    verbs += [world.qm.follow_up("a-1", "2025")["verb"], world.qm.follow_up("1", "2024 too", amend=True)["verb"]]
    assert verbs == ["chase", "answer", "amend"]
    assert world.row()["turn"] == "agent"
    assert world.texts()[-2:] == ["@bee [a-1] answer: 2025", "@bee [a-1] amend: 2024 too"]


def test_a_follow_ups_key_makes_a_retry_safe(world):
    world.ask()
    world.say("bee", "[a-1] blocked: which year?")
    first = world.qm.follow_up("a-1", "2025", key="k")
    assert world.qm.follow_up("a-1", "2025", key="k") == first | {"repeated": True}
    assert world.qm.follow_up("a-1", "2024", key="k")["code"] == "key_conflict"
    assert len(world.texts()) == 3


def test_a_follow_up_in_a_re_made_room_restates_the_request_once(world):
    world.ask()
    world.qm.follow_up("a-1", "March too", amend=True)
    world.remake()
    assert world.qm.follow_up("a-1", "well?")["rebound_from"] == "bee"
    assert "rebound_from" not in world.qm.follow_up("a-1", "hello?")
    assert world.texts()[:2] == ["@bee [a-1] request: file the receipts\n\namend: March too", "@bee [a-1] chase: well?"]


def test_a_follow_up_finds_an_agent_that_has_moved(world):
    world.ask()
    world.cli("agent", "set", "bee", "--room", "hive")
    world.cli("room", "remove", "bee")
    result = world.qm.follow_up("a-1", "well?")
    assert (result["room"], result["rebound_from"]) == ("hive", "bee")
    world.say("bee", "[a-1] done", "hive")
    assert world.row()["outcome"] == "done"
    assert world.verify()["ok"]
