"""A launched agent's turn in a project: its workspace is prepared and set up first, or the work stalls."""

import shutil
from pathlib import Path

import pytest
from support.project_turns import Shop
from support.repositories import add_remote, branches, git, write
from support.world import eventually, is_alive

from coop_substrate.runner import runner
from coop_substrate.workspaces import remotes, worktrees

pytestmark = pytest.mark.slow


def add_script(world, command, nick="bee"):
    world.add(nick, runtime="command", command=command, dir=".")


@pytest.fixture
def shop(live):
    """`bee` prints its folder, and a-1 waits for it."""
    add_script(live, "pwd")
    (made := Shop(live)).ask()
    return made


def test_the_turn_runs_in_the_workspace(shop):
    shop.run()
    assert shop.said("done") == [str(shop.folder())]


def test_a_program_that_the_workspace_lacks_stalls_with_what_to_do(live, shop):
    live.set_member("bee", command="./work.sh"), shop.run()
    assert "commit the program, or give its full path" in shop.said("stalled")[0]


def test_an_agent_whose_program_is_only_in_the_repository_claims_its_teams_work(live):
    shop = Shop(live, {"work.sh": "#!/bin/sh\necho worked\n"})
    for nick in ("ant", "bee"):
        live.add(nick, runtime="command", command="./work.sh", dir=".", room="crew", project="shop")
    live.ask(agent="crew"), shop.run()
    assert shop.said("done", room="crew") == ["worked"]


def test_work_in_no_project_still_runs_in_the_agents_dir(live, shop):
    shop.ask("a-2", project=""), shop.run()
    assert shop.said("done", "a-2") == [str(live.path)]


def test_a_review_runs_in_a_checkout_of_its_own(shop):
    shop.ask("a-2", change="a-1", review_of="a-1", commit=git(shop.repository, "rev-parse", "HEAD")), shop.run()
    assert shop.said("done", "a-2") == [str(shop.folder("a-1-review"))]


def test_the_setup_runs_once_for_all_the_turns_of_a_change(shop):
    shop.set_up_with("echo ran >>setups"), shop.run(), shop.tell("amend"), shop.run()
    assert ((shop.folder() / "setups").read_text(), len(shop.said("done"))) == ("ran\n", 2)


def test_preparing_counts_towards_no_cap(live, shop):
    live.set_member("bee", turns_per_hour=1), shop.run()
    assert shop.said("done")


def test_a_paused_agents_workspace_is_not_prepared(live, shop):
    live.cli("pause", "bee"), shop.run()
    assert not shop.folder().exists()


def test_a_pause_during_the_setup_holds_the_turn(live, shop):
    shop.set_up_with(f'echo \'{{"paused": ["bee"]}}\' >{shop.root.pauses}'), shop.run()
    assert "paused it" in shop.said("held")[0]


def test_an_amendment_during_the_setup_goes_into_the_first_turn(live, shop):
    live.set_member("bee", command="cat")
    shop.set_up_with("touch begun; until [ -e go ]; do sleep 0.02; done")
    with shop.running():
        eventually((shop.folder() / "begun").exists)
        shop.tell("amend", "in euros"), (shop.folder() / "go").touch()
        eventually(lambda: shop.said("done"))
    assert (shop.said("progress"), shop.said("done")) == ([], ["fix the total\n\namend: in euros"])


class TestAWorkspaceThatVanishes:
    @pytest.fixture
    def worked(self, live, shop):
        """Turn one has committed, turn two has done nothing, and the folder has been deleted."""
        identity = "-c user.name=bee -c user.email=bee@example.invalid"
        live.set_member("bee", command=f"echo fixed >total; git add total; git {identity} commit -qm Fix")
        shop.run()
        live.set_member("bee", command="pwd; cat total")
        shop.tell("amend"), shop.run()
        shutil.rmtree(shop.folder())
        shop.tell("amend", "once more")

    def test_it_is_rebuilt_with_its_commit_and_set_up_again(self, live, shop, worked):
        shop.set_up_with("echo again >>total"), shop.run()
        assert shop.said("done")[-1] == f"{shop.folder()}\nfixed\nagain"

    def test_if_it_cannot_be_rebuilt_the_turn_runs_nowhere_else(self, shop, worked):
        shutil.rmtree(shop.repository / ".git"), shop.run()
        assert (len(shop.said("stalled")), len(shop.said("done"))) == (1, 2)


