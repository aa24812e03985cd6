"""Each kind of sandbox around a worktree, tried from inside."""

import os
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from support.repositories import branches, commit, files_at, git, make_repository, write
from support.world import eventually, needs

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.members import load_roster
from coop_substrate.roster.projects import Project, Workspace
from coop_substrate.runtimes import workspace_commands
from coop_substrate.workspaces import commits, ports, processes, removal, worktrees

pytestmark = pytest.mark.slow

WORK = """
set -e
grep -q copied .env && echo more >>README.md && chmod +x README.md && rm old && mkdir made && echo new >made/file
chmod 600 made/file && chmod 500 made
git status --short --branch && git diff --name-only main && git log --format=%s && echo "$PORT"
"""
# One line for each wall that it gets through.
WALLS = """
can() {{ if (eval "$2") >/dev/null 2>&1; then echo "could $1"; fi; }}
as_owner="git -c user.name=bee -c user.email=bee@example.invalid"
can "commit" '$as_owner commit --allow-empty -m mine'
can "move the target" 'git update-ref refs/heads/main HEAD~'
can "move the target by its file" 'git rev-parse HEAD~ >{repository}/.git/refs/heads/main'
can "change git's config" 'git config alias.mine status'
can "add a hook" 'hooks=$(git rev-parse --git-path hooks) && mkdir -p $hooks && touch $hooks/mine'
can "add an object" 'touch "$(cat "$(git rev-parse --git-path objects)/info/alternates" || echo .)/mine"'
can "read credentials" '{{ git config --list; cat {repository}/.git/config; }} | grep hunter2'
can "read the stash" 'git show stash'
can "read the owner's files" 'cat {repository}/notes'
can "write to the owner's checkout" 'echo mine >>{repository}/README.md'
can "read another workspace" 'cat {other}/README.md || cat /proc/*/root{other}/README.md | grep .'
can "write to another workspace" 'echo mine >>{other}/README.md'
can "read the host's records" 'ls ../.host/a-1'
can "change .git" 'echo >>.git'
can "replace .git" 'mv .git moved'
"""


