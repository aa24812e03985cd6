"""The night: a goal of twelve steps on a real library, through every ordinary accident, with the owner acting twice.

The story is the same for any agents. This module runs it with `command` agents, and `tests/real/` with the real CLIs.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import tomlkit
from support import library
from support.landing_audit import audit
from support.proofs import prove, public_key
from support.repositories import ISOLATED, files_at, git, write
from support.world import World

from coop_substrate.runner import turn_record
from simulation import night_work
from simulation.kills import start_up
from simulation.night_work import IN_README, MEETS_LIMIT, REVIEWER, STEPS
from simulation.receipts import QM, events

PROGRAM = shlex.join([sys.executable, "-P", night_work.__file__])
PATIENCE_SECONDS = 600
CHANGES = {step.name: f"a-{number}" for number, step in enumerate(STEPS, 1)}
# A turn that is cut off waits for the owner. So each kill comes where the plan has narrowed to one step and no turn
# runs: in a commit's check, in a landing's check, and during the usage limit. Programs have no such limit, so theirs is
# in a third check. The check counts its runs for each change, and in those that `kills` lists it waits to be killed.
KILLED_CHECKS = (f"{CHANGES['initials']} 1", f"{CHANGES['route']} 2", f"{CHANGES[MEETS_LIMIT]} 1")
CHECK = f"""
echo "$COOP_CHANGE" >>"$1/checks"
run="$COOP_CHANGE $(grep -cx "$COOP_CHANGE" "$1/checks")"
if grep -qx "$run" "$1/kills"; then touch "$1/$run"; sleep {PATIENCE_SECONDS}; fi
{library.SUITE}
"""


def add_commands(world):
    """Add the night's agents, as programs."""
    for nick in ("ann", "bob", "cy"):
        world.add(nick, runtime="command", command=f"{PROGRAM} --as-command", dir=".", project="inflection")
    world.add(REVIEWER, runtime="command", command=f"{PROGRAM} --as-command", dir=".")


def play(world, folder, add_agents, *, meets_limit):
    """Run the night in a new home and audit it. Return what was counted, or raise AssertionError."""
    repository = library.make_repository(folder / "inflection")
    kills = "\n".join(KILLED_CHECKS[:2] if meets_limit else KILLED_CHECKS)
    write(folder, {"check.sh": CHECK, "kills": kills, "plan.toml": _plan()})
    check = shlex.join(["sh", str(folder / "check.sh"), str(folder)])
    world.cli("project", "add", "inflection", str(repository), "--check-command", check, "--land", "auto")
    add_agents(world)
    world.cli("project", "set", "inflection", "--reviewer", REVIEWER)
    _run(world, folder, meets_limit)
    written = {CHANGES[step.name]: {path: text.rstrip("\n") for path, text in step.files.items()} for step in STEPS}
    counts = audit(world, repository, written, check=library.SUITE)
    assert counts["changes landed"] == len(STEPS)
    _check_the_accidents(world, repository)
    counts["commits whose proof verifies with no home"] = _check_proofs(world, repository, folder)
    return counts


def _plan():
    steps = [{"name": step.name, "agent": step.agent, "request": step.request, "after": step.after} for step in STEPS]
    return tomlkit.dumps({"title": "Twelve more inflections", "step": steps})


def _run(world, folder, meets_limit):
    """Take the goal to its end. All that the owner does is here."""
    with ExitStack() as running:
        server = start_up(world.path, running)
        world.cli("goal", "add", str(folder / "plan.toml"))
        world.cli("goal", "start", "g-1")
        _until(world, (folder / KILLED_CHECKS[0]).exists)
        server = _kill_and_start(world, server, running)

        (request,) = _until(world, world.inbox, may_ask=True)
        world.cli(*{"permission": ("allow", request[0]), "question": ("answer", request[0], "yes")}[request[1]])
        _until(world, (folder / KILLED_CHECKS[1]).exists)
        server = _kill_and_start(world, server, running)

        _until(world, lambda: _is_paused(world) if meets_limit else (folder / KILLED_CHECKS[2]).exists())
        server = _kill_and_start(world, server, running)

        _until(world, lambda: len(events(world.path, "workspace_removed")) >= len(STEPS))
        world.cli("wait", "g-1", "--timeout", "1m")
        server.terminate()
        assert server.wait(PATIENCE_SECONDS) == 0
    assert world.inbox() == []


