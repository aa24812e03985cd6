import os
import sys

import pytest
from freezegun import freeze_time
from support.lineage import lineage
from support.world import World, eventually

from coop_substrate.membership import succession
from coop_substrate.roster.members import load_roster

pytestmark = pytest.mark.slow


def test_one_lane_goes_through_two_retirements_with_an_assignment_open_throughout(live):
    retire = 'coop reply a-1 progress; coop remember "by $COOP_NICK"; coop retire "dear heir of $COOP_NICK"'
    live.add("scout", room="den")
    live.add_model(
        "amber-fox", {"run": f"coop reply a-1 ack plan; {retire}"}, "I used sed", room="den", owns=["parsers"]
    )
    live.set_steps("amber-fox-II", {"run": retire}, "I used awk")
    live.set_steps("amber-fox-III", "[a-1] done: parsed at last")
    live.ask("write the parser", "amber-fox")
    live.up()
    row = live.until("a-1", "closed")
    assert (row["agent"], row["outcome"], row["last_word"]) == ("amber-fox-III", "done", "parsed at last")
    assert live.kinds().count("handed_over") == 2
    assert live.verify()["ok"]

    briefing = live.prompts("amber-fox-III")[0]
    assert "write the parser" in briefing
    assert "> dear heir of amber-fox-II" in briefing
    assert "[[by-amber-fox]]" in briefing
    heir = lineage(live, "amber-fox-III")
    assert (heir / "ancestry.txt").read_text() == "amber-fox\namber-fox-II\n"
    assert (heir / "identity.txt").read_text() == "lineage: amber-fox\ngeneration: 3\nnick: amber-fox-III\n"
    headers = [part.split()[1] for part in (heir / "LINEAGE.md").read_text().split("\n---\n")]
    assert headers == ["amber-fox-III", "amber-fox-II", "amber-fox"]
    assert "successor: amber-fox-II\n" in (lineage(live, "amber-fox").parent / "retired.flag").read_text()
    assert len({(lineage(live, nick).parent / "secret").read_text() for nick in headers}) == 3
    assert not any("dear heir" in log.decode() for log in live.footprint()[0].values())
    assert eventually(lambda: live.json("team")["finished"])[0]["agent"] == "amber-fox-III"
    fleet = live.qm.fleet()
    assert [agent["nick"] for agent in fleet["agents"] if agent["owns"]] == ["amber-fox-III"]
    assert [room["members"][2:] for room in fleet["rooms"] if room["name"] == "den"] == [["scout", "amber-fox-III"]]

    for elder, tool in (("amber-fox", "sed"), ("amber-fox-II", "awk")):
        place = live.say("scout", f"@{elder} how did you do it?", "elders")
        eventually(lambda place=place, tool=tool: f"@scout re {place}: I used {tool}" in live.texts("elders"))
        assert "You have retired" in live.prompts(elder)[-1]
        assert len(live.prompts(elder)) == 2
        assert "--resume one" in (live.path / f"{elder}.argv").read_text()
    assert len(live.prompts("amber-fox-III")) == 1
    refused = live.qm.delegate("amber-fox", "one more")
    assert (refused["code"], refused["candidates"]) == ("retired", ["amber-fox-III"])
    assert "amber-fox-II (retired" in live.cli("agent", "lineage").stdout


def test_clocks_holds_schedules_held_requests_and_the_normal_pass_to_the_heir(world):
    for _ in range(5):
        id = world.ask()
        world.wait(minutes=10)
        world.say("bee", f"[{id}] done")
    silent, blocked = world.ask(), world.ask()
    world.say("bee", f"[{blocked}] blocked: which?")
    with freeze_time(world.time):
        world.cli("delegate", "bee", "next", "--after", blocked)
        world.cli("schedule", "add", "@daily", "bee", "sweep")
    world.wait(minutes=20)
    with freeze_time(world.time):
        assert world.json("agent", "retire", "bee")["heir"] == "bee-II"
    assert [(row["agent"], row["silent_for_minutes"], row["state"]) for row in map(world.row, (silent, blocked))] == [
        ("bee-II", 20, "posted"),
        ("bee-II", 20, "blocked"),
    ]
    happened = [tick for tick in world.tick_through(4) if tick[1] != "closed"]
    assert happened == [(1, "retired"), (1, "blocked"), (4, "chased")]
    assert world.row(world.ask(agent="bee-II"))["expect_samples"] == 6
    assert world.json("schedule", "list")["schedules"][0]["agent"] == "bee-II"
    assert f"{blocked} (you asked a question" in world.coop("bee-II", "brief")
    world.coop("bee-II", "reply", blocked, "done")
    world.wait(days=1)
    assert [world.row(id)["agent"] for id in world.qm.tick()["asked"]] == ["bee-II"] * 2
    assert world.verify()["ok"]


