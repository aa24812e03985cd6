import pytest


class TestCrossing:
    @pytest.mark.slow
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
