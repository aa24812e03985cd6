"""A check has its folder to itself, from the `done` until it ends."""

import json
from datetime import timedelta

import pytest
from support.world import eventually, is_alive

from coop_substrate.runner import checked_folders
from coop_substrate.runner.brakes import Brakes
from quartermaster.tick import checks

pytestmark = pytest.mark.slow

# A job or a check runs until the test removes the file `hold-NAME` from the home.
WAIT = 'while [ -e "$COOP_ROOT/../hold-{0}" ]; do sleep 0.02; done'
JOB = f'echo "job $COOP_TAG" >>log; sh -c "$(cat)"; {WAIT.format("job-$COOP_TAG")}'
CHECK = f'echo $$ >"$COOP_TAG.pid"; echo "check $COOP_TAG" >>log; {WAIT.format("$COOP_TAG")}; echo verdict >>log'


@pytest.fixture
def shop(live):
    """`ann` and `bob` share the folder `shop`, which `bob` reaches through a link. `cat` works in `other`."""
    (live.path / "shop").mkdir(), (live.path / "other").mkdir(), (live.path / "link").symlink_to("shop")
    for nick, folder in (("ann", "shop"), ("bob", "link"), ("cat", "other")):
        live.add(nick, runtime="command", command=JOB, dir=folder)
    live.configure_table("checks", slow=CHECK, broken="./missing")
    return live


def delegate(shop, nick, check="", job="true", hold=""):
    if hold:
        (shop.path / f"hold-{hold}").touch()
    shop.cli("delegate", nick, job, *(("--check", check) if check else ()))


def log(shop, folder="shop"):
    path = shop.path / folder / "log"
    return path.read_text().splitlines() if path.exists() else []


def running_check(shop):
    eventually(lambda: "check a-1" in log(shop))
    return int((shop.path / "shop/a-1.pid").read_text())


@pytest.mark.parametrize("second", ["ann", "bob"])
def test_nothing_starts_between_a_done_and_its_verdict(shop, second):
    shop.up("--no-web")
    delegate(shop, "ann", "slow", hold="a-1")
    if second == "bob":
        shop.until("a-1", "checking")
    delegate(shop, second)
    held = shop.until("a-2", "held")
    assert held["turn"] == "nobody"
    assert "a-1 is" in held["standing"]
    (shop.path / "hold-a-1").unlink()
    shop.until("a-2", "closed")
    assert log(shop) == ["job a-1", "check a-1", "verdict", "job a-2"]


@pytest.mark.parametrize("second", ["ann", "bob"])
def test_with_no_overseer_running_the_folder_waits_for_the_next_tick(shop, second):
    delegate(shop, "ann", "slow"), delegate(shop, second)
    shop.run_once("ann"), shop.run_once(second)
    assert log(shop) == ["job a-1"]
    shop.qm.tick(), shop.run_once(second)
    assert log(shop) == ["job a-1", "check a-1", "verdict", "job a-2"]


def test_a_done_in_mid_turn_reserves_the_folder_with_no_overseer_running(shop):
    delegate(shop, "ann", "slow", "coop reply a-1 done", hold="job-a-1"), delegate(shop, "bob")
    shop.start("coop", "run", "ann")
    shop.until("a-1", "checking")
    shop.run_once("bob")
    assert log(shop) == ["job a-1"]


def test_checked_work_that_is_still_under_way_keeps_nobody_out(shop):
    delegate(shop, "ann", "slow", hold="job-a-1"), delegate(shop, "bob")
    shop.start("coop", "run", "ann")
    eventually(lambda: log(shop))
    shop.run_once("bob")
    assert log(shop) == ["job a-1", "job a-2"]


@pytest.mark.parametrize("command", [("close", "a-1", "--cancel"), ("close", "a-1", "--accept")])
def test_closing_the_work_frees_the_folder_though_its_agent_is_not_running(shop, command):
    delegate(shop, "ann", "slow"), delegate(shop, "bob")
    shop.run_once("ann"), shop.cli(*command), shop.run_once("bob")
    assert log(shop) == ["job a-1", "job a-2"]


def test_a_check_that_goes_to_the_owner_frees_the_folder_for_good(shop):
    delegate(shop, "ann", "broken")
    shop.run_once("ann"), shop.qm.tick()
    delegate(shop, "ann"), delegate(shop, "bob")
    shop.run_once("ann"), shop.run_once("bob")
    assert log(shop) == ["job a-1", "job a-2", "job a-3"]


def test_an_agent_on_another_host_than_the_overseer_is_not_held(shop):
    delegate(shop, "ann", "slow"), delegate(shop, "bob")
    open(shop.home.coop.account_flag_path("ann"), "w").close()
    shop.run_once("ann"), shop.run_once("bob")
    assert log(shop) == ["job a-1", "job a-2"]


