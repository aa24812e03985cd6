"""An inbox that takes a room's shortcut holds what one that read every line does."""

import json
import random
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from coop_substrate.inbox import Inbox, notes, shortcut
from coop_substrate.inbox.id_set import IdSet
from coop_substrate.protocol.records import CloseRecord, OpenWorkRecord, TermsRecord
from coop_substrate.rooms.cursor import find_lines
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.generations import record_forebears
from coop_substrate.routing.rooms import RoutedRooms
from quartermaster.ingest import catch_up

OVERSEER, TEAM = "quartermaster", ("ant", "cat")
NOTES = (notes.OWED, notes.CROSSED, notes.RETIRE, notes.ORDERS, notes.last_speaker("den"))


class Den:
    """A team's room, in which each agent has one inbox that takes the shortcut and one that reads every line."""

    def __init__(self, world):
        self.world, self.rooms, self.log = world, world.rooms, world.log("den")
        self.file = self.log.with_name(".shortcut")

    def say(self, nick, text, nonce=None):
        self.rooms.post("den", nick, text, nonce or new_nonce())

    def ask(self, number, agent="ant", **terms):
        nonce, tag = new_nonce(), f"a-{number}"
        if terms:
            self.say(OVERSEER, TermsRecord(tag, nonce, **terms).line())
        self.say(OVERSEER, f"{f'@{agent} ' if agent else ''}[{tag}] request: job {number}", nonce)

    def finish(self, numbers, agent="ant"):
        self.rooms.post_all("den", OVERSEER, [(f"@{agent} [a-{n}] request: job {n}", new_nonce()) for n in numbers])
        self.rooms.post_all("den", agent, [(f"@{OVERSEER} [a-{n}] done: did {n}", new_nonce()) for n in numbers])

    def line_with(self, text):
        return next(line for line in self.log.read_bytes().splitlines(keepends=True) if text.encode() in line)

    def replace_log(self, content):
        self.log.unlink(), self.log.write_bytes(content)

    def update(self):
        shortcut.update(self.rooms, "den")

    @contextmanager
    def inbox(self, nick="ant", *, whole=False, rooms=None):
        with Inbox.open(str(self.world.path / f"{nick}-{whole}.db"), rooms or self.rooms, nick) as inbox:
            inbox.room_names = ["den"]
            inbox.catch_up(["den"], (lambda *_: None) if whole else None)
            assert not inbox.unreadable
            yield inbox

    def held(self, nick="ant", **options):
        """Return all that an inbox has for its agent, without the numbers that it gives its lines."""
        with self.inbox(nick, **options) as inbox:
            return {
                "open": {
                    thread.tag: vars(thread) | {"lines": [line[1:] for line in thread.lines]}
                    for thread in inbox.open_threads()
                },
                "waiting": sorted(line[1:] for line in inbox.waiting()),
                "offers": [offer[1:] for offer in inbox.offers()],
                "notes": [*map(inbox.note, NOTES), (inbox.note(notes.TICK) or {}).get("seconds")],
            }

    def open_tags(self, **options):
        """Return ant's open work, once each agent's two inboxes are seen to agree."""
        for nick in TEAM:
            assert self.held(nick, **options) == self.held(nick, whole=True, **options)
        return list(self.held(**options)["open"])

    def has_skipped(self, tag="a-2"):
        with self.inbox() as inbox:
            return inbox.head(tag) is None


@pytest.fixture
def empty_den(world):
    world.add("ant", room="den"), world.add("cat", room="den")
    with patch("os.fsync"):
        yield Den(world)


@pytest.fixture
def den(empty_den):
    """ant has had a-1 from the very start, and has finished a-2 to a-59."""
    empty_den.ask(1)
    empty_den.finish(range(2, 60))
    empty_den.update()
    return empty_den


def test_finished_work_is_skipped(den):
    assert den.has_skipped()


def test_work_from_the_very_start_is_still_open(den):
    assert den.open_tags() == ["a-1"]


def test_the_lines_after_the_shortcut_are_read(den):
    den.say("ant", "[a-1] done: at last"), den.ask(60)
    assert den.open_tags() == ["a-60"]


def test_talk_that_was_followed_by_old_work_is_still_answered(empty_den):
    empty_den.say("sam", "@ant hello"), empty_den.finish(range(1, 60))
    for number in range(60, 110):
        empty_den.ask(number)
    empty_den.update()
    assert len(empty_den.open_tags()) == 50