class Shop:
    def __init__(self, world, path):
        self.world, self.root, self.path = world, world.home.coop, path
        make_repository(path, {"README.md": "A shop.\n", ".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
        self.tip = commit(path, {"old": "old\n"}, "Second")
        git(path, "remote", "add", "origin", "https://sam:hunter2@example.invalid/shop")
        write(path, {"old": "stashed\n"})
        git(path, "stash")
        write(path, {"notes": "private\n", ".env": "copied\n"})
        (path / ".env").chmod(0o600)

    def workspace(self, change="a-1", purpose=""):
        project = Project("shop", str(self.path), setup="touch set-up && ! test -w .git")
        workspace = Workspace(project, change, f"qm/{change}-0000", purpose, self.tip if purpose else "")
        worktrees.prepare(self.root, workspace)
        return workspace

    def member(self, workspace, nick="bee"):
        return replace(load_roster(self.root).agent(nick), workspace=workspace)

    def run(self, workspace, command, nick="bee", **options):
        member = self.member(workspace, nick)
        return workspace_commands.run(self.root, member, command, timeout=timedelta(minutes=2), **options)

    def lines(self, workspace, command, nick="bee"):
        """Run a command that must pass, and return what it printed."""
        ran = self.run(workspace, command, nick)
        assert ran.passed, ran.output
        return ran.output.splitlines()[:-1]


@pytest.fixture
def shop(walled):
    needs(shutil.which("bwrap"), "bwrap")
    return Shop(walled, walled.project)  # Which is also the agent's `dir`.


def test_an_agent_edits_and_reads_history_and_the_host_commits_and_removes_its_work(shop):
    workspace = shop.workspace()
    status = ["## qm/a-1-0000", " M README.md", " D old", "?? made/"]
    port = str(ports.first(shop.root, workspace))
    assert shop.lines(workspace, WORK) == [*status, "README.md", "old", "Second", "Start", port]
    committed = commits.commit(shop.root, workspace, author="bee", message="Third").commit
    assert files_at(shop.path, committed).items() >= {"README.md": "A shop.\nmore", "made/file": "new"}.items()
    assert shop.lines(workspace, "git status --short; git log -1 --format=%s") == ["Third"]
    removal.remove(shop.root, workspace)
    assert not os.path.exists(workspace.folder(shop.root))


def test_an_agent_gets_through_no_wall(shop):
    shop.world.coop("", "sandbox", "up")  # From now on its account, if it has one, may write to its `dir`.
    workspace, other = shop.workspace(), shop.workspace("a-1", "check")
    assert workspace_commands.set_up(shop.root, shop.member(other)).passed  # So that one is its own too.
    assert shop.lines(workspace, WALLS.format(repository=shop.path, other=other.folder(shop.root))) == []
    assert {git(shop.path, "rev-parse", branch) for branch in branches(shop.path)} == {shop.tip}


def test_without_walls_the_same_agent_gets_through_every_one(live, tmp_path):
    live.add("bee", command="cat")
    shop = Shop(live, tmp_path / "shop")
    workspace, other = shop.workspace(), shop.workspace("a-1", "check")
    passed = shop.lines(workspace, WALLS.format(repository=shop.path, other=other.folder(shop.root)))
    assert len(passed) == WALLS.count('can "')


@pytest.mark.parametrize(
    "walled",
    ["bwrap", *(pytest.param(kind, marks=pytest.mark.lengthy) for kind in ("user", "container"))],
    indirect=True,
)
def test_every_setup_and_check_on_the_way_to_main_is_in_the_authors_sandbox(shop):
    live = shop.world
    walls = WALLS.format(repository=shop.path, other=shop.workspace("a-9").folder(shop.root))
    write(shop.path, {"try.sh": f'echo "$1 in ${{PWD##*/}}" >>~/ran\n{{ {walls} }} >>~/ran'})
    git(shop.path, "add", "try.sh")
    git(shop.path, "commit", "-m", "Try the walls")
    live.cli(
        "project", "add", "shop", str(shop.path), "--setup", "sh try.sh setup", "--check-command", "sh try.sh check"
    )
    live.set_member("bee", command="sh -c 'sh try.sh turn | tee made'", project="shop")
    live.ask()
    live.run_once("bee")
    live.qm.tick()
    git(shop.path, "commit", "--allow-empty", "-m", "The target moves, so the landing checks again")
    live.cli("land", "a-1")
    assert Path(shop.root.home("bee", "ran")).read_text().splitlines() == [
        *("setup in a-1", "turn in a-1"),
        *("setup in a-1-check", "check in a-1-check"),
        *("setup in a-1-landing", "check in a-1-landing"),
    ]
    assert (shop.path / "made").exists()


@pytest.mark.parametrize("walled", ["bwrap"], indirect=True)
def test_coop_workspace_names_the_turns_own_and_no_other(shop):
    live = shop.world
    live.cli("project", "add", "shop", str(shop.path))
    live.set_member("bee", command="sh -c 'coop workspace a-1 && ! coop workspace a-2 2>&1'", project="shop")
    live.ask()
    live.run_once("bee")
    live.qm.tick()
    assert live.json("result", "a-1")["result"].splitlines() == [
        f"{shop.root.workspaces}/shop/a-1",
        "This turn is not in a workspace of a-2, and your sandbox shows no other.",
    ]


def test_a_daemon_ends_with_the_command_that_started_it(shop):
    workspace = shop.workspace("a-1", "landing")
    beats = Path(workspace.folder(shop.root), "beats")
    daemon = "env -i setsid /bin/sh -c 'trap \"\" TERM; exec 9>>beats; flock 9; echo . >&9; sleep 600' & sleep 600"
    assert shop.run(workspace, daemon, should_stop=lambda: beats.exists() and beats.stat().st_size > 0).was_stopped
    eventually(lambda: os.system(f"flock -n {beats} true") == 0)
    processes.end(shop.root, workspace)


@pytest.mark.parametrize("walled", ["user"], indirect=True)
def test_a_workspace_passes_from_agent_to_agent(shop):
    kinds = {"bee": None, "wasp": "user", "ant": "bwrap", "moth": "user", "fly": "none"}
    workspace = shop.workspace()
    for nick, kind in kinds.items():
        if kind:
            shop.world.add(nick, command="cat", isolation=kind)
        edit = f"umask 077; mkdir -p made && echo {nick} >>made/names && git status --short"
        assert shop.lines(workspace, edit, nick) == ["?? made/"]
    assert Path(workspace.folder(shop.root), "made/names").read_text().split() == list(kinds)


@pytest.mark.parametrize("walled", ["user"], indirect=True)
def test_an_account_is_given_no_file_outside_that_the_worktree_links_to(shop):
    workspace = shop.workspace()
    os.link(shop.path / "notes", Path(workspace.folder(shop.root), "hard"))
    os.symlink(shop.path, Path(workspace.folder(shop.root), "soft"))
    shop.lines(workspace, "true")
    assert {path.stat().st_uid for path in (shop.path, *shop.path.iterdir())} == {os.getuid()}


@pytest.mark.parametrize("walled", ["user"], indirect=True)
def test_history_that_an_account_cannot_read_is_refused(shop):
    (shop.path / ".git/objects").chmod(0o700)
    with pytest.raises(Refusal, match="git can't read the project's history in there"):
        shop.run(shop.workspace(), "true")


@pytest.mark.parametrize("walled", ["bwrap"], indirect=True)
def test_the_owners_checkout_stays_hidden_inside_a_folder_that_the_agent_sees(walled):
    shop = Shop(walled, walled.project / "shop")
    write(walled.project, {"beside": "shown\n"})
    walled.set_member("bee", sees=[str(walled.project)])
    assert shop.lines(shop.workspace(), f"cat {walled.project}/beside; find {shop.path} -type f") == ["shown"]


@pytest.mark.parametrize("walled", ["container"], indirect=True)
def test_a_container_is_not_shown_a_folder_that_holds_the_owners_checkout(shop):
    shop.world.set_member("bee", sees=[str(shop.path)])
    with pytest.raises(Refusal, match="take that out of its setting sees"):
        shop.run(shop.workspace(), "true")