class TestFailures:
    @pytest.fixture
    def shop(self, live):
        """`bee` is a model, and a-1 waits for it."""
        live.add_model("bee", "[a-1] done")
        (made := Shop(live)).ask()
        return made

    def test_a_failed_setup_stalls_with_its_output_before_any_model_runs(self, live, shop):
        shop.set_up_with("echo no such package >&2; exit 3"), shop.run()
        stall = "can't start: the setup of shop failed:\nno such package\n(exit status 3)"
        assert (shop.said("stalled"), live.prompts("bee")) == ([stall], [])

    def test_a_follow_up_tries_again_and_the_model_gets_the_request(self, live, shop):
        shop.set_up_with("exit 3"), shop.run()
        shop.set_up_with("true"), shop.tell("answer"), shop.run()
        assert "> fix the total" in live.prompts("bee")[0]

    def test_a_setup_that_hangs_stalls_at_its_timeout_with_its_output(self, shop):
        with open(shop.root.config, "a") as config:
            config.write('setup_timeout = "1s"\n')
        shop.hang_setup(), shop.run()
        assert "installing\n(stopped at its timeout" in shop.said("stalled")[0]

    def test_an_unknown_project_stalls(self, live, shop):
        shop.tell("cancel"), shop.ask("a-2", project="gone"), shop.run()
        stall = 'can\'t start: No project is called "gone". Known projects: shop.'
        assert (shop.said("stalled", "a-2"), live.prompts("bee")) == ([stall], [])


def test_an_included_file_is_there_for_the_setup_with_its_mode(live):
    add_script(live, "ls -l copy | cut -c1-10")
    shop = Shop(live, {".gitignore": ".env\n", ".worktreeinclude": ".env\n", "api/app.py": ""})
    write(shop.repository, {"api/.env": "KEY=1"}), (shop.repository / "api/.env").chmod(0o600)
    shop.set_up_with("cp -p api/.env copy"), shop.ask(), shop.run()
    assert shop.said("done") == ["-rw-------"]


class TestDuringASetup:
    @pytest.fixture
    def pid(self, shop):
        wait_for_pid = shop.hang_setup()
        with shop.running():
            yield wait_for_pid()

    def test_the_agent_is_at_work_in_the_workspace_and_not_in_its_dir(self, live, shop, pid):
        assert (shop.at_work_in(shop.folder()), shop.at_work_in(live.path)) == (["bee"], [])

    def test_a_cancel_ends_it(self, shop, pid):
        shop.tell("cancel")
        eventually(lambda: not shop.at_work_in(shop.folder()))
        assert (is_alive(pid), shop.said("stalled")) == (False, [])

    def test_a_watcher_is_told(self, live, pid):
        assert "bee is setting up the workspace for a-1." in live.cli("watch", "bee", "--once").stdout

    def test_other_work_is_queued(self, shop, pid):
        shop.ask("a-2"), shop.nudge()
        assert eventually(lambda: shop.said("queued", "a-2")) == ["behind a-1"]

    def test_a_long_one_holds_its_work(self, shop, pid, monkeypatch):
        monkeypatch.setattr(runner, "LONG_PREPARATION_SECONDS", 0), shop.nudge()
        assert eventually(lambda: shop.said("held")) == ["its workspace is being set up"]


def test_pausing_now_ends_the_setup_and_holds_the_work(live, shop):
    shop.ask("a-2", project="", priority="high")  # So that an earlier turn has run to its end.
    wait_for_pid, _ = shop.hang_setup(), live.start("coop", "run", "bee")
    pid = wait_for_pid()
    assert "Stopped bee's turn on a-1. It goes on after" in live.cli("pause", "bee", "--now").stdout
    eventually(lambda: shop.said("held"))
    assert not is_alive(pid)


def test_a_stopped_runner_ends_the_setup_and_the_next_one_does_the_work(shop):
    wait_for_pid = shop.hang_setup()
    with shop.running():
        pid = wait_for_pid()
    shop.set_up_with("true"), shop.run()
    assert (is_alive(pid), shop.said("stalled"), len(shop.said("done"))) == (False, [], 1)


