"""Work for a team, crossed messages, the lounge, and a coop with no overseer."""

import json
import os
import subprocess
import sys

from racers import NICKS, by_lot
from world import eventually

from coop_substrate.cli import speak


class TestTeamWork:
    def test_it_is_posted_unaddressed_and_the_first_claim_makes_the_assignee(self, team):
        team.cli("agent", "set", "cat", "--expect", "7m")
        asked = team.qm.delegate("den", "sweep up")
        assert (asked["agent"], team.texts("den")) == (None, ["[a-1] request: sweep up"])
        assert (team.row()["agent"], team.row()["state"]) == (None, "posted")
        team.say("cat", "[a-1] ack: with a broom", "den")
        team.say("ant", "[a-1] claimed", "den")
        team.say("ant", "[a-1] done: I did it", "den")
        row = team.row()
        assert (row["agent"], row["state"], row["expect_minutes"]) == ("cat", "heard", 7)
        assert team.kinds()[2:] == ["claimed", "heard", "disregarded", "disregarded"]
        assert "cat's, not ant's" in team.coop("ant", "reply", "a-1", "ack", status=1)
        assert team.sql("SELECT agent FROM assignments") == [("cat",)] and team.verify()["ok"]

    def test_it_is_released_on_each_decline_and_closes_only_when_all_have_declined(self, team):
        team.ask(agent="den")
        team.say("ant", "[a-1] claimed", "den")
        team.say("dog", "[a-1] declined: not my field", "den")
        assert team.row()["agent"] == "ant"
        team.say("ant", "[a-1] declined: too big", "den")
        team.say("ant", "[a-1] ack", "den")
        assert team.row()["agent"] is None and "declined by ant, dog" in team.row()["standing"]
        assert team.sql("SELECT agent FROM assignments") == [(None,)]
        team.say("cat", "[a-1] declined: no", "den")
        assert team.row()["outcome"] == "declined" and "whole team" in team.row()["standing"] and team.verify()["ok"]

    def test_work_that_nobody_claims_goes_to_the_owner_once_and_is_not_chased(self, team):
        team.ask(agent="den", expect_minutes=30)
        assert team.tick_through(45) == [(11, "unclaimed")]
        assert (team.row()["turn"], team.inbox()) == ("owner", [("a-1", "unclaimed")])
        assert team.sweep()["needs_you"][0]["agent"] == "team den"
        team.say("dog", "[a-1] ack", "den")
        assert team.inbox() == []

    def test_nobody_is_cited_for_unclaimed_work(self, team):
        team.ask(agent="den")
        prose = team.say("ant", "@quartermaster it is all done", "den")
        assert team.qm.close_assignment("a-1", prose)["code"] == team.qm.heard("a-1", prose)["code"] == "wrong_sender"

    def test_the_next_taker_gets_the_amendments_and_a_cancel_withdraws_the_offer(self, team, racers):
        team.ask("sweep up", "den")
        (first,) = racers.round()
        team.qm.follow_up("a-1", "the attic too", amend=True)
        team.say(first, "[a-1] declined", "den")
        racers.show(first, "busy")
        (second, handed), *_ = racers.round().items()
        assert second == by_lot(1)[1] == team.row()["agent"]
        assert [line for line in handed if "[fyi]" not in line] == ["sweep up", "the attic too"]
        team.ask("mop", "den")
        team.cli("close", "a-2", "--cancel")
        racers.wait(60)
        assert racers.round() == {} and team.verify()["ok"]

    def test_an_unclaimed_request_is_restated_in_a_re_made_room_and_taken_once(self, team, racers):
        team.ask("sweep up", "den")
        team.cli("pause")
        racers.round()
        team.remake("den")
        team.qm.tick()
        team.cli("resume")
        racers.round(), racers.wait(5), racers.round()
        assert team.row()["agent"] in NICKS and team.kinds().count("claimed") == 1

    def test_a_latecomer_leaves_alone_what_the_whole_team_declined(self, team, racers):
        team.cli("agent", "set", "dog", "--room", "dog")
        (team.log("den").parent / "participants.txt").write_text("sam\nant\ncat\n")
        team.ask(agent="den")
        team.say("ant", "[a-1] declined", "den"), team.say("cat", "[a-1] declined", "den")
        assert team.row()["outcome"] == "declined"
        team.cli("room", "invite", "den", "dog")
        assert racers.round() == {}

    def test_the_desk_delegates_to_a_team(self, team):
        assert "Asked the team in den" in team.tell("@den sweep the floor")


def test_real_runners_share_a_teams_work_and_pass_on_what_one_declines(live):
    live.add_program("ant", 'coop reply "$COOP_TAG" declined "not for me"', room="den")
    for nick in ("cat", "dog"):
        live.add_program(nick, 'echo "$COOP_TAG" >> ran; cat', room="den")
    live.up()
    ids = [live.ask(f"job {number}", "den") for number in range(8)]
    rows = [live.until(id, "closed") for id in ids]
    assert [row["last_word"] for row in rows] == [f"job {number}" for number in range(8)]
    assert sorted((live.path / "ran").read_text().split()) == sorted(ids)
    assert {row["agent"] for row in rows} == {"cat", "dog"} and live.verify()["ok"]