def test_an_heir_does_not_run_again_what_its_elder_finished_or_was_waiting_on(live):
    live.add_program(
        "bee", 'echo "$COOP_NICK $COOP_TAG" >>ran; grep -q ask && coop reply "$COOP_TAG" blocked why; true'
    )
    live.ask("plain"), live.ask("ask")
    live.run_once("bee")
    live.ask("later")
    live.cli("pause", "bee"), live.cli("agent", "retire", "bee")
    assert live.json("status")["paused"] == ["bee", "bee-ii"]
    live.cli("resume")
    live.run_once("bee"), live.run_once("bee-II")
    assert (live.path / "ran").read_text() == "bee a-1\nbee a-2\nbee-II a-3\n"


def test_coop_run_goes_on_with_the_heir(live):
    live.add_program("bee", 'echo "$COOP_NICK"')
    live.add_program("beekeeper", "true")
    live.say("sam", "@bee /retire", "bee")
    live.ask(), live.ask(agent="beekeeper")
    live.run_once("bee")
    assert (live.row()["last_word"], live.row("a-2")["state"]) == ("bee-II", "posted")
    runner = live.start("coop", "run", "bee-II")
    eventually(lambda: "Running" in runner.log.read_text())
    live.cli("agent", "retire", "bee-II")
    eventually(lambda: load_roster(live.home.coop).find("bee-III"))
    assert live.until(live.ask(agent="bee-III"), "closed")["last_word"] == "bee-III"
    live.run_once("bee")  # It leaves alone heirs that have a runner.


def test_the_owner_cannot_retire_an_agent_in_mid_turn(live, monkeypatch):
    monkeypatch.setattr("quartermaster.tools.owner.agents._PATIENCE_SECONDS", 0)
    live.add_program("bee", "touch began; until [ -e go ]; do sleep 0.05; done; echo fine")
    live.ask(), live.up()
    eventually((live.path / "began").exists)
    assert live.json("agent", "retire", "bee")["heir"] is None
    (live.path / "go").touch()
    eventually(lambda: load_roster(live.home.coop).find("bee-II"))
    assert (live.row()["agent"], live.row()["outcome"]) == ("bee", "done")


def test_only_its_own_or_the_owners_stamped_word_retires_an_agent(world):
    world.add("ant", room="bee", unsigned=True)
    (
        world.say("ant", "/retired bee ant", "bee"),
        world.echo("09:00 < ant> /retire"),
        world.echo("09:00 < sam> @bee /retire"),
    )
    world.ask()
    world.qm.tick()
    assert list(load_roster(world.home.coop).agents) == ["bee", "ant"]
    assert world.row()["agent"] == "bee"


def test_links_are_copied_and_not_followed_and_a_taken_name_is_passed_over(world):
    world.add("bee-II")
    lineage(world, "bee", "LINEAGE.md").unlink()
    lineage(world, "bee", "LINEAGE.md").symlink_to(world.home.coop.key("sam"))
    assert world.json("agent", "retire", "bee")["heir"] == "bee-III"
    secret = world.home.coop.secret_for_posting("sam")
    copies = [path for path in lineage(world, "bee-III").parent.rglob("*") if path.is_file() and not path.is_symlink()]
    assert copies
    assert not any(secret in path.read_text() for path in copies)


def test_it_survives_a_crash_at_any_step(tmp_path):
    for step in range(200):
        with World(tmp_path / str(step), stopped_clock=False) as home, pytest.MonkeyPatch.context() as patch:
            home.add("bee"), home.ask()
            home.coop("bee", "reply", "a-1", "ack"), home.coop("bee", "retire", "dear heir")
            home.qm.fleet()
            steps = iter(range(step))

            def dying(real, steps=steps):
                return lambda *given, **more: real(*given, **more) if next(steps, None) is not None else sys.exit(9)

            with patch.context() as dies:
                for name in ("replace", "rename", "unlink"):
                    dies.setattr(os, name, dying(getattr(os, name)))
                try:
                    succession.begin(home.home.coop, "bee")
                    succession.finish(home.home.coop, "bee")
                    break
                except SystemExit:
                    pass
            home.qm.tick()
            assert [(agent["nick"], agent["heir"]) for agent in home.qm.fleet()["agents"]] == [
                ("bee", "bee-II"),
                ("bee-II", None),
            ]
            assert home.row()["agent"] == "bee-II"
            assert home.kinds(None).count("retired") == 1
            assert lineage(home, "bee-II", "LINEAGE.md").read_text().count("dear heir") == 1
            assert [row["agent"] for row in home.json("team")["open"]] == ["bee-II"]
            assert "bee" not in home.rooms.describe("bee").members
            assert not succession.pending_heir(home.home.coop, "bee")
    assert 15 < step < 199


def test_a_spoilt_lineage_folder_is_set_aside_and_an_elders_name_is_never_given_out_again(world):
    lineage(world, "bee", "journal").rmdir(), lineage(world, "bee", "journal").write_text("not a folder")
    assert world.json("agent", "retire", "bee")["heir"] == "bee-II"
    assert [path.read_text() for path in lineage(world, "bee-II").parent.glob("lineage-*/journal")] == ["not a folder"]
    world.cli("agent", "remove", "bee")
    assert world.json("agent", "add", "bee", status=1)["code"] == "name_taken"
