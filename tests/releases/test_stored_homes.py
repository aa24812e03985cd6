"""What earlier releases wrote opens whole, and what they offered is still there. The keys here guard nothing."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from support import surfaces
from support.checkpoints import audit
from support.proofs import proved, steps
from support.world import REPO, World

ANCHOR = "36:8166ad9045352699b8acabec1d8e278c78726c3f96b78bca67830a0c69e2e042"


@pytest.mark.slow
def test_a_format_1_home_opens_whole_and_its_work_goes_on(tmp_path):
    subprocess.run(["tar", "-xzf", REPO / "tests/homes/format-1.tar.gz"], check=True)
    with World(tmp_path / "home", stopped_clock=False, existing=True) as home:
        assert home.json("journal", "verify", "--anchor", ANCHOR)["closes"] == 4
        assert home.verify()["senders"] == {"runner": 0, "key": 0, "chat_server": 0, "key_or_server": 4, "unsigned": 0}
        ledger = home.qm.assignments(include_closed=True)
        assert {row["id"]: row["outcome"] or row["state"] for row in ledger["open"] + ledger["closed"]} == {
            "a-1": "done",
            "a-2": "done",
            "a-3": "done",
            "a-4": "blocked",
            "a-5": "heard",
            "a-6": "cancelled",
            "a-7": "posted",
        }
        assert str(home.json("journal", "anchor")["anchor"]) == ANCHOR and not ledger["unreachable"]
        assert home.json("show", "a-3")["usage"]["cost_usd"] == 0.25 and len(home.json("report")["reports"]) == 1
        assert home.qm.delegate("counter", "x" * 9_000 + " long", key="long")["id"] == "a-2"

        home.run_once("counter")
        assert home.row("a-7")["last_word"].strip() == "3" and (home.path / "ran").read_text() == "a-1\na-2\na-7\n"
        assert "Answered scout" in home.cli("answer", "q-1", "yes").stdout
        assert "[a-4] answer: yes" in home.run("coop", "read", nick="scout").stdout
        assert home.ask(agent="cron") == "a-8" and home.verify()["ok"]


def test_an_older_backup_verifies_without_being_changed(tmp_path, world):
    subprocess.run(
        ["tar", "-xzf", REPO / "tests/homes/format-1.tar.gz", "--strip-components=1", "home/journal.db"], check=True
    )
    before = (tmp_path / "journal.db").read_bytes()
    assert world.json("journal", "verify", "--journal", "journal.db", "--anchor", ANCHOR)["ok"]
    assert (tmp_path / "journal.db").read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "anchor"),
    [
        (2, "51:479f230a18916f62cc1b749cb539c1ec81403717ec83d413cc60d9864cc139dc"),
        (3, "83:d252c45917f805e9ff48a0b3971d1ae4e548cf08ad35c74c13341958581066ee"),
        (4, "86:1239cb0cca0069c6274cc5e14241c1993c2dd68a9140f3bd8ebe48b4caf52ed6"),
    ],
)
def test_a_home_with_some_of_everything_opens_whole_and_its_work_goes_on(tmp_path, version, anchor):
    subprocess.run(["tar", "-xzf", REPO / f"tests/homes/format-{version}.tar.gz"], check=True)
    with World(tmp_path / "home", stopped_clock=False, existing=True) as home:
        assert home.json("journal", "verify", "--anchor", anchor)["closes"] == 2
        ledger = home.qm.assignments(include_closed=True)
        assert [(row["id"], row["agent"]) for row in ledger["open"] + ledger["waiting"]] == [
            ("a-3", "scout"),
            ("a-4", "ant"),
            ("a-6", "bee-II"),
            ("a-5", "bee-II"),
        ]
        assert home.row("a-1")["checked"] and home.json("schedule", "list")["schedules"][0]["agent"] == "bee-II"
        assert [row["title"] for row in home.json("team")["urgent"]] == ["tidy the receipts"]
        assert {one["kind"] for one in home.json("search", "receipts")["elsewhere"]["matches"]} >= {
            "letter",
            "mail",
            "mesh",
        }
        assert "dear heir" in home.coop("bee-II", "brief") and "[[deploys]]" in home.coop("scout", "recall", "staging")
        home.coop("scout", "mesh", "send", "ant", "yes")

        home.cli("schedule", "remove", "s-1")  # From the next leap day on, the tick would ask it too.
        home.coop("ant", "reply", "a-4", "done", "12")
        assert home.qm.tick()["asked"] == ["a-5"]
        home.run_once("bee-II")
        assert (home.path / "ran").read_text() == "bee a-1\nbee a-2\nbee-II a-6\nbee-II a-5\n"
        balances = {one["nick"]: one["balance"] for one in home.json("karma", "show")["agents"]}
        assert balances == {"ant": 20, "bee-II": 86, "scout": 10} and home.verify()["ok"]


def outcomes(home):
    ledger = home.qm.assignments(include_closed=True)
    return {row["id"]: row.get("outcome") for row in ledger["open"] + ledger["waiting"] + ledger["closed"]}


@pytest.mark.slow
def test_all_the_unfinished_work_of_a_format_1_home_finishes(tmp_path):
    subprocess.run(["tar", "-xzf", REPO / "tests/homes/format-1.tar.gz"], check=True)
    with World(tmp_path / "home", stopped_clock=False, existing=True) as home:
        home.run_once("counter")
        home.cli("answer", "q-1", "yes")
        for id in ("a-4", "a-5"):
            home.coop(home.row(id)["agent"], "reply", id, "done", "finished")
        home.qm.tick()
        assert outcomes(home) == {f"a-{number}": "done" for number in range(1, 8)} | {"a-6": "cancelled"}
        assert home.json("journal", "verify", "--anchor", ANCHOR)["closes"] == 7


@pytest.mark.slow
@pytest.mark.parametrize("version", [2, 3, 4, 5, 6])
def test_all_the_unfinished_work_of_a_home_with_some_of_everything_finishes(tmp_path, version):
    subprocess.run(["tar", "-xzf", REPO / f"tests/homes/format-{version}.tar.gz"], check=True)
    with World(tmp_path / "home", stopped_clock=False, existing=True) as home:
        home.cli("schedule", "remove", "s-1")  # From the next leap day on, the tick would ask it too.
        home.cli("answer", "q-1", "yes")
        home.coop("scout", "reply", "a-3", "done", "the cheapest")
        home.coop("ant", "reply", "a-4", "done", "12")
        home.qm.tick()
        home.run_once("bee-II")
        home.coop("scout", "task", "close", "2", "tidied")
        home.qm.tick()
        assert outcomes(home) == {f"a-{number}": "done" for number in range(1, 7)}
        assert home.json("team")["urgent"] == []
        assert home.json("journal", "verify")["closes"] == 6


@pytest.mark.slow
def test_everything_that_a_release_offered_is_still_offered():
    offered = surfaces.pinned()
    assert offered and sorted(offered - surfaces.surfaces()) == []


@pytest.mark.slow
def test_two_releases_never_write_to_one_journal(world):
    world.sql("PRAGMA user_version = 99")
    assert world.qm.delegate("bee", "file them")["code"] == "journal_replaced"
    world.sql("PRAGMA user_version = 2")
    older_up = world.home.lock("up")
    assert older_up.acquire(holder="qm up")
    assert "qm down" in world.run("qm", "assignments", status=1).stderr
    assert "qm down" in world.run("qm", "init", "--yes", status=1).stderr
    older_up.release()
    world.run("qm", "assignments")


@pytest.mark.slow
@pytest.mark.parametrize("archive", sorted(REPO.glob("tests/homes/format-*.tar.gz")), ids=lambda path: path.name)
def test_a_journal_of_any_format_is_checkpointed_with_no_event_changed(tmp_path, archive):
    subprocess.run(["tar", "-xzf", archive], check=True)
    with closing(sqlite3.connect(tmp_path / "home/journal.db")) as stored:
        before = stored.execute("SELECT * FROM events ORDER BY seq").fetchall()
    with World(tmp_path / "home", stopped_clock=False, existing=True) as home:
        home.cli("journal", "checkpoint")
        checked = audit(home)["checkpoints"]
        assert home.sql("SELECT * FROM events ORDER BY seq")[: len(before)] == before
        assert ("a-1", "opened") in steps(proved(home))
    assert checked["last_good"]["size"] >= len(before)
    assert checked["rooms"]["lines"] > 0
