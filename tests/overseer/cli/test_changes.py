"""`qm changes`, `qm diff` and `qm workspace`, on real git."""

import subprocess

import pytest
from support.changes import Shop
from support.repositories import git, write
from support.terminal import on_a_terminal

from quartermaster.cli.patches import for_terminal
from quartermaster.tools.owner import changes as actions

HOSTILE = b"\x1b]0;title\x07 \x9b31m caf\xe9 \xe2\x80\xae \xe2\x80\x8b hidden\rshown\r\n"


def listed(world, *keys, flags=()):
    return [tuple(row[key] for key in keys) for row in world.json("changes", *flags)["changes"]]


def test_with_no_project_the_list_says_how_to_add_one(world):
    assert "qm project add" in world.cli("changes").stderr


@pytest.mark.parametrize("command", ["diff", "workspace"])
def test_work_in_no_project_has_no_change(world, command):
    assert world.json(command, world.ask(), status=1)["code"] == "no_change"


@pytest.mark.slow
class TestTheList:
    def test_each_has_its_place_in_the_queue_or_its_next_step(self, shop):
        world = shop.world
        shop.make({"one": ""}), shop.make({"two": ""}, priority="urgent"), shop.make({"three": ""}), world.ask()
        world.qm.as_owner("land", id="a-1"), world.qm.as_owner("land", id="a-2")
        assert listed(world, "id", "state", "position", "turn") == [
            ("a-1", "landing", 2, "overseer"),
            ("a-2", "landing", 1, "overseer"),
            ("a-3", "ready", None, "owner"),
            ("a-4", "working", None, "agent"),
        ]
        assert listed(world, "next_step")[2][0].startswith(f"qm land a-3 --commit {shop.change('a-3').commit[:10]}")

    @pytest.mark.lengthy
    def test_it_says_why_a_landing_waits(self, auto):
        write(auto.repository, {"README.md": "Mine.\n"})
        auto.make({"README.md": "Theirs.\n"})
        assert "README.md" in listed(auto.world, "standing")[0][0]

    def test_what_is_over_is_listed_only_with_all(self, shop):
        shop.world.cli("discard", shop.world.ask())
        assert (listed(shop.world, "id"), listed(shop.world, "state", flags=["--all"])) == ([], [("discarded",)])

    @pytest.mark.lengthy
    def test_a_reviewers_question_is_the_owners_turn(self, world):
        Shop(world, reviewer="rev", check="").make({"cart.py": ""})
        world.say("rev", "[a-2] blocked: which spec?")
        assert listed(world, "state", "turn", "next_step")[0][:2] == ("in_review", "owner")


@pytest.mark.slow
class TestDiff:
    @pytest.fixture
    def hostile(self, world):
        shop = Shop(world, check="")
        folder = shop.folder(world.ask())
        (folder / "text").write_bytes(HOSTILE), (folder / "picture").write_bytes(b"\0\x1b[2J")
        shop.done("a-1", {})
        return shop

    def test_piped_it_is_gits_own_patch_byte_for_byte(self, hostile):
        ours = subprocess.check_output(["qm", "diff", "a-1"], env=hostile.world.env())
        assert HOSTILE in ours
        assert ours == subprocess.check_output(["git", "diff", "main", hostile.change().commit], cwd=hostile.repository)

    def test_on_a_terminal_it_is_paged_in_colour_and_nothing_in_it_acts(self, hostile):
        shown = on_a_terminal(hostile.world, "diff", "a-1", PAGER="sed s/^/paged:/")
        added = r"+<U+001B>]0;title<U+0007> \x9b31m caf\xe9 <U+202E> <U+200B> hidden<U+000D>shown"
        assert f"paged:\x1b[32m{added}\x1b[0m\x1b[7m^M\x1b[0m\n" in shown
        assert "Binary files /dev/null and b/picture differ" in shown

    @pytest.mark.lengthy
    def test_a_pager_may_quit_before_the_end(self, shop):
        write(shop.folder(shop.world.ask()), {"long": "line\n" * 100_000})
        assert on_a_terminal(shop.world, "diff", "a-1", PAGER="head -1", NO_COLOR="1").startswith("diff --git a/long")

    def test_open_work_is_shown_as_it_stands_and_is_left_alone(self, shop):
        write(folder := shop.folder(shop.world.ask()), {"draft": "half\n"})
        result = shop.world.json("diff", "a-1", "--stat")
        assert (result["committed"], result["diff"].split("\n")[0]) == (False, " draft | 1 +")
        assert git(folder, "status", "--short") == "?? draft"

    @pytest.mark.lengthy
    def test_done_work_is_shown_as_it_would_land(self, shop):
        write(shop.folder(shop.make({"cart.py": ""})), {"later": ""})
        assert [file["path"] for file in shop.world.json("diff", "a-1")["files"]] == ["cart.py"]

    def test_only_the_json_of_a_long_one_is_cut(self, shop, monkeypatch):
        monkeypatch.setattr(actions, "MOST_DIFF_BYTES", 200)
        write(shop.folder(shop.world.ask()), {"long": "line\n" * 100})
        assert shop.world.json("diff", "a-1")["truncated"]
        assert shop.world.cli("diff", "a-1").stdout.count("+line\n") == 100


