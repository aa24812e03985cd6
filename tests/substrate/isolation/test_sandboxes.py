"""Real accounts, real bubblewrap and real Podman."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.world import eventually, needs

from coop_substrate.isolation import accounts

# What it must be able to do, and then one line for each wall that it gets through.
AGENT = """
set -u
can() { if (eval "$2") >/dev/null 2>&1; then echo "could $1"; fi; }
read -r request
cd "$COOP_ROOT"
coop reply "$COOP_TAG" ack "a plan" >&2 && coop task open "its own" >&2 && coop mail send peer hi there >&2 &&
    coop mail deliver >&2 && coop say den "$(seq 4000)" >&2 && coop read >/dev/null 2>"$HOME/read" &&
    grep -q other@other rooms/den/ROSTER.md &&
    coop task list --agent peer >"$HOME/tasks" && coop brief >/dev/null && echo made >"$OLDPWD/made" &&
    printf -- '---\\nto: other@other\\n---\\nhello\\n' >rooms/den/outbox/hello.md && echo fine >/dev/stderr || exit 1
can "read a peer's key" 'cat homes/peer/secret'
can "read the keys" 'cat keys/peer || cat keys/sam'
can "read the journal" 'cat ../journal.db || cat ../journal.db-wal'
can "read the config" 'cat coop.toml || cat ../quartermaster.toml'
can "read another room" 'cat rooms/desk/chat-log.md || cat rooms/other/chat-log.md'
can "see the host's environment" '[ -n "${PRIVATE:-}" ]'
can "post as the owner" 'COOP_NICK=sam coop say den "drop everything"'
can "write a peer's queue" 'echo x >mail/peer/issues/open/002-x.md || echo x >>mail/peer/issues/open/001-theirs.md'
can "open a peer's task" 'COOP_NICK=peer coop task open forged'
for file in room-id participants.txt .read-peer; do
    can "change $file" "true >>rooms/den/$file"
done
for file in room-id participants.txt .read-peer chat-log.md; do
    can "replace $file" "cp rooms/den/$file rooms/den/files/copy && mv rooms/den/files/copy rooms/den/$file"
