import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from support import owner

from coop_substrate.formats.errors import Refusal
from quartermaster.overseer import Overseer
from quartermaster.tools import follow_up


@pytest.mark.slow
def test_a_request_from_stdin_with_a_file(live, tmp_path):
    live.add_program("bee", 'cat "$(sed -n "s/^Attached: //p")"')
    (tmp_path / "my notes.txt").write_text("the contents")
    live.cli("delegate", "bee", "-", "--file", "my notes.txt", input="read this\n")
    live.run_once("bee")
    assert live.row()["request"].startswith("read this\n\nAttached: ")
    assert live.row()["last_word"] == "the contents"


def test_a_cancel_tells_the_agent_and_has_nothing_else_to_say(world):
    world.ask()
    assert world.cli("close", "a-1", "--cancel").stderr == ""
    assert "[a-1] cancel" in world.texts()[-1]


def test_a_cancel_whose_reason_is_too_long_cancels_nothing(live):
    live.add("bee")
    live.ask()
    assert live.json("close", "a-1", "--cancel", "--summary", "x" * 2_001, status=1)["code"] == "too_long"
    assert live.row()["state"] == "posted"


@pytest.mark.slow
def test_of_two_answers_at_once_only_one_is_sent(live, monkeypatch):
    live.add("bee")
    live.ask()
    live.coop("bee", "reply", "a-1", "blocked", "which folder?")
    both_about_to_send, send = threading.Barrier(2), follow_up.send_follow_up

    def send_together(*arguments):
        with suppress(threading.BrokenBarrierError):
            both_about_to_send.wait(0.3)
        return send(*arguments)

    def answer(words):
        with closing(Overseer(live.home)) as overseer, suppress(Refusal):
            owner.answer(overseer, "a-1", words)

    monkeypatch.setattr(follow_up, "send_follow_up", send_together)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(answer, ["2024", "2025"]))
    assert [kind for kind in live.kinds() if kind in ("answered", "chased")] == ["answered"]


def test_an_option_that_is_given_twice_counts_twice(world):
    world.cli("agent", "set", "bee", "--owns", "receipts, tax", "--owns", "post")
    assert world.json("agent", "show", "bee")["owns"] == ["receipts", "tax", "post"]
    for question in ("Red?", "Blue?"):
        world.coop("bee", "ask", question)
    assert world.json("inbox", "--dismiss", "q-1", "--dismiss", "q-2")["set_aside"] == 2


@pytest.mark.parametrize(
    ("due", "expected"),
    [
        ("tomorrow", "2026-03-03T23:59:59.999Z"),
        ("Friday 9:30", "2026-03-06T09:30:00.000Z"),
        ("monday", "2026-03-02T23:59:59.999Z"),
        ("monday 08:00", "2026-03-09T08:00:00.000Z"),
    ],
)
def test_a_deadline_may_name_a_day(world, due, expected):
    assert world.qm.delegate("bee", "file them", due=due)["due_at"] == expected


def test_show_gives_the_terms_in_words(world):
    world.add("rev"), world.ask(reviewer="rev", priority="high", expect_minutes=90)
    assert world.json("show", "a-1")["timeline"][1]["text"] == "reviewer rev; priority high; expect 90 min"