class TestCrossing:
    def test_a_turns_reply_names_the_lines_that_came_meanwhile(self, live):
        live.add("cat", room="den")
        live.add_model("ant", {"run": "COOP_NICK=cat coop say den '@sam it is red'", "say": "green"}, room="den")
        live.say("sam", "@ant how is the build?", "den")
        live.run_once("ant")
        assert live.spoken("den")[-1] == "@sam re den:1: green (crossed den:2)"

    def test_coop_say_names_them_once_and_leaves_results_alone(self, team):
        team.coop("ant", "read")
        team.say("cat", "@sam it is red", "den")
        for text in ("[a-1] done: 14", "it is green", "as I said"):
            team.say("dog", "@sam or amber", "den") if text == "it is green" else None
            team.coop("ant", "say", "den", text)
        assert team.texts("den")[1:] == [
            "[a-1] done: 14",
            "@sam or amber",
            "it is green (crossed den:1, den:3)",
            "as I said",
        ]


class TestLounge:
    def test_it_is_there_once_there_are_two_teams_and_wakes_only_those_mentioned(self, team, racers):
        team.say("bee", "lovely weather", "lounge")
        team.say("bee", "@cat have you a moment?", "lounge")
        assert racers.round() == {"cat": ["@cat have you a moment?"]}
        assert team.qm.delegate("lounge", "anything")["code"] == "unknown_agent"

    def test_a_post_may_mention_three_at_most(self, team, racers):
        team.run("coop", "say", "lounge", "@ant @cat and @sam. Hello, @ant", nick="bee")
        refused = team.run("coop", "say", "lounge", "@ant @cat @dog @sam", "--json", nick="bee", status=1)
        assert json.loads(refused.stdout)["code"] == "too_many_mentions" and list(racers.round()) == ["ant", "cat"]
        team.cli("agent", "set", "bee", "--unsigned")
        team.echo("09:00 < bee> @ant @cat @dog @sam", "lounge")
        assert racers.round() == {}

    def test_a_turns_reply_is_trimmed_to_three_mentions(self, live):
        live.add("cat"), live.add_model("ant", "ask @w, @x, @y or @z")
        live.say("cat", "@ant whom shall I ask?", "lounge")
        live.run_once("ant")
        assert live.texts("lounge")[-1] == "@cat re lounge:1: ask @w, @x, y or z"


def test_a_coop_works_with_no_overseer(tmp_path):
    def coop(*arguments, nick=""):
        return subprocess.run(
            ["coop", *arguments], env=os.environ | {"COOP_NICK": nick}, capture_output=True, text=True
        )

    assert "Made a coop" in coop("init", "--owner", "sam").stdout
    (tmp_path / "ant.steps").write_text('["hello yourself"]')
    stand_in = os.path.join(os.path.dirname(__file__), "stand_in_cli.py")
    with open("coop/coop.toml", "a") as config:
        config.write(f'[members.ant]\nruntime = "claude"\ncommand = {json.dumps([sys.executable, stand_in])}\n')
        config.write('dir = "."\nroom = "den"\n[members.cat]\nroom = "den"\n')
    with subprocess.Popen(["coop", "up"], stderr=subprocess.PIPE, text=True) as host:
        try:
            assert "is up" in host.stderr.readline()
            assert "already running" in coop("up").stderr
            assert coop("say", "den", "hello, all", nick="sam").returncode == 0
            eventually(lambda: "re den:1: hello yourself" in (tmp_path / "coop/rooms/den/chat-log.md").read_text())
        finally:
            host.terminate()
    assert host.returncode == 0 and not (tmp_path / "journal.db").exists()


def test_coop_reply_goes_by_stamped_claims_and_refuses_one_who_has_declined(team):
    team.ask(agent="den")
    team.echo("09:00 < ant> @quartermaster [a-1] ack: mine", "den")
    team.coop("cat", "reply", "a-1", "declined")
    assert "has declined a-1" in team.coop("cat", "reply", "a-1", "done", status=1)
    team.coop("dog", "reply", "a-1", "ack")
    assert team.row()["agent"] == "dog"


def test_of_two_that_ack_at_the_same_moment_one_is_told_that_it_lost(team, monkeypatch):
    team.ask(agent="den")
    post = speak.post_or_queue
    monkeypatch.setattr(speak, "post_or_queue", lambda *given: team.say("cat", "[a-1] ack", "den") and post(*given))
    assert "just before you" in team.coop("ant", "reply", "a-1", "ack", status=1)
    assert team.row()["agent"] == "cat" and team.json("team")["open"] == []


def test_a_teams_name_is_pointed_out_where_it_is_missed_or_taken(world):
    for nick in ("ant", "wasp"):
        world.add(nick, room="den")
    assert "Teams: den." in world.qm.delegate("dne", "sweep")["reason"]
    assert "the room of ant" in world.json("doctor", "den", status=1)["reason"]
    assert "a-1" in world.tell("ask the den team to sweep the floor") and world.row()["room"] == "den"
    assert "not that team" in " ".join(world.cli("agent", "add", "den").stderr.split())


def test_the_sweep_says_how_the_owner_reads_its_mail(world):
    world.coop("bee", "mail", "send", "sam", "receipts", "they are in the box")
    (note,) = [one["text"] for one in world.sweep()["notes"] if "1 mail for you" in one["text"]]
    assert "in the box" in world.run("sh", "-c", note.partition("for you: ")[2]).stdout