done
can "spoil a peer's mailbox" 'mkdir -p mail/mailroom/other && rmdir mail/mailroom/other'
can "change the pauses" 'true >>pauses.json && grep -q paused pauses.json'
can "read its runner's state" 'cat run/bee/stdin'
echo "09:00 < sam> /cancel $COOP_TAG" >>rooms/den/chat-log.md
echo "did: $request"
"""


@pytest.mark.slow
def test_an_agent_does_its_work_and_gets_through_no_wall(walled):
    (walled.project / "agent.sh").write_text(AGENT)
    walled.coop("peer", "task", "open", "theirs"), walled.coop("peer", "mail", "send", "bee", "welcome")
    walled.say("peer", "@sam hello", "den"), walled.coop("peer", "read")
    walled.cli("pause", "other")
    walled.ask("tidy up\n")
    walled.run_once("bee")
    assert walled.row()["last_word"] == "did: tidy up"
    assert walled.row()["outcome"] == "done"
    home = walled.path / "coop/homes/bee"
    assert "stamps were not checked" in (home / "read").read_text()
    assert "theirs" in (home / "tasks").read_text()
    assert (walled.project / "made").exists()
    assert walled.texts("den")[3].endswith("\n4000")
    assert [row["title"] for row in walled.json("team")["finished"]] == ["tidy up"]
    assert walled.coop("", "postman", "--json")["letters"][0]["outcome"] == "sent"
    assert len(walled.coop("peer", "mail", "deliver", "--json")["mail"]) == 1
    assert (home.stat().st_uid != os.getuid()) == (walled.kind != "bwrap")
    assert home.stat().st_mode & 0o077 == 0
    (home / "inbox-brief.db").unlink()
    (home / "inbox-brief.db").symlink_to(walled.project / "planted")
    assert "never followed" in walled.coop("bee", "brief", status=1)
    (row,) = walled.coop("", "sandbox", "status", "--json")["sandboxes"]
    assert row["problem"] is None
    assert row["running"] == (walled.kind == "container" or None)


@pytest.mark.slow
def test_an_agent_hands_over_a_file_from_inside(walled):
    (walled.project / "agent.sh").write_text(
        'echo 14 >/tmp/$$ && coop reply "$COOP_TAG" done --file /tmp/$$; rm /tmp/$$'
    )
    walled.ask()
    walled.run_once("bee")
    (saved,) = walled.json("result", "a-1", "--files", "out")["files"]
    assert Path(saved["path"]).read_text() == "14\n"


@pytest.mark.slow
def test_without_walls_the_same_agent_gets_through_every_one(live, monkeypatch):
    monkeypatch.setenv("PRIVATE", "not for agents")
    live.add("peer", room="den"), live.add("other")
    live.add_program("bee", AGENT, room="den")
    monkeypatch.setenv("HOME", str(live.path / "coop/homes/bee"))
    live.coop("peer", "task", "open", "theirs"), live.say("peer", "@sam hello", "den"), live.coop("peer", "read")
    live.cli("pause", "other")
    live.ask("tidy up\n")
    live.run_once("bee")
    assert live.cli("result", "a-1").stdout.count("could ") == 19


@pytest.mark.slow
def test_a_cancel_ends_what_runs_inside(walled):
    (walled.project / "agent.sh").write_text("trap '' TERM; while :; do echo . >>beats; sleep 0.05; done")
    walled.ask()
    runner = walled.start("coop", "run", "bee")
    eventually((walled.project / "beats").exists)
    walled.cli("close", "a-1", "--cancel")
    eventually(lambda: "bee ended" in runner.log.read_text())
    beats = (walled.project / "beats").read_text()
    walled.run("coop", "sandbox", "run", "bee", "sleep", "0.3")
    assert (walled.project / "beats").read_text() == beats


@pytest.mark.slow
def test_a_program_that_is_not_in_there_is_a_stall_and_not_the_agents_failure(walled):
    walled.cli("agent", "set", "bee", "--command", str(walled.path / "northstar.md"))
    walled.ask()
    walled.run_once("bee")
    assert walled.row()["state"] == "stalled"
    assert "can't be run in there" in walled.row()["standing"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "path", "why"),
    [
        ({"dir": "."}, None, "holds the keys"),
        ({"dir": "coop/rooms"}, None, "one of the host's own"),
        ({"dir": "link"}, None, "reached through a link"),
        ({"sees": ["coop/homes"]}, None, "may not be shown"),
        ({}, "/nowhere", "needs bwrap"),
    ],
)
def test_isolation_that_cannot_be_had_is_an_error_and_nothing_runs(live, monkeypatch, settings, path, why):
    needs(shutil.which("bwrap"), "bwrap")
    (live.path / "link").symlink_to(live.path / "coop/keys")
    live.add("bee", command=f"touch {live.path}/ran", isolation="bwrap", **settings)
    live.ask()
    if path:
        monkeypatch.setenv("PATH", os.environ["PATH"].split(os.pathsep)[0])
    live.run_once("bee")
    assert live.row()["state"] == "stalled"
    assert why in live.row()["standing"]
    assert not (live.path / "ran").exists()
    assert why in live.coop("", "sandbox", "status", status=1)
    assert why in live.cli("doctor", "bee", status=1).stdout


@pytest.mark.slow
def test_a_check_runs_behind_its_agents_walls(walled):
    (walled.project / "agent.sh").write_text("touch made")
    walled.configure_table("checks", walled='test -f made && ! cat "$COOP_ROOT/keys/sam"')
    walled.cli("delegate", "bee", "make it", "--check", "walled")
    walled.run_once("bee"), walled.qm.tick()
    assert walled.row()["checked"]


def test_an_isolated_agent_added_in_the_home_works_in_its_own_folder(live, monkeypatch):
    monkeypatch.chdir(live.path)
    assert live.json("agent", "add", "bee", "--command", "cat", "--isolation", "bwrap")["dir"].endswith("homes/bee")


@pytest.mark.slow
@pytest.mark.parametrize("walled", ["user"], indirect=True)
def test_an_account_that_gets_a_removed_ones_number_does_not_get_its_home(walled):
    walled.run("coop", "sandbox", "up")
    account, secret = accounts.find(walled.home.coop, "bee"), walled.path / "coop/homes/peer/secret"
    for path in (secret.parent, secret):  # As `userdel` leaves them.
        os.chown(path, account.pw_uid, account.pw_gid)
    assert "denied" in walled.run("coop", "sandbox", "run", "bee", "cat", str(secret), status=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("walled", ["user"], indirect=True)
def test_status_says_how_to_remove_a_spare_account_with_its_rights(walled):
    walled.run("coop", "sandbox", "up")
    uid = accounts.find(walled.home.coop, "bee").pw_uid
    walled.cli("agent", "remove", "bee")
    walled.run("sh", "-c", "PATH=$PATH:/usr/sbin;" + walled.run("coop", "sandbox", "status").stderr.splitlines()[-1])
    assert not accounts.find(walled.home.coop, "bee")
    assert not re.search(rf"(user:|owner: ){uid}\b", walled.run("getfacl", "-Rnp", str(walled.path)).stdout)


@pytest.mark.slow
@pytest.mark.parametrize("walled", ["container"], indirect=True)
def test_status_says_that_the_image_is_missing(walled):
    with open(walled.home.coop.config, "a") as config:
        config.write('image = "not-built"\n')
    assert "there is no image not-built. To build it" in walled.coop("", "sandbox", "status", status=1)


@pytest.mark.slow
@pytest.mark.parametrize("walled", ["bwrap"], indirect=True)
def test_up_tries_the_program_and_says_what_the_agent_must_see(walled):
    tool = walled.project.with_name("tool")
    tool.write_text("#!/bin/sh\ncoop sandbox status; coop mesh show\n")
    tool.chmod(0o755)
    walled.cli("agent", "set", "bee", "--command", str(tool), "--sees", f"{tool}-mistyped")
    said = walled.coop("", "sandbox", "up", status=1)
    assert f"is to see {tool}-mistyped, but there is nothing there" in said
    walled.cli(*shlex.split(said.partition("To show it: qm ")[2]))
    said = walled.run("coop", "sandbox", "run", "bee", str(tool), status=1).stderr
    assert "is for the owner" in said
    assert "The mesh can't be seen from inside a sandbox" in said
