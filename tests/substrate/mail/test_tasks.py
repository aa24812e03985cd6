from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mail import files, text_of

from coop_substrate.mail import tasks
from coop_substrate.system.front_matter import Document


class TestTasks:
    def test_a_change_of_state_is_a_rename_and_the_counter_covers_every_folder(self, world):
        world.coop("bee", "task", "open", "Index the old archive, all of it, today", "--priority", "urgent")
        world.coop("bee", "task", "block", "1", "the 2025 folder\nis missing")
        blocked = text_of(world, "bee/issues/blocked/001-index-the-old-archive-all-of.md")
        assert "\npriority: urgent\n" in blocked
        assert "\nblocked_on: the 2025 folder is missing\n" in blocked
        world.coop("bee", "task", "unblock", "001", "found")
        world.coop("bee", "task", "close", "1", "-", input="1,200 files")
        world.coop("bee", "task", "open", "日本語", "--parent", "1", "--plan", "slowly")
        assert files(world) == ["bee/issues/done/001-index-the-old-archive-all-of.md", "bee/issues/open/002-task.md"]
        done = text_of(world, files(world)[0])
        assert "blocked_on" not in done
        assert "\nclosed: " in done
        assert done.endswith("1,200 files\n")
        assert world.coop("bee", "task", "list") == "002 open    日本語\n"

    @pytest.mark.parametrize(
        ("arguments", "code"),
        [
            (["close", "9"], "unknown_id"),
            (["close", "../../keys/sam"], "unknown_id"),
            (["unblock", "2"], "not_blocked"),
            (["block", "2", " "], "empty_text"),
            (["block", "1", "x"], "already_closed"),
            (["open", " "], "empty_text"),
            (["list", "--agent", "ghost"], "unknown_agent"),
        ],
    )
    def test_a_refusal_changes_nothing(self, world, arguments, code):
        for command in (["open", "one"], ["close", "1"], ["open", "two"]):
            world.coop("bee", "task", *command)
        before = {path: text_of(world, path) for path in files(world)}
        assert world.coop("bee", "task", *arguments, "--json", status=1)["code"] == code
        assert {path: text_of(world, path) for path in files(world)} == before

    def test_tasks_opened_at_once_get_numbers_of_their_own(self, world):
        def add(title):
            with tasks.own_folder(world.home.coop, "bee") as own:
                return tasks.number_of(tasks.Queue(world.home.coop, "bee", own).add(title, {}).name)

        with ThreadPoolExecutor(8) as threads:
            assert sorted(threads.map(add, "abcdefghijklmnop")) == list(range(1, 17))

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
    def test_a_file_written_by_hand_is_read_as_it_is_and_keeps_its_keys(self, world, encoding):
        folder = world.path / "coop/mail/bee/issues/open"
        folder.mkdir(parents=True)
        written = '---\n# mine\nPriority: "Urgent"\nmood: calm\ntags:\n  - a\n---\n# Café menu\n'
        (folder / "7-menu.md").write_bytes(written.replace("\n", "\r\n").encode(encoding))
        (folder / "jottings.md").write_text("no front matter")
        (folder / "link.md").symlink_to(world.home.coop.key("sam"))
        team = world.json("team")
        assert [(row["title"], bool(row["trouble"])) for row in team["open"]] == [
            ("Café menu", False),
            ("jottings", False),
            ("link", True),
        ]
        assert [row["number"] for row in team["urgent"]] == [7]
        world.coop("bee", "task", "close", "7")
        assert '# mine\nPriority: "Urgent"\nmood: calm\ntags:\n  - a\n' in text_of(world, "bee/issues/done/7-menu.md")

    def test_a_readme_is_no_task(self, world):
        world.coop("bee", "task", "open", "Index the archive")
        (world.path / "coop/mail/bee/issues/open/README.md").write_text("# What this folder is for")
        assert [row["title"] for row in world.json("team")["open"]] == ["Index the archive"]

    def test_bytes_that_are_not_utf_8_survive_a_move(self, world):
        (folder := world.path / "coop/mail/bee/issues/open").mkdir(parents=True)
        (folder / "001-menu.md").write_bytes(b"# Caf\xe9")
        (folder / "notes.md").touch()
        assert world.coop("bee", "task", "close", "12345678901", "--json", status=1)["code"] == "unknown_id"
        world.coop("bee", "task", "close", "1")
        assert b"# Caf\xe9" in (folder.parent / "done/001-menu.md").read_bytes()
        assert "Caf" in world.cli("team").stdout

    @given(st.text(), st.text())
    def test_no_value_breaks_out_of_its_line_and_no_text_breaks_the_reader(self, text, value):
        document = Document(text)
        document.set("blocked_on", f"x {value} x")
        assert Document(str(document)).get("blocked_on") == " ".join(f"x {value} x".split())
