import pytest

from quartermaster.daemon.loop import sweep_is_due


@pytest.mark.slow
def test_the_sweep_says_how_the_owner_reads_its_mail(world):
    world.coop("bee", "mail", "send", "sam", "receipts", "they are in the box")
    (note,) = [one["text"] for one in world.sweep()["notes"] if "1 mail for you" in one["text"]]
    assert "in the box" in world.run("sh", "-c", note.partition("for you: ")[2]).stdout


@pytest.mark.slow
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
    assert report["head"] == world.json("journal", "anchor")["anchor"]
    assert len(world.texts("desk")) == 1
    world.wait(minutes=60)
    again = world.sweep()
    assert (again["news"], again["finished"], len(again["late"])) == (False, [], 1)
    assert len(world.texts("desk")) == 1
    (earlier,) = world.json("report", "--last", "5")["reports"]
    assert earlier["finished"] == report["finished"]
    assert earlier["head"] in world.texts("desk")[0]
    assert "qm answer a-2" in world.cli("report").stdout


def test_the_sweep_names_what_it_could_not_read(world):
    world.ask()
    world.log().unlink()
    report = world.sweep()
    assert report["news"]
    assert "chat-log.md" in report["unreachable"][0]["text"]
    assert "only on record" in report["open"][0]["text"]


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