def test_an_heir_has_its_elders_open_work(den):
    den.world.add("ant-II", room="den"), record_forebears(den.world.home.coop, "ant-II", ["ant"])
    heirs = Den(den.world)
    assert heirs.held("ant-II") == heirs.held("ant-II", whole=True)
    assert list(heirs.held("ant-II")["open"]) == ["a-1"]


def test_coop_read_still_shows_every_line(den):
    assert "did 2\n" in den.world.coop("ant", "read")


def test_a_reader_without_the_keys_takes_it_too(den):
    assert den.open_tags(rooms=RoutedRooms(den.world.home.coop, None)) == ["a-1"]
    assert den.has_skipped()


def test_the_overseer_keeps_it_as_the_room_grows(empty_den, monkeypatch):
    monkeypatch.setattr(catch_up, "SHORTCUT_EVERY_LINES", 100)
    empty_den.finish(range(1, 51))
    catch_up.catch_up(empty_den.world.overseer)
    assert empty_den.has_skipped()


def test_its_size_does_not_follow_the_finished_work(den):
    before = len(shortcut.read(den.rooms, "den").places())
    den.finish(range(60, 200))
    den.rooms.post_all("den", "ant", [(f"/usage a-{n} cost_usd=1", new_nonce()) for n in range(60, 200)])
    den.update()
    assert len(shortcut.read(den.rooms, "den").places()) == before


def test_one_that_would_list_too_much_is_given_up(den, monkeypatch):
    monkeypatch.setattr(shortcut, "MOST_LINES", 50)
    den.update()
    assert not den.has_skipped()


def test_one_of_a_newer_release_is_left_alone(den):
    den.file.write_text(newer := '{"version": 2}')
    den.update()
    assert (den.file.read_text(), den.has_skipped()) == (newer, False)


def without_the_open_work(den):
    stored = json.loads(den.file.read_text())
    del stored["shortcut"]["work"]["a-1"]
    den.file.write_text(json.dumps(stored))


def made_again(den):
    kept = den.file.read_bytes()
    den.world.remake("den"), den.ask(1), den.finish(range(2, 70)), den.file.write_bytes(kept)


SPOILED = {
    "missing": lambda den: den.file.unlink(),
    "torn": lambda den: den.file.write_bytes(den.file.read_bytes()[:100]),
    "altered": without_the_open_work,
    "log rewound": lambda den: den.replace_log(den.log.read_bytes().removesuffix(den.line_with("did 59 "))),
    "log edited": lambda den: den.replace_log(den.log.read_bytes().replace(b"did 9 ", b"did 0 ")),
    "room made again": made_again,
}


@pytest.mark.parametrize("how", SPOILED)
def test_without_one_that_fits_every_line_is_read(den, how):
    SPOILED[how](den)
    assert not den.has_skipped()


@pytest.mark.parametrize("how", SPOILED)
def test_one_that_does_not_fit_is_made_anew(den, how):
    SPOILED[how](den)
    den.update()
    assert den.has_skipped()
    assert den.open_tags()[0] == "a-1"


FORGED_STAMP = f"<!-- v1 2026-03-02T09:00:00Z {'0' * 20} {'0' * 32} -->"
LOOKALIKES = {
    "a forged close": lambda den: den.world.echo(f"09:00 < {OVERSEER}> [a-1] closed: {{}} {FORGED_STAMP}", "den"),
    "a forged done": lambda den: den.world.echo(f"09:00 < ant> [a-1] done: no {FORGED_STAMP}", "den"),
    "a peer's close": lambda den: den.say("cat", CloseRecord("a-1", "done").line()),
    "a peer's list": lambda den: den.say("cat", OpenWorkRecord(500, {}).line()),
    "a peer's done": lambda den: den.say("cat", "[a-1] done: not mine"),
    "a copied request": lambda den: den.world.echo(den.line_with("job 2 "), "den"),
    "a bridge's echo": lambda den: den.say("sam", "via the bridge " + den.line_with("job 2 ").decode().strip()),
}


@pytest.mark.parametrize("when", ["before the update", "before the first read", "later"])
@pytest.mark.parametrize("line", LOOKALIKES)
def test_a_line_that_looks_like_the_overseers_changes_nothing(den, line, when):
    if when == "later":
        den.open_tags()
    LOOKALIKES[line](den)
    if when == "before the update":
        den.finish(range(60, 105)), den.update()
    assert den.open_tags() == ["a-1"]


