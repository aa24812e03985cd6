"""A stored report has what changed, and counts the rest of the open work."""

import pytest

from quartermaster.journal.events import Swept
from quartermaster.tick import sweep

pytestmark = pytest.mark.slow


@pytest.fixture
def swept(world, monkeypatch):
    """Six assignments are open, two make a short section, and a report is on record."""
    monkeypatch.setattr(sweep, "SHORT_SECTION", 2)
    for _ in range(7):
        world.ask()
    world.say("bee", "[a-1] done"), world.qm.tick(), world.wait(minutes=1), world.sweep(), world.wait(minutes=1)
    return world


def stored(world):
    return world.json("report")["reports"][0]


def ids(items):
    return [item["id"] for item in items]


def finish_one(world):
    world.say("bee", "[a-2] done")
    return world.sweep()


def test_work_that_has_not_changed_is_counted(swept):
    finish_one(swept)
    assert (ids(stored(swept)["open"]), stored(swept)["unlisted"]) == (["a-3", "a-4"], {"open": 3})


def test_work_that_has_changed_is_stored(swept):
    for id in ("a-5", "a-6", "a-7"):
        swept.say("bee", f"[{id}] progress: half way")
    finish_one(swept)
    assert ids(stored(swept)["open"]) == ["a-5", "a-6", "a-7"]


def test_news_goes_before_other_changes_in_a_full_section(swept, monkeypatch):
    monkeypatch.setattr(sweep, "MOST_LISTED", 2)
    swept.wait(days=2)
    for id in ("a-2", "a-3", "a-4", "a-5"):
        swept.say("bee", f"[{id}] progress: half way")
    swept.sweep()
    assert ids(stored(swept)["open"]) == ["a-6", "a-7"]


def test_the_sweep_itself_lists_all_the_open_work(swept):
    assert len(finish_one(swept)["open"]) == 5


def test_a_stored_report_has_the_keys_of_the_sweeps_own(swept):
    assert finish_one(swept).keys() - {"ok"} == stored(swept).keys()


def test_the_notice_counts_all_the_open_work(swept):
    assert "1 finished, 6 under way" in swept.texts("desk")[-1]


def test_the_report_says_what_it_left_out(swept):
    assert "Not kept in this report: 4 more, under way." in swept.cli("report").stdout


def test_an_item_that_was_not_stored_is_not_news_again(swept):
    swept.wait(days=2), swept.sweep(), finish_one(swept)
    assert not swept.sweep()["news"]


def test_a_whole_report_from_an_earlier_release_is_shown_whole_and_its_items_are_not_news(swept):
    swept.wait(days=2)
    with swept.overseer.ledger.writing():
        report = sweep._build_report(swept.overseer, sweep.Observation(swept.now()), None)
        swept.overseer.ledger.record(None, "quartermaster", Swept(**report.model_dump(exclude={"omitted"})))
    assert (len(stored(swept)["open"]), swept.sweep()["news"]) == (6, False)