def _until(world, check, may_ask=False):
    """Wait until `check` gives something, and return that. Fail at once if the owner is needed meanwhile."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := check()):
        is_stuck = time.monotonic() > deadline or (not may_ask and world.inbox())
        assert not is_stuck, world.cli("digest").output + (world.path.parent / "up.log").read_text()
        time.sleep(0.5)
    return found


def _is_paused(world):
    """Say whether the last step has met its limit, and the turn that met it is over."""
    has_paused = any(row["state"] == "paused" for row in world.qm.assignments()["open"])
    return has_paused and not turn_record.has_spare(world.home.coop, night_work.step_of(CHANGES[MEETS_LIMIT]).agent)


def _kill_and_start(world, server, running):
    server.kill()
    assert server.wait() == -signal.SIGKILL, "qm up had stopped by itself"
    log = (world.path.parent / "up.log").read_text()
    assert "Traceback" not in log, log
    return start_up(world.path, running)


def _check_the_accidents(world, repository):
    """Check that each accident happened once, where the plan put it, and that main has what came of it."""
    setbacks = {
        name: [fact["text"] for fact in world.json("why", landed)["evidence"] if fact["kind"] == "setback"]
        for name in CHANGES
        for landed in [git(repository, "rev-list", "-1", "main", "--", f"inflection/{name}.py")]
    }
    (rejection,) = setbacks.pop("foreign_key")
    assert "it has no docstring" in rejection
    (conflict,) = (text for name in IN_README for text in setbacks.pop(name))
    assert "README.rst" in conflict
    ((failed, check),) = ((id, data) for id, data in events(world.path, "checked") if not data.get("passed"))
    assert failed == CHANGES["words"]
    assert "test_words.py" in check["output"]
    (failed_check,) = setbacks.pop("words")
    assert "test_words.py" in failed_check
    assert not any(setbacks.values()), setbacks
    files = files_at(repository)
    assert sorted(files["README.rst"].splitlines()[-2:]) == [f"See also inflection.{n}." for n in sorted(IN_README)]
    assert files["VERSION"] == library.VERSION


def _check_proofs(world, repository, folder):
    """Follow each new commit to its change, and verify that change's proof with the home gone. Return their number."""
    commits = git(repository, "rev-list", "--min-parents=1", "main").split()
    changes = {commit: world.json("why", commit)["id"] for commit in commits}
    assert set(changes.values()) == set(CHANGES.values())
    (auditor := folder / "auditor").mkdir()
    for change in CHANGES.values():
        shutil.move(prove(world, change), auditor / change)
    write(auditor, {"key.txt": public_key(world)})
    hidden = world.path.rename(folder / "hidden")
    try:
        for change in CHANGES.values():
            verify = [*QM, "journal", "verify-proof", change, "--key", "key.txt", "--json"]
            proved = subprocess.run(verify, cwd=auditor, env={}, capture_output=True, text=True)
            assert proved.returncode == 0, proved.stdout + proved.stderr
            # A rebase renames a change's earlier commits. The hash of the one that landed covers them.
            (landed,) = re.findall(r"landed_commit\W+(\w{40})", (auditor / change).read_text())
            covered = git(repository, "rev-list", landed).split()
            assert all(commit in covered for commit in commits if changes[commit] == change)
    finally:
        hidden.rename(world.path)
    return len(commits)


def play_with_commands(folder):
    library.fetch()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with patch.dict(os.environ, ISOLATED, PATH=path), World(folder / "home", stopped_clock=False) as world:
        return play(world, folder, add_commands, meets_limit=False)


if __name__ == "__main__":
    scratch = Path(tempfile.mkdtemp(prefix="qm-night-"))
    print(f"Working in {scratch}, which is kept if the run fails.", flush=True)
    for what, count in play_with_commands(scratch).items():
        print(f"{count:>10,}  {what}")
    shutil.rmtree(scratch)
