"""Keep a home as today's code writes it. It is made in the folder that is named, whose path it then holds.

Run `PYTHONPATH=tests python -m support.stored_home` with:

    /srv/fleet            for some of everything in the journal, as format-N.tar.gz
    /srv/fleet COMMIT     for every kind of unfinished work, as release-COMMIT.tar.gz

A terminal's hooks name the installation too. So for the second, link /srv/fleet/venv to yours and use its python.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from quartermaster.journal import fulltext
from quartermaster.journal.schema import FORMAT_VERSION
from support import agent_update_stand_in
from support.world import BIN, REPO, World, eventually, is_alive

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
    for count in range(fulltext.BATCH // 2):  # So that the search index holds some events, and not yet the rest.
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


# Each job notes its tag in NICK.ran and its input in NICK.stdin. None waits once the file `go` exists.
_NOTE = 'echo "$COOP_TAG" >>"$COOP_NICK.ran"; cat >"$COOP_NICK.stdin"; '
_QUICK = _NOTE + "echo finished"
_SLOW = _NOTE + 'echo $$ >"$COOP_NICK.pid"; until [ -e go ]; do sleep 0.1; done; echo finished'
_RIGHT_THE_SECOND_TIME = _NOTE + "[ -e tried ] && touch built; touch tried; echo finished"


def leave_unfinished(home, service):
    """One agent for each kind of state that is kept outside the journal, or that waits on something."""
    home.configure_table("checks", built="test -f built || { echo no wall yet; exit 1; }", said="grep -q finished")
    _judged_close(home)
    _paused(home)
    _cut_off(home, "stumbler", "terminate")
    home.run_once("stumbler")
    _cut_off(home, "sleeper", "kill")
    _conversation(home)
    _terminal(home, "pair", "claude")
    _terminal(home, "twin", "codex")
    _failed_check(home)
    terms = ("--check", "said", "--expect", "45m")
    home.cli("delegate", "clerk", "write it up", "--after", "a-5", "--due", "2099-01-01T12:00", *terms)
    home.cli("schedule", "add", "0 9 29 2 *", "clerk", "leap day receipts", "--due", "2h", *terms)
    home.add("ant")
    home.add("scout")
    home.coop("", "mesh", "create", "pair", "ant", "scout")
    home.coop("ant", "mesh", "send", "scout", "shall we sort the receipts?")
    _waiting_post(home, service)


def _judged_close(home):
    """Its runner has never run, so nothing in the room would keep one from running a-1."""
    home.add_program("clerk", _QUICK)
    home.ask("file the receipts", "clerk")
    home.coop("clerk", "say", "clerk", "I filed them by hand")
    home.cli("close", "a-1", "--accept")
    home.qm.tick()


def _paused(home):
    home.add_program("idler", _QUICK)
    home.cli("resume")  # The fleet's counts start from here.
    home.cli("pause", "idler")
    home.ask("count the stock", "idler")
    home.run_once("idler")


def _cut_off(home, nick, how):
    home.add_program(nick, _SLOW)
    home.ask("move the archive", nick)
    runner, noted = home.start("coop", "run", nick), home.path / f"{nick}.pid"
    job = int(eventually(lambda: noted.exists() and noted.read_text()))
    getattr(runner, how)()
    runner.wait()
    eventually(lambda: not is_alive(job))
    noted.unlink()


def _conversation(home):
    """Its one turn, which cost $1, is all that the fleet's brakes have counted."""
    shutil.copy(Path(agent_update_stand_in.__file__).with_name("stand_in_cli.py"), home.path)
    home.add("coder", runtime="claude", command="python -S stand_in_cli.py", dir=".")
    home.set_steps("coder", "[a-5] blocked: tabs or spaces?", "[a-5] done: indented")
    home.ask("indent the parser", "coder")
    home.run_once("coder")
    (home.path / "coder.argv").unlink()  # The stand-in's own note, which names this checkout.


def _terminal(home, nick, cli):
    (project := home.path / f"{nick}-project").mkdir()
    home.cli("agent", "attach", nick, "--to", cli, "--dir", str(project), "--yes")
    home.ask(f"review the {cli} patch", nick)
    hook = f"coop hook session-start --cli {cli}; true"  # The shell stands for the terminal, and is gone afterwards.
    home.run("sh", "-c", hook, nick=nick, input=json.dumps({"session_id": "stored"}))


def _failed_check(home):
    home.add_program("mason", _RIGHT_THE_SECOND_TIME)
    home.cli("delegate", "mason", "build the wall", "--check", "built")
    home.run_once("mason")
    home.qm.tick()


def _waiting_post(home, service):
    """An amendment waits to go out. What the far agent said meanwhile is in the spool, and not yet in the room."""
    (token := home.path / "service.token").touch(0o600)
    token.write_text(service.token)
    home.cli("remote", "add", "agent-update", "--url", service.url, "--token-file", str(token))
    home.add("far")
    home.cli("remote", "map", "agent-update", "far", "Far")
    room = service.make_room("far", "Far")
    eventually(lambda: room in json.dumps(home.json("remote", "list")), pause=0.5)
    id = home.ask("survey the coast", "far")
    service.spoils = lambda *_: True
    home.cli("follow-up", id, "the islands too", "--amend", status=1)
    service.say(room, f"[{id}] progress: halfway", "Far")
    home.cli("remote", "list")
    home.qm.fleet()


def _store_format(folder):
    with World(folder / "home", stopped_clock=False) as made:
        fill(made)
        print("Its anchor:", made.json("journal", "anchor")["anchor"])
    return ["home"]


def _store_release(folder):
    """Beside the home go the facts of its making, and all that the service held."""
    with World(folder / "home", stopped_clock=False) as made, agent_update_stand_in.StandIn() as service:
        leave_unfinished(made, service)
        print("Its anchor:", made.json("journal", "anchor")["anchor"])
        facts = {"home": str(made.path), "bin": str(BIN), "at": made.now().isoformat(), "url": service.url}
        held = {"rooms": service.rooms, "messages": service.messages}
        (folder / "stored.json").write_text(json.dumps(facts | held, indent=2, default=str))
    private = [str(REPO.resolve()), str(Path.home()), sys.base_prefix, f'"{socket.gethostname()}"']
    for path in filter(Path.is_file, made.path.rglob("*")):
        if found := [one for one in private if one.encode() in path.read_bytes()]:
            sys.exit(f"{path} gives away {found[0]}, so nothing was stored.")
    return ["home", "stored.json"]


if __name__ == "__main__":
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    folder, commit = Path(sys.argv[1]), "".join(sys.argv[2:3])
    kept = REPO / "tests/homes" / (f"release-{commit}.tar.gz" if commit else f"format-{FORMAT_VERSION}.tar.gz")
    if kept.exists():
        sys.exit(f"{kept} exists, and a stored home is never changed.")
    names = _store_release(folder) if commit else _store_format(folder)
    subprocess.run(["tar", "--owner=0", "--group=0", "--numeric-owner", "-czf", kept, "-C", folder, *names], check=True)
