"""Keep a home with some of everything in it, as today's format writes it: `python tests/stored_home.py /srv/fleet`.

It is made in the folder that is named. A postman's notice holds that path, so choose one that gives nothing away.
"""

import subprocess
import sys
from pathlib import Path

from world import REPO, World

from quartermaster.journal import words
from quartermaster.journal.schema import FORMAT_VERSION

_BEE = 'echo "$COOP_NICK $COOP_TAG" >>ran; coop reply "$COOP_TAG" ack "a plan" >&2; touch filed; wc -w'


def fill(home):
    home.configure_table("checks", filed="test -f filed")
    home.configure_table("karma", percent=20)
    home.add_program("bee", _BEE, room="den", owns=["receipts"], role="files")
    home.add("scout", room="den", expect="30m")
    home.add("ant")
    home.cli("karma", "fund", "1000")
    home.cli("karma", "fund", "25", "--commons")
    _work(home)
    _among_agents(home)
    for order in (
        "page on",
        "spend charity 5 bees",
        "gift ant 10 speed --when a-4 --by 2099-01-01",
        "will heir=90 commons=10",
    ):
        home.coop("bee", "karma", *order.split())
    home.qm.tick()
    home.coop("bee", "retire", "dear heir")
    home.run_once("bee")
    home.qm.tick()
    home.ask("one two three", "bee-II")
    home.cli("sweep")


def _work(home):
    home.cli("delegate", "bee", "file the receipts", "--check", "filed", "--value", "500")
    home.run_once("bee")
    home.qm.tick()
    home.ask("sweep the den", "den")
    home.coop("scout", "reply", "a-2", "declined")
    home.run_once("bee")
    home.ask("compare vendors", "ant")
    home.coop("ant", "reply", "a-3", "progress", "two so far")
    home.cli("reassign", "a-3", "scout")
    home.coop("scout", "reply", "a-3", "ack", "by price")
    home.coop("scout", "ask", "--gate", "money", "--for", "a-3", "Pay $9?")
    home.ask("count the ants", "ant")
    for count in range(words.BATCH // 2):  # So that the search index holds some events, and not yet the rest.
        home.coop("ant", "reply", "a-4", "progress", f"{count} so far")
    home.cli("delegate", "bee", "add them up", "--after", "a-4")
    home.cli("schedule", "add", "0 9 29 2 *", "bee", "leap day receipts")


def _among_agents(home):
    home.coop("scout", "task", "open", "tidy the receipts", "--priority", "urgent")
    home.coop("ant", "mail", "send", "scout", "receipts", "they are in the box")
    home.coop("scout", "mail", "deliver")
    home.coop("scout", "remember", "staging is shared", "see [[deploys]]")
    home.coop("bee", "remember", "receipts fade")
    home.coop("bee", "remember", "--team", "count twice")
    (home.path / "coop/rooms/ant/outbox/hello.md").write_text("---\nto: scout@den\nfrom: ant\n---\nthe receipts\n")
    home.coop("", "postman")
    home.coop("", "mesh", "create", "pair", "ant", "scout")
    home.coop("ant", "mesh", "send", "scout", "shall we sort the receipts?")


if __name__ == "__main__":
    kept = REPO / f"tests/homes/format-{FORMAT_VERSION}.tar.gz"
    if kept.exists():
        sys.exit(f"{kept} exists, and a stored home is never changed.")
    with World(Path(sys.argv[1], "home"), stopped_clock=False) as made:
        fill(made)
        print("Its anchor:", made.json("journal", "anchor")["anchor"])
    subprocess.run(
        ["tar", "--owner=0", "--group=0", "--numeric-owner", "-czf", kept, "-C", sys.argv[1], "home"], check=True
    )
