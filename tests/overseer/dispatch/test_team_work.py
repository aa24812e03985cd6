import pytest
from support.reply_race import NICKS, by_lot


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
        assert team.sql("SELECT agent FROM assignments") == [("cat",)]
        assert team.verify()["ok"]

    def test_it_is_released_on_each_decline_and_closes_only_when_all_have_declined(self, team):
        team.ask(agent="den")
        team.say("ant", "[a-1] claimed", "den")
        team.say("dog", "[a-1] declined: not my field", "den")
        assert team.row()["agent"] == "ant"
        team.say("ant", "[a-1] declined: too big", "den")
        team.say("ant", "[a-1] ack", "den")
        assert team.row()["agent"] is None
        assert "declined by ant, dog" in team.row()["standing"]
        assert team.sql("SELECT agent FROM assignments") == [(None,)]
        team.say("cat", "[a-1] declined: no", "den")
        assert team.row()["outcome"] == "declined"
        assert "whole team" in team.row()["standing"]
        assert team.verify()["ok"]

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

    @pytest.mark.slow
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
        assert racers.round() == {}
        assert team.verify()["ok"]

    @pytest.mark.slow
    def test_an_unclaimed_request_is_restated_in_a_re_made_room_and_taken_once(self, team, racers):
        team.ask("sweep up", "den")
        team.cli("pause")
        racers.round()
        team.remake("den")
        team.qm.tick()
        team.cli("resume")
        racers.round(), racers.wait(5), racers.round()
        assert team.row()["agent"] in NICKS
        assert team.kinds().count("claimed") == 1

    @pytest.mark.slow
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


@pytest.mark.slow
def test_real_runners_share_a_teams_work_and_pass_on_what_one_declines(live):
    live.add_program("ant", 'coop reply "$COOP_TAG" declined "not for me"', room="den")
    for nick in ("cat", "dog"):
        live.add_program(nick, 'echo "$COOP_TAG" >> ran; cat', room="den")
    live.up()
    ids = [live.ask(f"job {number}", "den") for number in range(8)]
    rows = [live.until(id, "closed") for id in ids]
    assert [row["last_word"] for row in rows] == [f"job {number}" for number in range(8)]
    assert sorted((live.path / "ran").read_text().split()) == sorted(ids)
    assert {row["agent"] for row in rows} == {"cat", "dog"}
    assert live.verify()["ok"]


def test_a_teams_name_is_pointed_out_where_it_is_missed_or_taken(world):
    for nick in ("ant", "wasp"):
        world.add(nick, room="den")
    assert "Teams: den." in world.qm.delegate("dne", "sweep")["reason"]
    assert "the room of ant" in world.json("doctor", "den", status=1)["reason"]
    assert "a-1" in world.tell("ask the den team to sweep the floor")
    assert world.row()["room"] == "den"
    assert "not that team" in " ".join(world.cli("agent", "add", "den").stderr.split())
