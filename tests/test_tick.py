from datetime import UTC, datetime

import pytest
from freezegun import freeze_time

from coop_substrate.errors import Refusal
from quartermaster import Quartermaster
from quartermaster.cron import parse_cron
from quartermaster.ledger import Ledger
from quartermaster.tick.schedule import sweep_is_due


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
    assert world.row()["overdue"] and world.sweep()["late"] and len(world.texts()) == 1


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


def test_a_question_is_the_owners_turn_and_the_clock_restarts_with_the_answer(world):
    world.ask(expect_minutes=10)
    world.say("bee", "[a-1] blocked: which year?")
    world.say("bee", "let me know")
    world.say("bee", "[a-1] idle")
    assert world.tick_through(8 * 60) == [(1, "blocked")]
    world.qm.follow_up("a-1", "2025")
    assert world.row()["silent_for_minutes"] == 480 and not world.row()["overdue"]
    assert world.tick_through(11) == [(11, "chased")]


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


@pytest.mark.parametrize(
    ("verb", "told"), [("queued", []), ("held", []), ("stalled", [(1, "stalled")]), ("idle", [(1, "idle")])]
)
def test_a_runners_hold_is_not_the_agents_delay_and_resets_no_silence(world, verb, told):
    world.ask(expect_minutes=10)
    world.say("bee", f"[*] {verb}: permission prompt")
    world.say("bee", f"[*] {verb}: permission prompt")
    assert world.tick_through(40) == told
    world.say("bee", "[*] resumed")
    assert world.tick_through(11) == [(11, "chased")] and world.row()["silent_for_minutes"] == 51


def test_a_passed_deadline_is_told_once_however_chatty_the_agent(world):
    world.ask(expect_minutes=10, due="5m")
    happened = []
    for _ in range(20):
        world.say("bee", "[a-1] progress")
        happened += world.tick_through(1)
    assert happened == [(1, "past_due")] and world.row()["past_due"]


def test_a_gap_is_recorded_the_rooms_are_read_first_and_what_fell_due_gets_grace(world):
    world.ask(expect_minutes=10)
    world.ask(expect_minutes=10)
    world.qm.tick()
    world.say("bee", "[a-2] done")
    world.wait(hours=8)
    result = world.qm.tick()
    assert result["gap"] == {"since": "2026-03-02T09:00:00.000Z", "until": "2026-03-02T17:00:00.000Z"}
    assert result["chased"] == [] and "not listening from 09:00 to 17:00" in result["told"][0]["text"]
    assert world.tick_through(3) == [(2, "chased")] and world.row("a-2")["chases"] == 0


def test_time_without_open_work_is_no_gap_and_the_threshold_is_a_setting(world):
    world.configure('gap_after = "1h"')
    world.qm.tick()
    world.wait(hours=8)
    world.ask()
    world.wait(minutes=59)
    assert world.qm.tick()["gap"] is None


def test_ticks_from_a_slow_cron_still_chase(world):
    world.ask(expect_minutes=10)
    for _ in range(4):
        world.qm.tick()
        world.wait(minutes=20)
    assert world.row()["chases"] >= 1


def test_a_result_is_in_the_ledger_at_once_and_its_notice_goes_out_on_recovery(world):
    world.ask()
    world.log("desk").chmod(0o444)
    world.say("bee", "[a-1] done: 14 filed")
    assert world.qm.tick()["unreachable"][0]["room"] == "desk" and world.row()["outcome"] == "done"
    world.qm.close()
    world.reopen()
    world.log("desk").chmod(0o644)
    assert world.tick_through(3) == [(1, "closed")]
    assert world.texts("desk") == ['@sam a-1 (bee) said done at 09:00: "14 filed" (bee:2)']


def test_dying_between_a_post_and_its_record_doubles_neither_chase_nor_notice(world, monkeypatch):
    world.ask(expect_minutes=1)
    world.ask()
    world.say("bee", "[a-2] done")
    world.row()
    world.wait(minutes=1.5)

    def die(*_):
        raise Refusal("disk_full", "The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "record", die)
        world.qm.tick()
    world.qm.tick()
    assert world.log().read_text().count("chase:") == 1 and len(world.log("desk").read_text().splitlines()) == 1
    assert world.row()["chases"] == 1 and world.kinds("a-2")[-1] == "owner_told"


def test_a_clock_set_back_gives_no_negative_silence(world):
    world.ask(expect_minutes=10)
    world.wait(hours=-3)
    assert world.tick_through(2) == [] and world.row()["silent_for_minutes"] == 0


def test_the_public_api_follows_the_system_clock(live):
    live.add("bee")
    with freeze_time("2030-01-01") as frozen, Quartermaster.open(live.path) as qm:
        qm.delegate("bee", "x", expect_minutes=5)
        frozen.tick(301)
        assert qm.tick()["chased"] == ["a-1"]


def test_the_sweep_reports_each_kind_of_news_once(world):
    world.ask(expect_minutes=30)
    world.ask()
    world.ask()
    world.say("bee", "[a-2] blocked: drop the old column too?")
    world.say("bee", "[a-3] done: 3 vendors compared")
    world.wait(minutes=74)
    report = world.sweep()
    assert [(one["id"], one["text"]) for name in ("needs_you", "late", "finished") for one in report[name]] == [
        ("a-2", "asks: drop the old column too?"),
        ("a-1", "asked 74 min ago, not picked up (normal 30 min, set for this work); 44 min late"),
        ("a-3", 'said done at 09:00: "3 vendors compared"'),
    ]
    assert report["head"] == world.json("journal", "anchor")["anchor"] and len(world.texts("desk")) == 1
    world.wait(minutes=60)
    again = world.sweep()
    assert (again["news"], again["finished"], len(again["late"])) == (False, [], 1) and len(world.texts("desk")) == 1
    (earlier,) = world.json("report", "--last", "5")["reports"]
    assert earlier["finished"] == report["finished"] and earlier["head"] in world.texts("desk")[0]
    assert "qm answer a-2" in world.cli("report").stdout


def test_the_sweep_names_what_it_could_not_read(world):
    world.ask()
    world.log().unlink()
    report = world.sweep()
    assert (
        report["news"]
        and "chat-log.md" in report["unreachable"][0]["text"]
        and "only on record" in report["open"][0]["text"]
    )


def test_missed_sweeps_become_one_in_the_owners_timezone(world):
    world.home.config.write_text('owner = "sam"\ntimezone = "Asia/Shanghai"\nsweep = "0 18 * * *"\n')
    world.overseer.refresh()
    assert not sweep_is_due(world.overseer)
    world.wait(minutes=59)
    assert not sweep_is_due(world.overseer)
    world.wait(minutes=1)
    assert sweep_is_due(world.overseer)
    world.wait(days=5)
    world.sweep()
    assert not sweep_is_due(world.overseer)


@pytest.mark.parametrize(
    ("line", "day"),
    [
        ("0 9 * * 1-5", 9),
        ("0 9 * * 0", 8),
        ("0 9 * * 7", 8),
        ("0 9 * * fri-sun", 7),
        ("0 9 20 * tue", 10),
        ("@monthly", 1),
    ],
)
def test_cron_lines_count_days_as_cron_does(line, day):
    saturday = datetime(2026, 3, 7, tzinfo=UTC)
    assert parse_cron(line).trigger(UTC).get_next_fire_time(None, saturday).day == day


def test_a_request_lost_unread_is_restated_by_the_tick_even_with_no_normal(world):
    world.ask()
    world.remake()
    world.tick_through(2)
    assert world.texts() == ["@bee [a-1] request: file the receipts"]