def test_a_check_waits_for_a_running_turn_and_goes_before_the_next(shop):
    shop.up("--no-web")
    delegate(shop, "bob", hold="job-a-1")
    eventually(lambda: log(shop))
    delegate(shop, "ann", "slow"), delegate(shop, "bob")
    shop.until("a-2", "checking")
    shop.qm.tick()
    assert log(shop) == ["job a-1", "job a-2"]
    (shop.path / "hold-job-a-1").unlink()
    shop.until("a-3", "closed")
    assert log(shop)[2:] == ["check a-2", "verdict", "job a-3"]


def test_a_slow_check_holds_up_no_other_folder(shop):
    shop.up("--no-web")
    delegate(shop, "ann", "slow", hold="a-1")
    running_check(shop)
    delegate(shop, "cat", "slow")
    assert shop.until("a-2", "closed")["checked"]


@pytest.mark.parametrize(
    "command",
    [("close", "a-1", "--cancel"), ("reassign", "a-1", "dot"), ("follow-up", "a-1", "--amend", "more"), ("down",)],
    ids=lambda command: command[0],
)
def test_a_check_does_not_outlive_its_work(shop, command):
    shop.add("dot"), shop.up("--no-web")
    delegate(shop, "ann", "slow", hold="a-1")
    pid = running_check(shop)
    shop.cli(*command)
    eventually(lambda: not is_alive(pid))
    assert "checked" not in shop.kinds()


def test_after_a_checker_is_killed_the_folder_waits_for_the_check_to_be_run_again(shop):
    delegate(shop, "ann", "slow", hold="a-1"), delegate(shop, "bob")
    shop.run_once("ann")
    checker = shop.start("qm", "tick")
    pid = running_check(shop)
    checker.kill()
    eventually(lambda: not is_alive(pid))
    (shop.path / "hold-a-1").unlink()
    shop.run_once("bob"), shop.qm.tick(), shop.run_once("bob")
    assert log(shop) == ["job a-1", "check a-1", "check a-1", "verdict", "job a-2"]


def test_a_wait_runs_the_check_that_holds_its_work_and_no_other(shop):
    delegate(shop, "ann", "slow"), delegate(shop, "bob"), delegate(shop, "cat", "slow", hold="a-3")
    shop.run_once("ann"), shop.run_once("cat"), shop.start("coop", "run", "bob")
    shop.cli("wait", "a-2", "--timeout", "30s")
    assert log(shop, "other") == ["job a-3"]


def test_a_turn_that_waits_for_checked_work_in_its_own_folder_does_not_deadlock(shop):
    delegate(shop, "bob", job="qm wait a-2", hold="job-a-2"), delegate(shop, "ann", "slow")
    shop.up("--no-web")
    eventually(lambda: len(log(shop)) == 2)
    (shop.path / "hold-job-a-2").unlink()
    assert shop.until("a-2", "closed")["checked"]


def test_a_turn_that_never_ends_after_its_done_goes_to_the_owner(shop, monkeypatch):
    delegate(shop, "ann", "slow", "coop reply a-1 done", hold="job-a-1")
    shop.start("coop", "run", "ann")
    shop.until("a-1", "checking")
    shop.qm.tick()
    assert shop.inbox() == []
    monkeypatch.setattr(checks, "LONGEST_WAIT_FOR_A_TURN", timedelta(0))
    shop.qm.tick()
    assert shop.inbox() == [("a-1", "check_failed")]
    assert "a turn of ann was still running" in shop.row()["standing"]


def test_a_terminal_is_checked_in_its_project_once_its_turn_has_ended(shop):
    def hook(event):
        shop.coop("pair", "hook", event, "--cli", "claude", input=json.dumps({"session_id": "s"}))

    shop.cli("agent", "attach", "pair", "--to", "claude", "--dir", str(shop.path / "shop"), "--yes")
    delegate(shop, "pair", "slow"), delegate(shop, "bob")
    hook("prompt"), shop.say("pair", "[a-1] done"), shop.qm.tick(), shop.run_once("bob")
    assert log(shop) == []
    hook("stop"), shop.qm.tick()
    assert log(shop) == ["check a-1", "verdict"]


def test_a_turn_in_the_mesh_is_kept_out_too(shop):
    delegate(shop, "ann", "slow"), shop.run_once("ann")
    roster = shop.rooms.roster
    with Brakes.open(shop.home.coop) as brakes:
        brake = brakes.admit_mesh_turn(roster.brakes, roster.agent("bob"), "t", 0, None)
    assert "a-1 is to be checked" in brake.why


def test_no_reservation_is_left_after_the_verdict(shop):
    delegate(shop, "ann", "slow"), shop.run_once("ann"), shop.qm.tick()
    assert checked_folders.reservations(shop.home.coop) == []
