import pytest

from coop_substrate.cli import speak


def test_coop_reply_goes_by_stamped_claims_and_refuses_one_who_has_declined(team):
    team.ask(agent="den")
    team.echo("09:00 < ant> @quartermaster [a-1] ack: mine", "den")
    team.coop("cat", "reply", "a-1", "declined")
    assert "has declined a-1" in team.coop("cat", "reply", "a-1", "done", status=1)
    team.coop("dog", "reply", "a-1", "ack")
    assert team.row()["agent"] == "dog"


@pytest.mark.slow
def test_of_two_that_ack_at_the_same_moment_one_is_told_that_it_lost(team, monkeypatch):
    team.ask(agent="den")
    post = speak.post_or_queue
    monkeypatch.setattr(speak, "post_or_queue", lambda *given: team.say("cat", "[a-1] ack", "den") and post(*given))
    assert "just before you" in team.coop("ant", "reply", "a-1", "ack", status=1)
    assert team.row()["agent"] == "cat"
    assert team.json("team")["open"] == []