class TestACrashDuringTheSetup:
    @pytest.fixture(autouse=True)
    def crashed(self, live, shop):
        wait_for_pid, process = shop.hang_setup(), live.start("coop", "run", "bee")
        pid = wait_for_pid()
        process.kill(), process.wait()
        eventually(lambda: not is_alive(pid))
        shop.set_up_with("true")

    def test_it_is_no_interrupted_job(self, shop):
        shop.run()
        assert (shop.said("stalled"), len(shop.said("done"))) == ([], 1)

    def test_work_cancelled_meanwhile_leaves_nobody_at_work(self, shop):
        shop.tell("cancel")
        with shop.running():
            shop.ask("a-2", project=""), shop.nudge()
            eventually(lambda: shop.said("done", "a-2"))
            assert not shop.at_work_in(shop.folder())


class TestOneAtATimeInAWorkspace:
    def test_a_running_turn_counts_for_its_workspace_only(self, live, shop):
        live.set_member("bee", command="touch begun; sleep 600")
        with shop.running():
            eventually((shop.folder() / "begun").exists)
            assert (shop.at_work_in(shop.folder()), shop.at_work_in(live.path)) == (["bee"], [])

    def test_whoever_takes_over_waits_for_the_last_agents_turn(self, live, shop):
        live.set_member("bee", command="touch begun; sleep 600"), add_script(live, "pwd", "ant")
        with shop.running():
            eventually((shop.folder() / "begun").exists)
            shop.ask(nick="ant"), shop.nudge()
            assert "bee is still at work" in eventually(lambda: shop.said("held", room="ant"))[0]
            shop.tell("handover")
            assert eventually(lambda: shop.said("done", room="ant")) == [str(shop.folder())]

    def test_a_turn_waits_while_the_host_has_the_workspaces_lock(self, live, shop):
        shop.run(), shop.tell("amend")
        lock = worktrees.lock(shop.root, worktrees.existing(shop.root)[0])
        lock.acquire(holder="a commit")
        with shop.running():
            eventually(lambda: shop.at_work_in(shop.folder()))
            shop.ask("a-2"), shop.nudge()
            eventually(lambda: shop.said("queued", "a-2"))
            assert len(shop.said("done")) == 1
            lock.release()
            eventually(lambda: len(shop.said("done")) == 2)


def test_24_agents_at_once_from_a_remote_tracking_base_get_24_worktrees_and_24_branches(live):
    nicks = {f"a-{number}": f"bee{number}" for number in range(1, 25)}
    for nick in nicks.values():
        add_script(live, "pwd", nick)
    shop = Shop(live, land="push")
    add_remote(shop.repository, live.path.parent / "remote.git")
    for tag, nick in nicks.items():
        shop.ask(tag, nick)
    with shop.running():
        done = [eventually(lambda tag=tag: shop.said("done", tag, nicks[tag]), pause=0.2)[0] for tag in nicks]
    on_branches = [git(Path(folder), "branch", "--show-current") for folder in done]
    assert on_branches == [f"qm/{tag}-1f3c" for tag in nicks]
    assert sorted(branches(shop.repository)) == sorted(["main", *on_branches])


class TestInAProjectThatPushes:
    @pytest.fixture
    def pushing(self, live):
        """`bee` prints the subject of the commit that it starts from. The remote has one more than was fetched."""
        add_script(live, "git log -1 --format=%s")
        (made := Shop(live, land="push")).ask()
        remote = add_remote(made.repository, live.path.parent / "shop.git")
        git(
            remote,
            "update-ref",
            "refs/heads/main",
            git(remote, "commit-tree", "main^{tree}", "-p", "main", "-m", "Newer"),
        )
        return made

    def test_work_starts_from_the_remotes_tip(self, pushing):
        pushing.run()
        assert pushing.said("done") == ["Newer"]

    def test_with_no_remote_it_starts_from_the_last_fetch(self, live, pushing):
        git(pushing.repository, "remote", "set-url", "origin", live.path / "gone"), pushing.run()
        assert pushing.said("done") == ["Start"]

    def test_a_remote_that_hangs_is_not_waited_for(self, live, pushing, monkeypatch):
        monkeypatch.setattr(remotes, "BRIEF_FETCH_SECONDS", 0.05)
        hang = f"until [ -e {live.path}/go ]; do sleep 0.05; done; git upload-pack"
        git(pushing.repository, "config", "remote.origin.uploadpack", hang)
        try:
            pushing.run()
        finally:
            (live.path / "go").touch()
        assert pushing.said("done") == ["Start"]
        eventually(lambda: git(pushing.repository, "log", "-1", "--format=%s", "origin/main") == "Newer")
