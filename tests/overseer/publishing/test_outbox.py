"""Each new checkpoint reaches the owner's command, and an outage only delays it."""

import os
import subprocess
import time

import pytest
import time_machine
from support.goals import finish
from support.manual_examples import example
from support.proofs import public_key
from support.world import eventually, is_alive

from coop_substrate.remote import backoff
from quartermaster.checkpoints import files
from quartermaster.publishing import outbox

# It fails while there is a file called `down`.
COMMAND = 'echo >> tries; if [ -e down ]; then echo no route >&2; exit 3; fi; basename "$QM_CHECKPOINT" >> sent'


def checkpoint(world):
    world.ask()
    return world.cli("journal", "checkpoint")


def lines(world, name):
    return (world.path / name).read_text().splitlines() if (world.path / name).exists() else []


def made(world):
    return files.own_names(world.home.checkpoints)


@pytest.fixture
def down(world, monkeypatch):
    """A command that has failed on the first checkpoint, and is backing off for as long as a test can take."""
    monkeypatch.setattr(backoff, "backoff_seconds", lambda *_: 290)
    world.configure_table("audit", command=COMMAND), (world.path / "down").touch()
    checkpoint(world)
    return world


def test_the_command_has_the_checkpoint_on_its_stdin_and_by_its_path(world):
    world.configure_table("audit", command='cat > piped; cp "$QM_CHECKPOINT" copied; echo noise')
    printed = checkpoint(world).stdout
    assert (world.path / "piped").read_text() == (world.path / "copied").read_text() == printed


def test_a_checkpoint_is_sent_once(world):
    world.configure_table("audit", command=COMMAND)
    checkpoint(world), world.cli("journal", "checkpoint"), world.cli("tick")
    assert lines(world, "sent") == made(world)
    assert len(made(world)) == 1


def test_a_sweep_sends_its_checkpoint(world):
    world.configure_table("audit", command=COMMAND), finish(world, world.ask()), world.cli("sweep")
    assert lines(world, "sent") == made(world) != []


def test_a_new_destination_begins_at_the_latest_checkpoint(world):
    checkpoint(world), checkpoint(world)
    world.configure_table("audit", command=COMMAND), world.cli("tick")
    assert lines(world, "sent") == made(world)[1:]


def test_a_failure_is_a_warning_beside_the_checkpoint(down):
    ran = checkpoint(down)
    assert ran.stdout == (down.home.checkpoints / made(down)[-1]).read_text()
    assert "exit status 3: no route" in ran.stderr


def test_a_tick_does_not_retry_during_the_pause(down):
    down.cli("tick")
    assert len(lines(down, "tries")) == 1


def test_after_an_outage_a_tick_sends_all_that_waited_in_order(down):
    checkpoint(down), checkpoint(down), (down.path / "down").unlink()
    with time_machine.travel(time.time() + 300):
        down.cli("tick")
    assert lines(down, "sent") == made(down)[:3]
    assert down.json("status")["published"][0]["failure"] is None


def test_a_changed_command_is_tried_at_once_and_a_tick_reports_its_failure(down):
    down.home.config.write_text(down.home.config.read_text().replace("no route", "no way"))
    assert "no way" in down.json("tick")["not_published"][0]


def test_status_says_how_old_the_last_one_that_left_is(world):
    world.configure_table("audit", command=COMMAND), finish(world, world.ask()), world.sweep()
    assert "No checkpoint has left for the audit command yet. Waiting: 1 checkpoint." in world.cli("status").stdout
    outbox.deliver(world.overseer), world.wait(hours=3)
    (reached,) = outbox.progress(world.overseer)
    assert outbox.describe(reached, world.now()) == "The last checkpoint left for the audit command 3 h ago."
    assert world.json("status")["published"] == [reached]


def test_the_doctor_reports_a_failing_command(down):
    (finding,) = (found for found in down.json("doctor", status=None)["findings"] if found["check"] == "audit")
    assert (finding["level"], "no route" in finding["text"]) == ("problem", True)


def test_a_damaged_state_file_is_reported_and_stops_no_tick(down):
    with open(outbox._state_file(down.home, "command"), "w") as state:
        state.write("{")
    assert "is damaged" in down.json("tick")["not_published"][0]
    assert "is damaged" in down.cli("status").stdout


def test_a_second_process_leaves_the_sending_to_the_first(world):
    world.configure_table("audit", command=COMMAND)
    with world.home.lock("publish-command"):
        checkpoint(world)
    assert lines(world, "tries") == []


@pytest.mark.slow
def test_a_command_that_hangs_is_stopped_at_the_time_limit(world):
    world.configure_table("audit", command="sleep 600", timeout="0.2s")
    assert "was stopped" in checkpoint(world).stderr


@pytest.mark.parametrize("setting", [{"timestamp_url": "ftp://user:hunter2@x"}, {"command": "echo 'x"}, {"url": "x"}])
def test_a_bad_setting_is_refused_without_its_secret(world, setting):
    world.configure_table("audit", **setting)
    refused = world.json("status", status=1)
    assert (refused["code"], "hunter2" in refused["reason"]) == ("bad_config", False)


@pytest.mark.slow
def test_qm_up_works_on_while_the_command_hangs_and_sends_again_after_a_restart(live):
    live.add("bee"), live.configure('tick_every = "0.2s"')
    live.configure_table(
        "audit", command=f"[ -e pid ] || {{ echo $$ > pid; exec sleep 600; }}; {COMMAND}", timeout="9m"
    )
    live.ask(), finish(live, live.ask("other work")), live.sweep()
    server = live.up("--no-web")
    (pid,) = eventually(lambda: lines(live, "pid"))
    live.say("bee", "[a-1] done: fine")
    eventually(lambda: any(text.startswith("@sam a-1") for text in live.texts("desk")))
    server.terminate(), server.wait(30)
    eventually(lambda: not is_alive(int(pid)))
    live.up("--no-web")
    assert eventually(lambda: lines(live, "sent"))[0] == made(live)[0]


@pytest.mark.slow
def test_the_manuals_git_command_gets_every_checkpoint_to_a_remote_that_was_down(world, tmp_path, monkeypatch):
    def git(*arguments):
        subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True)

    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.setenv(f"GIT_{name}", "sam")
    git("init", "--bare", "remote.git"), git("clone", "remote.git", world.path / "audit")
    with world.home.config.open("a") as config:
        config.write(example("auditing", "# Push"))
    checkpoint(world), (tmp_path / "remote.git").rename(tmp_path / "away")
    assert "has not left" in checkpoint(world).stderr
    (tmp_path / "away").rename(tmp_path / "remote.git"), checkpoint(world), git("clone", "remote.git", "auditor")
    assert files.own_names(tmp_path / "auditor") == made(world)
    assert world.json("journal", "verify", "--checkpoint", str(tmp_path / "auditor"), "--key", public_key(world))["ok"]


def test_the_manuals_mail_command_names_the_checkpoint_as_the_attachment(world, tmp_path, monkeypatch):
    (mutt := tmp_path / "mutt").write_text('#!/bin/sh\n[ "$3" = -a ] && cp "$4" "to $6"')
    mutt.chmod(0o755), monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with world.home.config.open("a") as config:
        config.write(example("auditing", "# Mail"))
    assert checkpoint(world).stdout == (world.path / "to auditor@example.com").read_text()