def test_skipped_work_that_is_restated_is_answered_again_and_not_run(den):
    den.open_tags(), den.ask(2, revision=1, state="working")
    assert den.open_tags() == ["a-1"]
    with den.inbox() as inbox:
        assert [tag for tag, _ in inbox.note(notes.OWED)] == ["a-2"]
        assert [line.body for line in inbox.thread("a-2").own_lines()] == ["did 2"]


def test_recalled_work_does_not_pass_for_something_just_said(den):
    with den.inbox() as inbox:
        before = inbox.last_seq()
    den.say("sam", "@ant how is it going?"), den.world.echo(den.line_with("job 2 "), "den")
    with den.inbox() as inbox:
        assert inbox.said_since(before) == []
        assert inbox.waiting()[-1].body == "@ant how is it going?"


def test_an_old_id_that_was_deferred_is_new_work(empty_den):
    empty_den.finish(range(2, 60)), empty_den.update(), empty_den.open_tags(), empty_den.ask(1)
    assert empty_den.open_tags() == ["a-1"]


def test_skipped_work_is_no_news_when_the_room_is_rewound(den):
    before = den.log.read_bytes()
    den.ask(60), den.open_tags(), den.replace_log(before)
    assert den.open_tags() == ["a-1", "a-60"]


def lose_from(den, text):
    """Rewind the log to just before a line, once ant's inbox has skipped that line."""
    assert den.has_skipped("a-3")
    den.replace_log(den.log.read_bytes().partition(den.line_with(text))[0])


def list_as_open(den, work):
    den.say(OVERSEER, OpenWorkRecord(len(den.world.lines("den")), work).line())


def standing(den, tag):
    """Return a thread's state, whether it would start a turn, and whether the overseer is to be told of it."""
    with den.inbox() as inbox:
        return inbox.head(tag).state, bool(inbox.waiting_on([tag])), tag in dict(inbox.note(notes.OWED) or ())


STALLED = ("stalled", False, True)


def test_skipped_work_whose_last_word_is_lost_stays_closed(den):
    lose_from(den, "did 3 ")
    assert standing(den, "a-3") == ("closed", False, False)


@pytest.mark.parametrize("first_lost", ["job 3 ", "did 3 "])
@pytest.mark.parametrize("latest_change", ["", "an amendment"])
def test_lost_work_that_a_restored_journal_restates_is_stalled_and_not_run(den, first_lost, latest_change):
    lose_from(den, first_lost), den.ask(3, revision=1, state="working", latest_change=latest_change)
    assert standing(den, "a-3") == STALLED


def test_lost_work_that_a_restored_journal_lists_is_stalled_and_not_run(den):
    lose_from(den, "did 3 "), list_as_open(den, {"a-3": "ant"})
    assert standing(den, "a-3") == STALLED


def test_lost_work_runs_if_the_owner_hands_it_over(den):
    lose_from(den, "did 3 "), den.ask(3, revision=1)
    assert standing(den, "a-3") == ("working", True, False)


@pytest.fixture
def team_den(empty_den, monkeypatch):
    """ant has done the team's a-3, which a new inbox skips."""
    monkeypatch.setattr(shortcut, "_RECENT", 1)
    den = empty_den
    for tag in (3, 2):  # The latest with each verb is never skipped.
        den.ask(tag, ""), den.say("ant", f"[a-{tag}] claimed"), den.say("ant", f"[a-{tag}] done: did it")
    den.update(), den.held(whole=True)
    return den


def test_a_teams_lost_work_is_stalled_by_whoever_claims_it(team_den):
    lose_from(team_den, "[a-3] claimed"), list_as_open(team_den, {"a-3": ""})
    team_den.say("ant", "[a-3] claimed")
    assert standing(team_den, "a-3") == STALLED


def test_a_teams_lost_work_is_stalled_by_the_agent_whose_claim_is_left(team_den):
    lose_from(team_den, "[a-3] done"), list_as_open(team_den, {"a-3": ""})
    assert standing(team_den, "a-3") == STALLED


