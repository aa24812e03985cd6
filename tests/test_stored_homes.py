"""A home that an earlier release wrote opens whole. Its keys were made for this test and guard nothing."""

import subprocess

from world import REPO, World

ANCHOR = "36:8166ad9045352699b8acabec1d8e278c78726c3f96b78bca67830a0c69e2e042"


def test_a_format_1_home_opens_whole_and_its_work_goes_on(tmp_path):
    subprocess.run(["tar", "-xzf", REPO / "tests/homes/format-1.tar.gz"], check=True)
    with World(tmp_path / "home", stopped_clock=False, existing=True) as home:
        assert home.json("journal", "verify", "--anchor", ANCHOR)["closes"] == 4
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
