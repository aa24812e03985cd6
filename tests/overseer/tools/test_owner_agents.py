"""Changes to an agent's settings, as the journal records them."""

import json

from quartermaster.journal.events import WITHHELD


def recorded(world):
    return [
        json.loads(data)
        for (data,) in world.sql("SELECT json_remove(data, '$.changes') FROM events WHERE kind = 'agent_configured'")
    ]


def test_adding_changing_and_removing_are_each_recorded(world):
    world.cli("agent", "add", "ant", "--role", "counts")
    world.cli("agent", "set", "ANT", "--role", "", "--expect", "5m")
    world.cli("agent", "remove", "ant")
    assert recorded(world) == [
        {"agent": "ant", "change": "added", "settings": {"runtime": "attached", "role": "counts"}},
        {"agent": "ant", "change": "changed", "settings": {"role": None, "expect": "5m"}},
        {"agent": "ant", "change": "removed"},
    ]


def test_no_command_line_reaches_the_journal(world):
    world.cli("agent", "add", "ant", "--runtime", "claude", "--command", "cli --key hunter2", "--args=-k hunter2")
    world.cli("agent", "set", "ant", "--allow", "Bash(curl -u hunter2:*)")
    assert recorded(world)[0]["settings"]["command"] == WITHHELD
    assert "hunter2" not in str(world.sql("SELECT data FROM events"))


def test_a_refused_change_is_not_recorded(world):
    world.cli("agent", "set", "bee", "--expect", "soonish", status=1)
    assert recorded(world) == []


def test_setting_what_is_already_set_is_not_recorded(world):
    for _ in range(2):
        world.cli("agent", "set", "bee", "--expect", "5m")
    assert len(recorded(world)) == 1


def test_attaching_is_refused_if_the_changes_are_not_those_that_were_shown(world):
    refused = world.qm.as_owner("agent_attach", nick="bee", to="claude", yes=True, preview="others")
    assert refused["code"] == "not_confirmed"