def test_an_agent_that_remembers_doing_a_teams_work_says_so_again(team_den):
    lose_from(team_den, "[a-3] claimed"), list_as_open(team_den, {"a-3": ""})
    with team_den.inbox(whole=True) as inbox:
        assert [tag for tag, _ in inbox.note(notes.OWED)] == ["a-3"]


def test_a_set_of_ids_holds_exactly_what_was_added():
    ids = IdSet({})
    ids.add(["a-1", "a-7", "a-1024", "a-999999999999999999"]), ids.discard(["a-1", "a-2"])
    assert set(IdSet(json.loads(json.dumps(ids.blocks)))) == {"a-7", "a-1024", "a-999999999999999999"}
    assert [tag for tag in ("a-1", "a-7", "a-07", "q-7") if tag in ids] == ["a-7"]


def test_lines_are_found_across_the_chunks_of_a_log(tmp_path, monkeypatch):
    monkeypatch.setattr("coop_substrate.rooms.cursor._CHUNK_BYTES", 7)
    (tmp_path / "log").write_bytes(content := b"a-1\n\nlong before A-1, a-1\na-12\na-1\nhalf a-1")
    with open(tmp_path / "log", "rb") as log:
        assert find_lines(log, len(content), rb"a-[0-9]+", "a-1".__eq__) == {1: 0, 3: 5, 5: 31}


def an_assignment(den, chance, number):
    """Yield after each line of one assignment's life."""
    tag, agent, is_checked = f"a-{number}", chance.choice(TEAM), chance.random() < 0.2
    to = "" if chance.random() < 0.2 else agent
    yield den.ask(number, to, **({"check": "tests"} if is_checked else {}))
    steps = [
        (agent, f"[{tag}] {chance.choice(['ack', 'queued', 'claimed', 'stalled', 'idle', 'progress'])}: on it"),
        (agent, f"[{tag}] blocked: which?"),
        (agent, f"/usage {tag} cost_usd=1"),
        (OVERSEER, f"@{agent} [{tag}] {chance.choice(['amend', 'answer', 'chase'])}: more"),
    ]
    for nick, text in chance.sample(steps, chance.randrange(3)):
        yield den.say(nick, text)
    if chance.random() < 0.96:
        yield den.say(agent, f"@{OVERSEER} [{tag}] {chance.choice(['done', 'done', 'failed', 'declined'])}: over")
        if is_checked:
            yield den.say(OVERSEER, CloseRecord(tag, "done").line())


def an_accident(den, chance, number):
    tag, (agent, peer) = f"a-{chance.randint(1, number)}", chance.sample(TEAM, 2)
    lines = den.log.read_bytes().splitlines(keepends=True)
    chance.choice(
        [
            lambda: den.say("sam", chance.choice([f"@{agent} hello", "anybody?", f"[{tag}] and this?"])),
            lambda: den.say(agent, chance.choice([f"@{peer} hello", "hm", "/tick start 9m", f"[{tag}] @{peer} see"])),
            lambda: den.say(agent, f"[{tag}] {chance.choice(['done', 'progress', 'ack'])}: late"),
            lambda: den.say(OVERSEER, f"@{agent} [{tag}] {chance.choice(['cancel', 'handover'])}: stop"),
            lambda: den.say(OVERSEER, f"@{agent} [{tag}] amend: Not closed: again"),
            lambda: den.say(OVERSEER, CloseRecord(tag, "done").line()),
            lambda: den.say(OVERSEER, OpenWorkRecord(len(lines), {tag: agent}).line()),
            lambda: den.ask(tag[2:], agent, revision=1, state=chance.choice(["", "working", "blocked"])),
            lambda: den.world.echo(chance.choice(lines), "den"),
        ]
    )()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [19, *(pytest.param(seed, marks=pytest.mark.lengthy) for seed in range(20, 31))])
def test_the_two_agree_in_a_busy_room(empty_den, seed):
    den, chance, lives = empty_den, random.Random(seed), []
    for number in range(1, 301):
        lives.append(an_assignment(den, chance, number))
        next(lives[-1])
        while len(lives) > 4:
            if next(life := chance.choice(lives), "over"):
                lives.remove(life)
        if chance.random() < 0.2:
            an_accident(den, chance, number)
        if chance.random() < 0.05 or number == 240:
            den.update()
        if number >= 250 and number % 10 == 0:
            den.open_tags()
    with den.inbox() as inbox:
        assert len(list(IdSet(inbox.note(notes.skipped("den"))["ids"]))) > 10
