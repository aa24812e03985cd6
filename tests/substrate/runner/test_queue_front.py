"""A runner finds its next job without reading the rest of its queue."""

import sqlite3
from contextlib import closing, contextmanager

from support.sql_cost import sql_steps

from coop_substrate.inbox import Inbox
from coop_substrate.inbox.migrations import MIGRATIONS
from coop_substrate.protocol.records import TermsRecord
from coop_substrate.runner import replies
from coop_substrate.runner.runner import Runner
from coop_substrate.runtimes.live_turn import LiveTurn


@contextmanager
def inbox_of(world):
    with Inbox.open(str(world.path / "inbox.db"), world.rooms, "bee") as inbox:
        inbox.catch_up()
        yield inbox


def front(world):
    with inbox_of(world) as inbox:
        return [(line.tag, line.verb) for line in inbox.ready(most=1)]


def test_the_front_is_the_oldest_of_the_most_urgent_work_with_all_its_lines(world):
    for priority in ("normal", "high", "high"):
        world.ask(priority=priority)
    world.qm.follow_up("a-2", "and April", amend=True)
    assert front(world) == [("a-2", "request"), ("a-2", "amend")]


def test_a_change_of_priority_moves_waiting_work_to_the_front(world):
    world.ask(), world.ask()
    assert front(world) == [("a-1", "request")]
    world.cli("priority", "a-2", "urgent")
    assert front(world) == [("a-2", "request")]


def test_work_that_waited_in_an_older_inbox_keeps_its_priority(world):
    with closing(sqlite3.connect(world.path / "inbox.db")) as db, db:
        db.executescript(";".join(statement for step in MIGRATIONS[:3] for statement in step))
        db.execute("PRAGMA user_version = 3")
        for tag, priority in (("a-1", "low"), ("a-2", ""), ("a-3", "urgent")):
            terms = TermsRecord(tag, "nonce", priority=priority).line()
            db.execute("INSERT INTO threads (tag, room, terms) VALUES (?, 'bee', ?)", (tag, terms))
            db.execute("INSERT INTO lines VALUES (NULL, 'bee', 1, '', '', ?, 'request', '', '', 1, 1)", (tag,))
    assert front(world) == [("a-3", "request")]


def cost_of_a_look(world):
    member = world.rooms.roster.find("bee")
    with inbox_of(world) as inbox:

        def look():
            inbox.catch_up()
            replies.report_queued(inbox, member, "turn", ["a-1"])
            inbox.ready(most=1), inbox.waiting_besides_work(), inbox.open_in_projects()

        look()
        return sql_steps(inbox._db, look)


def test_a_longer_queue_costs_nothing_more_once_it_is_marked_queued(world):
    world.ask(priority="low"), world.ask(priority="low")
    with_two = cost_of_a_look(world)
    for _ in range(10):
        world.ask(priority="low")
    assert cost_of_a_look(world) == with_two
    assert sum("] queued: behind a-1" in text for text in world.texts()) == 11


def test_posting_several_lines_again_adds_only_the_new_ones(world):
    first, second, third = ((f"line {number}", f"{number:012x}") for number in range(3))
    world.rooms.post_all("bee", "bee", [first, second])
    world.rooms.post_all("bee", "bee", [first, second, third])
    assert world.log().read_text().count("line ") == 3


class InstantTurn(LiveTurn):
    """A job that has ended by the time that its runner looks."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.join()


def test_a_step_starts_one_job_however_quick_so_that_other_agents_get_their_turn(world, monkeypatch):
    monkeypatch.setattr("coop_substrate.runner.runner.LiveTurn", InstantTurn)
    member = world.add_program("ant", "echo $COOP_TAG >> ran")
    world.ask(agent="ant"), world.ask(agent="ant")
    with closing(Runner(world.rooms, member, holder="test", wake=lambda: None)) as runner:
        runner.step()
        assert (world.path / "ran").read_text() == "a-1\n"
        runner.step()
        assert (world.path / "ran").read_text() == "a-1\na-2\n"
