import re

import pytest
from support import terminal

from quartermaster.journal.events import OwnerNamed

HOSTILE = "[bold red]markup[/] \x1b]0;title\x07\x1b[2J \x9b31m \u202e"


def on_a_terminal(live, *arguments):
    return re.sub(r"\x1b\[[0-9;]*m", "", terminal.on_a_terminal(live, *arguments))


@pytest.mark.slow
def test_agents_text_stays_text_in_every_view(live):
    live.add("bee", role=HOSTILE)
    live.ask(HOSTILE)
    live.ask(HOSTILE)
    live.say("bee", HOSTILE)
    live.say("bee", f"[a-1] done: {HOSTILE}")
    live.say("bee", f"[a-2] blocked: {HOSTILE}")
    views = ["tick", "assignments --all", "show a-1", "result a-1", "wait a-1", "sweep", "report", "fleet"]
    for view in [*views, "search markup", "journal log", "room tail bee", "agent show bee"]:
        for flags in ([], ["--json"]):
            output = live.cli(*view.split(), *flags).output
            assert not re.search("[\x1b\x07\x9b\u202e]", output), view
            assert "[bold red]markup" in output or (view, flags) == ("tick", ["--json"]), view
    assert live.cli("result", "a-1", "--raw").stdout == HOSTILE + "\n"


@pytest.mark.slow
@pytest.mark.parametrize("view", ["assignments", "fleet", "show a-1"])
def test_tables_fit_80_columns_on_a_terminal(live, view):
    live.add("a-rather-long-nick-for-an-agent", role=HOSTILE + " and so on" * 20)
    live.ask(HOSTILE + " and so on" * 20, agent="a-rather-long-nick-for-an-agent")
    output = on_a_terminal(live, *view.split())
    assert max(map(len, output.splitlines())) <= 80
    assert "\x1b" not in output
    assert "markup[/]" in output


def test_show_is_a_timeline_with_citations(world):
    world.ask()
    world.say("bee", "[a-1] blocked: which year?")
    world.qm.follow_up("a-1", "2025")
    world.say("bee", "[a-1] done: 14 filed")
    steps = [re.split(r"\s{2,}", line)[1:] for line in world.cli("show", "1").stdout.splitlines()[-4:]]
    assert steps == [
        ["bee:1", "asked bee | file the receipts"],
        ["bee:2", "bee said blocked | which year?"],
        ["bee:3", "answered | 2025"],
        ["bee:4", "closed: bee said done | 14 filed"],
    ]


@pytest.mark.slow
def test_long_work_shows_progress_on_a_terminal_only(live):
    with live.overseer.ledger.writing():
        for _ in range(2_000):
            live.overseer.ledger.record(None, "sam", OwnerNamed(owner="sam"))
    assert "Verifying" in on_a_terminal(live, "journal", "verify")
    assert live.run("qm", "journal", "verify").stderr == ""


def test_show_tells_the_story_of_a_request_that_was_never_asked(live):
    live.add("bee")
    live.ask()
    live.cli("delegate", "bee", "add them up", "--after", "a-1")
    assert "it waits for a-1" in live.cli("show", "a-2").stdout
    assert live.json("show", "a-2")["state"] == "waiting"
    live.cli("close", "a-2", "--cancel")
    assert [step["kind"] for step in live.json("show", "a-2")["timeline"]] == ["deferred", "dropped"]
    assert "cancelled by sam before it was asked" in live.cli("show", "a-2").stdout
