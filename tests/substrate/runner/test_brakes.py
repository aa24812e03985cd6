import time

import pytest
from support.world import eventually

pytestmark = pytest.mark.slow

RING = {"ant": "bee", "bee": "cat", "cat": "ant"}


def turns(live):
    return sum(len(live.prompts(nick)) for nick in RING)


def notices(live):
    live.qm.tick()
    return [text for text in live.texts("desk") if ", brake: " in text]


def make_ring(live):
    for nick, following in RING.items():
        live.add_model(nick, f"@{following} over to you, take {{turn}}", room="ring")


def test_a_ring_of_replies_stops_at_the_cap_with_one_notice_and_loses_nothing(live):
    make_ring(live)
    live.up()
    live.say("sam", "@ant begin", "ring")
    assert "8 times in a row" in eventually(lambda: notices(live), 40)[0]
    eventually(lambda: all(agent["presence"]["status"] == "idle" for agent in live.qm.fleet()["agents"]))
    time.sleep(1.2)
    stopped_at = turns(live)
    assert len(notices(live)) == 1
    assert stopped_at == 1 + 8
    live.cli("resume")
    eventually(lambda: turns(live) > stopped_at)


def test_a_chain_may_run_longer_while_it_serves_an_open_assignment(live):
    live.add_model("ant", "@bee and then?", room="pair")
    live.add_model("bee", {"run": "coop say pair '@ant more'", "say": "(no reply)"}, room="pair")
    live.brakes(chain=2, chain_on_assignment=6)
    live.ask(agent="ant")
    live.up()
    assert "6 times in a row" in eventually(lambda: notices(live), 40)[0]
    assert turns(live) == 7
    assert live.row()["state"] != "idle"


def test_a_question_to_a_peer_gets_one_answer_and_a_status_wakes_nobody(live):
    live.add_model("ant", "Thanks, noted.", room="pair")
    live.add_model("bee", "It is 4.", room="pair")
    live.say("ant", "@bee [a-9] done: a status", "pair")
    live.run_once("bee")
    assert turns(live) == 0
    live.say("ant", "@bee what is 2+2?", "pair")
    for nick in ("bee", "ant", "bee"):
        live.run_once(nick)
    assert live.spoken("pair")[2:] == ["@ant re pair:2: It is 4.", "re pair:3: Thanks, noted."]
    assert turns(live) == 2


@pytest.mark.parametrize(
    ("own", "fleet", "why"),
    [
        ({"turns_per_hour": 1}, {}, "bee is at its cap of 1 turns"),
        ({"spend_per_day": 0.5}, {}, "bee has spent $1.00"),
        ({}, {"agent_turns_per_hour": 1}, "bee is at its cap"),
        ({}, {"fleet_turns_per_hour": 1}, "the fleet is at its cap"),
        ({}, {"fleet_spend_per_day": 1}, "the fleet has spent $1.00"),
    ],
)
def test_a_cap_holds_the_work_tells_the_owner_once_and_can_be_lifted(live, own, fleet, why):
    live.add_model("bee", "[a-1] done", "[a-2] done", **own)
    live.brakes(**fleet)
    live.ask()
    live.run_once("bee")
    live.ask(expect_minutes=0.001)
    live.run_once("bee")
    live.run_once("bee")
    row = live.row("a-2")
    assert (row["state"], row["overdue"]) == ("held", False)
    assert why in row["standing"]
    assert len(notices(live)) == 1
    live.cli("resume")
    live.run_once("bee")
    assert live.row("a-2")["outcome"] == "done"


def test_agents_take_turns_under_the_cap_on_running_at_once(live):
    alone = "mkdir running && sleep 0.3 && rmdir running && coop reply a-{} done"
    for number, nick in enumerate(RING, 1):
        live.add_model(nick, {"run": alone.format(number)})
        live.ask(agent=nick)
    live.brakes(running_at_once=1)
    live.up()
    assert [live.until(f"a-{number}", "closed")["outcome"] for number in (1, 2, 3)] == ["done"] * 3
    assert len(notices(live)) == 1


def test_pause_and_resume_hold_any_launched_agent(live):
    live.add_program("bee", "cat")
    live.up()
    live.cli("pause")
    live.ask()
    assert "paused the fleet" in live.until("a-1", "held")["standing"]
    assert "still paused" in live.json("resume", "bee")["note"]
    assert "the whole fleet" in live.cli("status").stdout
    assert "$ qm --home" in live.cli("doctor", "bee", status=1).stdout
    assert live.qm.fleet()["agents"][0]["paused"]
    live.cli("resume")
    live.until("a-1", "closed")
    assert notices(live) == []


def test_a_message_held_before_an_agents_first_turn_is_not_lost(live):
    live.add_model("bee", "[a-1] done")
    live.cli("pause")
    live.say("sam", "@bee do NOT touch prod.db", "bee")
    live.ask()
    live.run_once("bee")
    live.cli("resume")
    live.run_once("bee")
    assert "do NOT touch prod.db" in live.prompts("bee")[0]


def test_a_standing_tick_does_not_lift_a_tripped_chain(live):
    make_ring(live)
    live.brakes(chain=2)
    live.up()
    live.say("sam", "@ant begin", "ring")
    eventually(lambda: notices(live))
    live.cli("agent", "tick", "ant", "start", "--every", "1s")
    time.sleep(2.5)
    assert turns(live) == 3
    assert len(notices(live)) == 1


def test_a_tripped_brake_is_in_the_inbox_until_the_agent_runs_again(live):
    live.add_model("bee", "[a-1] done", "[a-2] done", turns_per_hour=1)
    for _ in range(2):
        live.ask()
        live.run_once("bee")
    assert [(item["kind"], item["command"]) for item in live.json("inbox")["items"]] == [("brake", "qm resume bee")]
    live.cli("resume")
    live.run_once("bee")
    assert live.inbox() == []


def test_the_inboxs_command_for_one_agents_brake_lifts_no_other_pause(live):
    live.add_model("bee", {"text": "[a-1] done: filed"}, turns_per_hour=1)
    live.add_program("ant", "cat")
    live.cli("pause", "ant")
    for request in ("one", "two"):
        live.ask(request)
        live.run_once("bee")
    (brake,) = [item for item in live.json("inbox")["items"] if item["kind"] == "brake"]
    live.run("sh", "-c", brake["command"])
    assert live.json("status")["paused"] == ["ant"]
    live.run_once("bee")
    assert len(live.prompts("bee")) > 1
