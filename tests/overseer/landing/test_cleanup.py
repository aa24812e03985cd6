"""However a change ends, its work can be recovered, its processes end, and its secrets are in no event."""

import pytest
from support.changes import Shop
from support.repositories import commit, files_at, git, write
from support.world import is_alive

from coop_substrate.system import clock
from coop_substrate.workspaces import processes

pytestmark = pytest.mark.slow

WORK = {"committed": "one", "README.md": "two", "untracked": "three"}


def close(shop):
    shop.done("a-1", {}), shop.world.cli("land", "a-1")
    return "main"


def cancel(shop):
    shop.world.cli("close", "a-1", "--cancel"), shop.world.qm.tick()
    return shop.change().work.landing.removed.saved


def restart_and_cancel(shop):
    shop.world.qm.close(), shop.world.reopen(), shop.world.qm.tick()
    return cancel(shop)


def expire(shop):
    shop.world.say("bee", "[a-1] failed: too hard"), shop.world.qm.tick()
    shop.world.wait(days=31), shop.world.qm.tick()
    return shop.change().work.landing.removed.saved


@pytest.mark.parametrize("is_signing_broken", [pytest.param(False, marks=pytest.mark.lengthy), True])
@pytest.mark.parametrize("end", [close, cancel, restart_and_cancel, expire])
def test_an_edit_an_untracked_file_and_a_detached_commit_can_be_recovered(shop, end, is_signing_broken):
    git(folder := shop.folder(shop.world.ask()), "switch", "-q", "--detach")
    detached, _ = commit(folder, {"committed": "one"}), write(folder, WORK)
    if is_signing_broken:
        git(shop.repository, "config", "commit.gpgSign", "true"), git(shop.repository, "config", "gpg.program", "false")
    ref = end(shop)
    assert not folder.exists()
    assert WORK.items() <= files_at(shop.repository, ref).items()
    assert detached in git(shop.repository, "rev-list", ref)


def test_a_commit_outlasts_a_turn_that_does_nothing_and_a_sweep(shop):
    own = commit(shop.folder(shop.world.ask()), {"cart.py": ""})
    shop.world.say("bee", "[a-1] blocked: which currency?"), shop.world.cli("follow-up", "a-1", "Euros")
    shop.world.wait(days=31), shop.world.qm.tick(), shop.world.sweep(), shop.done("a-1", {})
    assert (shop.state(), shop.change().commit) == ("ready", own)


def test_a_workspace_that_has_become_a_link_is_not_taken_for_unchanged(shop, tmp_path):
    write(folder := shop.folder(shop.world.ask()), {"cart.py": ""})
    folder.symlink_to(folder.rename(tmp_path / "moved"))
    shop.world.say("bee", "[a-1] done: written"), shop.world.qm.tick()
    assert "replaced by a link" in shop.notices()[-1]


def test_a_cancel_ends_only_that_changes_server(shop):
    def serve(id):
        shop.folder(id)
        mark = processes.mark(shop.world.home.coop, shop.change(id).workspace())
        return shop.world.start("sleep", "600", env={processes.VARIABLE: str(mark)})

    servers = [serve(shop.world.ask()), serve(shop.world.ask())]
    cancel(shop)
    assert [is_alive(server.pid) for server in servers] == [False, True]


def test_a_secret_that_is_staged_and_printed_enters_no_event_or_room(world):
    shop, secret = Shop(world, check="cat key.local", reviewer="rev"), "made-up-for-this-test"
    (
        commit(shop.repository, {".worktreeinclude": "key.local\n"}),
        write(shop.repository, {"key.local": f"TOKEN={secret}"}),
    )
    git(shop.folder(world.ask()), "add", "-f", "key.local")
    assert shop.done("a-1", {"cart.py": ""}) == ["a-2"]
    stored = str(world.sql("SELECT data FROM events")) + str(world.footprint())
    assert ("[masked: from key.local]" in stored, secret in stored) == (True, False)


def test_saved_work_expires_by_its_own_projects_time(world):
    shop = Shop(world, keep="3650d")
    world.cli("project", "add", "docs", str(shop.repository), "--keep", "1d")
    for id, project in (("a-1", "shop"), ("a-2", "docs")):
        world.cli("delegate", "bee", "Add a cart", "--project", project), shop.folder(id), world.cli("discard", id)
    world.time = clock.now()  # By which git has dated the refs.
    world.wait(days=2), world.qm.tick()
    left = git(shop.repository, "for-each-ref", "--format=%(refname)", "refs/quartermaster")
    assert left == shop.change("a-1").work.landing.removed.saved
