import json


class TestLounge:
    def test_it_is_there_once_there_are_two_teams_and_wakes_only_those_mentioned(self, team, racers):
        team.say("bee", "lovely weather", "lounge")
        team.say("bee", "@cat have you a moment?", "lounge")
        assert racers.round() == {"cat": ["@cat have you a moment?"]}
        assert team.qm.delegate("lounge", "anything")["code"] == "unknown_agent"

    def test_a_post_may_mention_three_at_most(self, team, racers):
        team.run("coop", "say", "lounge", "@ant @cat and @sam. Hello, @ant", nick="bee")
        refused = team.run("coop", "say", "lounge", "@ant @cat @dog @sam", "--json", nick="bee", status=1)
        assert json.loads(refused.stdout)["code"] == "too_many_mentions"
        assert list(racers.round()) == ["ant", "cat"]
        team.cli("agent", "set", "bee", "--unsigned")
        team.echo("09:00 < bee> @ant @cat @dog @sam", "lounge")
        assert racers.round() == {}

    def test_a_turns_reply_is_trimmed_to_three_mentions(self, live):
        live.add("cat"), live.add_model("ant", "ask @w, @x, @y or @z")
        live.say("cat", "@ant whom shall I ask?", "lounge")
        live.run_once("ant")
        assert live.texts("lounge")[-1] == "@cat re lounge:1: ask @w, @x, y or z"
