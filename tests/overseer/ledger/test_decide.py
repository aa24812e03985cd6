import pytest


@pytest.mark.slow
def test_chase_past_one_normal_and_two_tell_past_three_and_then_no_more(world):
    world.ask(expect_minutes=10)
    assert world.tick_through(90) == [(11, "chased"), (21, "chased"), (31, "late")]
    assert "asked 31 min ago, not picked up (normal 10 min, set for this work); chased twice" in world.texts("desk")[0]
    world.say("bee", "[a-1] progress")
    assert world.tick_through(40) == [(11, "chased"), (21, "chased"), (31, "late")]


def test_exactly_one_normal_is_not_overdue_and_listing_never_chases(world):
    world.ask(expect_minutes=10)
    world.wait(minutes=10)
    assert not world.row()["overdue"]
    world.wait(milliseconds=1)
    assert world.row()["overdue"]
    assert world.sweep()["late"]
    assert len(world.texts()) == 1


def test_a_backlog_is_never_a_burst(world):
    world.ask(expect_minutes=10)
    world.wait(minutes=100)
    assert world.tick_through(30) == [(1, "chased"), (7, "chased"), (13, "late")]


def test_the_owners_own_chase_of_late_work_counts_as_one(world):
    world.ask(expect_minutes=10)
    world.qm.follow_up("a-1", "early, so it does not count")
    world.wait(minutes=12)
    world.qm.follow_up("a-1", "well?")
    assert world.tick_through(30) == [(9, "chased"), (19, "late")]


@pytest.mark.slow
def test_a_question_is_the_owners_turn_and_the_clock_restarts_with_the_answer(world):
    world.ask(expect_minutes=10)
    world.say("bee", "[a-1] blocked: which year?")
    world.say("bee", "let me know")
    world.say("bee", "[a-1] idle")
    assert world.tick_through(8 * 60) == [(1, "blocked")]
    world.qm.follow_up("a-1", "2025")
    assert world.row()["silent_for_minutes"] == 480
    assert not world.row()["overdue"]
    assert world.tick_through(11) == [(11, "chased")]


@pytest.mark.slow
def test_a_pause_is_not_chased_until_a_normal_after_its_end(world):
    world.ask(expect_minutes=10)
    world.say("bee", "[a-1] paused: until 2026-03-02T11:00+01:00, usage limit")
    assert world.row()["standing"] == "paused until 10:00: usage limit"
    assert world.tick_through(75) == [(71, "chased")]


def test_a_pause_with_no_end_is_only_a_word_and_a_word_ends_a_pause(world):
    world.ask(expect_minutes=10)
    world.say("bee", "[a-1] paused: until 2027-01-01T00:00Z")
    world.say("bee", "[a-1] paused: for a bit")
    assert world.tick_through(11) == [(11, "chased")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verb", "told"), [("queued", []), ("held", []), ("stalled", [(1, "stalled")]), ("idle", [(1, "idle")])]
)
def test_a_runners_hold_is_not_the_agents_delay_and_resets_no_silence(world, verb, told):
    world.ask(expect_minutes=10)
    world.say("bee", f"[*] {verb}: permission prompt")
    world.say("bee", f"[*] {verb}: permission prompt")
    assert world.tick_through(40) == told
    world.say("bee", "[*] resumed")
    assert world.tick_through(11) == [(11, "chased")]
    assert world.row()["silent_for_minutes"] == 51


def test_a_passed_deadline_is_told_once_however_chatty_the_agent(world):
    world.ask(expect_minutes=10, due="5m")
    happened = []
    for _ in range(20):
        world.say("bee", "[a-1] progress")
        happened += world.tick_through(1)
    assert happened == [(1, "past_due")]
    assert world.row()["past_due"]


def test_a_clock_set_back_gives_no_negative_silence(world):
    world.ask(expect_minutes=10)
    world.wait(hours=-3)
    assert world.tick_through(2) == []
    assert world.row()["silent_for_minutes"] == 0
