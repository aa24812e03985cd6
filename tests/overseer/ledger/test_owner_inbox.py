import pytest
from support.world import eventually


def test_one_inbox_lists_every_kind_with_its_command(live):
    live.add("bee")
    for word in ("blocked: which?", "stalled: crashed", "idle"):
        live.say("bee", f"[{live.ask()}] {word}")
    live.ask(due="0.01s")
    live.ask(expect_minutes=0.0001)
    live.say("bee", '/ask {"text": "Red?"}')
    live.say("bee", "/alert stalled: out of ink")
    eventually(lambda: live.qm.tick() and ("a-5", "chased_out") in live.inbox())
    items = live.json("inbox")["items"]
    assert [(item["kind"], item["command"].split()[1]) for item in items] == [
        ("question", "answer"),
        ("blocked", "answer"),
        ("stalled", "follow-up"),
        ("idle", "follow-up"),
        ("past_due", "doctor"),
        ("chased_out", "doctor"),
        ("stalled", "doctor"),
    ]
    assert live.json("answer", "a-1", "the blue one")["verb"] == "answer"
    assert live.json("answer", "a-1", "again", status=1)["code"] == "not_asking"


@pytest.mark.slow
def test_a_dismissed_item_stays_dismissed_until_there_is_news_and_a_snoozed_one_returns(world):
    world.ask(expect_minutes=10)
    world.say("bee", "[a-1] blocked: which year?")
    assert world.tick_through(5) == [(1, "blocked")]
    assert world.json("inbox", "--dismiss", "a-1").items() >= {"items": [], "set_aside": 1}.items()
    assert world.tick_through(8 * 60) == []
    assert world.inbox() == []
    assert world.sweep()["needs_you"] == []
    world.say("bee", "[a-1] blocked: and which month?")
    assert world.inbox() == [("a-1", "blocked")]
    until = world.json("inbox", "--snooze", "1", "--for", "2h")["checked_at"]
    assert world.inbox() == []
    world.time = world.time.fromisoformat(until)
    world.wait(hours=2, seconds=5)
    assert world.inbox() == [("a-1", "blocked")]


@pytest.mark.parametrize("hide", ["--dismiss", "--snooze"])
def test_an_item_that_was_set_aside_is_brought_back(live, hide):
    live.add("bee")
    live.say("bee", f"[{live.ask()}] blocked: which?")
    assert live.json("inbox", hide, "a-1")["items"] == []
    assert [item["id"] for item in live.json("inbox", "--unhide", "a-1")["items"]] == ["a-1"]