def test_a_removed_line_that_looks_like_a_heading_is_red(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    patch = [b"--- a/x\n", b"@@ -1 +0,0 @@\n", b"--- a/x\n", b"diff --git a/y b/y\n", b"+++ b/y\n"]
    assert [line[2:].partition("m")[0] for line in for_terminal(patch)] == ["1", "36", "31", "1", "1"]


@pytest.mark.slow
class TestWorkspace:
    def test_it_prints_just_the_folder(self, shop):
        folder = shop.folder(shop.world.ask())
        assert shop.world.cli("workspace", "a-1").stdout == f"{folder}\n"

    def test_before_it_is_made_nothing_is_printed_for_cd(self, shop):
        refused = shop.world.cli("workspace", shop.world.ask(), status=1)
        assert (refused.stdout, "no workspace yet" in refused.stderr) == ("", True)

    def test_saved_work_that_has_expired_is_not_offered(self, shop):
        write(shop.folder(shop.world.ask()), {"draft": ""}), shop.world.cli("discard", "a-1")
        git(shop.repository, "update-ref", "-d", shop.world.json("workspace", "a-1", status=1)["saved"])
        assert "has expired" in shop.world.cli("workspace", "a-1", status=1).stderr
        assert shop.world.json("diff", "a-1", status=1)["code"] == "work_gone"


@pytest.mark.slow
class TestAroundAChange:
    def test_show_result_and_the_inbox_lead_to_its_diff(self, shop):
        shop.make({"cart.py": ""})
        for command in (["show", "a-1"], ["result", "a-1"], ["inbox"]):
            assert "qm diff a-1" in shop.world.cli(*command).output

    def test_its_project_is_neither_removed_nor_given_another_target(self, shop):
        shop.world.ask(), git(shop.repository, "branch", "next")
        for command in (["remove", "shop"], ["set", "shop", "--target", "next"]):
            assert shop.world.json("project", *command, status=1)["changes"] == ["a-1"]

    @pytest.mark.parametrize("after", [[], ["--after", "a-1"]], ids=["at once", "deferred"])
    def test_an_empty_project_keeps_a_request_out_of_its_agents_own(self, shop, after):
        world = shop.world
        world.ask(agent="rev"), world.cli("delegate", "bee", "Say hello", "--project", "", *after)
        world.say("rev", "[a-1] done"), world.qm.tick(), world.say("bee", "[a-2] done: hello")
        assert [world.row("a-2")[key] for key in ("project", "accepted")] == [None, True]

    def test_waiting_for_it_follows_the_redo_of_failed_work(self, auto):
        world = auto.world
        world.say("bee", f"[{world.ask()}] failed: no"), world.cli("redo", "a-1"), auto.done("a-2", {"cart.py": ""})
        assert "a-1 landed on main" in world.cli("wait", "a-1").stderr

    def test_python_names_the_project(self, shop):
        assert shop.world.row(shop.world.ask(agent="rev", project="shop"))["project"] == "shop"

    @pytest.mark.lengthy
    def test_one_that_changed_nothing_is_not_said_to_be_discarded(self, shop):
        assert "nothing to discard" in shop.world.cli("discard", shop.make({})).stdout

    def test_a_rework_is_told_the_done_once(self, shop):
        shop.world.cli("redo", shop.make({"cart.py": ""}), "Again")
        assert shop.terms("a-2").request.count("done: written") == 1
