"""Each agent's own tasks and mail, and the owner's view of them."""

import email
import email.policy
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coop_substrate.front_matter import Document
from coop_substrate.mail import letters, tasks


def files(world, pattern="*/issues/*/*"):
    return sorted(str(path.relative_to(world.path / "coop/mail")) for path in (world.path / "coop/mail").glob(pattern))


def text_of(world, path):
    return (world.path / "coop/mail" / path).read_text()


class TestTasks:
    def test_a_change_of_state_is_a_rename_and_the_counter_covers_every_folder(self, world):
        world.coop("bee", "task", "open", "Index the old archive, all of it, today", "--priority", "urgent")
        world.coop("bee", "task", "block", "1", "the 2025 folder\nis missing")
        blocked = text_of(world, "bee/issues/blocked/001-index-the-old-archive-all-of.md")
        assert "\npriority: urgent\n" in blocked and "\nblocked_on: the 2025 folder is missing\n" in blocked
        world.coop("bee", "task", "unblock", "001", "found")
        world.coop("bee", "task", "close", "1", "-", input="1,200 files")
        world.coop("bee", "task", "open", "日本語", "--parent", "1", "--plan", "slowly")
        assert files(world) == ["bee/issues/done/001-index-the-old-archive-all-of.md", "bee/issues/open/002-task.md"]
        done = text_of(world, files(world)[0])
        assert "blocked_on" not in done and "\nclosed: " in done and done.endswith("1,200 files\n")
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

    def test_bytes_that_are_not_utf_8_survive_a_move(self, world):
        (folder := world.path / "coop/mail/bee/issues/open").mkdir(parents=True)
        (folder / "001-menu.md").write_bytes(b"# Caf\xe9")
        (folder / "notes.md").touch()
        assert world.coop("bee", "task", "close", "12345678901", "--json", status=1)["code"] == "unknown_id"
        world.coop("bee", "task", "close", "1")
        assert b"# Caf\xe9" in (folder.parent / "done/001-menu.md").read_bytes() and "Caf" in world.cli("team").stdout

    @given(st.text(), st.text())
    def test_no_value_breaks_out_of_its_line_and_no_text_breaks_the_reader(self, text, value):
        document = Document(text)
        document.set("blocked_on", f"x {value} x")
        assert Document(str(document)).get("blocked_on") == " ".join(f"x {value} x".split())


class TestFollowingAnAssignment:
    def test_ack_opens_the_task_and_later_words_move_it(self, world):
        world.ask("file the receipts\nfrom March")
        world.qm.tick()
        assert files(world) == []
        for _ in range(2):
            world.coop("bee", "reply", "a-1", "ack", "by date, then by shop")
        (path,) = files(world)
        assert path == "bee/issues/open/001-file-the-receipts.md" == world.json("show", "a-1")["task"]["path"][5:]
        assert "from March\n\n## How I'll approach it\n\nby date, then by shop" in text_of(world, path)
        world.coop("bee", "ask", "which year?")
        assert "on: which year?; for a-1" in world.cli("team").stdout
        world.coop("bee", "reply", "a-1", "progress", "on we go")
        assert files(world) == [path]
        world.coop("bee", "reply", "a-1", "done", "14 filed")
        assert [row["assignment"] for row in world.json("team")["finished"]] == ["a-1"]

    def test_the_runners_last_word_moves_it_too(self, live):
        live.add_program("bee", 'coop reply "$COOP_TAG" ack >/dev/null; echo filed')
        live.ask()
        live.run_once("bee")
        assert text_of(live, "bee/issues/done/001-file-the-receipts.md").endswith("done: filed\n")

    def test_the_overseer_leaves_the_queue_alone_and_says_where_it_is_behind(self, world):
        world.ask()
        world.coop("bee", "reply", "a-1", "ack")
        world.cli("close", "a-1", "--cancel")
        assert "for a-1, which ended cancelled" in world.cli("team").stdout and "/open/" in files(world)[0]

    def test_a_queue_that_cannot_be_written_does_not_stop_the_reply(self, world):
        world.ask()
        (world.path / "elsewhere").mkdir()
        (world.path / "coop/mail/bee").mkdir()
        (world.path / "coop/mail/bee/issues").symlink_to(world.path / "elsewhere")
        assert "it is a link" in world.coop("bee", "reply", "a-1", "ack")
        assert world.row()["state"] == "heard" and not os.listdir(world.path / "elsewhere")
        assert world.json("team")["unreadable"][0]["agent"] == "bee"

    def test_finished_means_this_week(self, live):
        live.add("bee")
        assert "No agent has opened a task" in live.json("team")["note"]
        live.coop("bee", "task", "open", "old"), live.coop("bee", "task", "close", "1")
        (live.path / "coop/mail/bee/issues/done/001-old.md").write_text("---\nclosed: 2020-01-01T00:00:00Z\n---\n")
        assert "nothing finished this week" in live.json("team")["note"]


class TestMail:
    @pytest.fixture(autouse=True)
    def peers(self, world):
        world.add("ant"), world.add("cat")

    def test_where_a_mail_lies_is_its_state(self, world):
        def state():
            return [one["state"] for one in world.coop("bee", "mail", "list", "--sent", "--json")["mail"]]

        world.coop(
            "bee", "mail", "send", "ANT", "Größe?\nBcc: x", "-", "--kind", "question", input="From here\n\nto: ü"
        )
        assert state() == ["in_transit"] and "1 mail to you" in world.coop("ant", "brief")
        assert "from bee: Größe? Bcc: x\n    From here" in world.coop("ant", "mail", "deliver")
        assert state() == ["delivered"] and world.coop("ant", "mail", "deliver") == "No new mail.\n"
        world.coop("ant", "mail", "send", "bee", "re: size", "large", "--reply-to", "1")
        world.coop("ant", "mail", "done", "1")
        assert state() == ["handled"]
        first, reply = (
            email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
            for nick in ("bee", "ant")
            for path in world.path.glob(f"coop/mail/{nick}/outbox/*/*.eml")
        )
        assert (first["Subject"], first["Bcc"], first.get_content()) == ("Größe? Bcc: x", None, "From here\n\nto: ü\n")
        assert reply["In-Reply-To"] == first["Message-ID"] and first["X-EmailFS-Kind"] == "question"

    def test_two_senders_with_the_same_subject_overwrite_nothing(self, world):
        for nick in ("bee", "cat", "bee"):
            world.coop(nick, "mail", "send", "ant", "hello", f"from {nick}")
        mail = world.coop("ant", "mail", "deliver", "--json")["mail"]
        assert sorted(one["name"] for one in mail) == ["001-hello-cat-ant.eml", "001-hello.eml", "002-hello.eml"]
        assert world.coop("ant", "mail", "done", "1", "--json", status=1)["code"] == "ambiguous_name"

    @pytest.mark.parametrize("to", ["ghost", "../keys", "mailroom", ""])
    def test_a_bad_address_is_refused(self, world, to):
        assert "Known: ant, bee, cat, sam" in world.coop("bee", "mail", "send", to, "hello", status=1)

    @given(st.binary(max_size=300))
    def test_any_file_can_be_listed(self, tmp_path_factory, content):
        from coop_substrate.root import Root

        root = Root(tmp_path_factory.mktemp("coop"))
        os.makedirs(inbox := f"{root.mail}/ant/inbox")
        with open(f"{inbox}/001-x.eml", "wb") as file:
            file.write(b"Subject: =?" + content + b"\nFrom: " + content)
        assert [letter.name for letter in letters.received(root, "ant")] == ["001-x.eml"]


def test_each_change_is_committed_under_its_agents_name(world):
    config = world.path / "coop/coop.toml"
    config.write_text("mail_in_git = true\n" + config.read_text())
    world.add("ant")
    world.coop("bee", "task", "open", "index")
    world.coop("ant", "mail", "send", "bee", "hello")
    world.coop("bee", "task", "block", "1", "disk")
    world.coop("bee", "mail", "deliver")
    log = subprocess.check_output(["git", "log", "--format=%an", "--name-status", "-M30"], cwd=config.parent / "mail")
    words = [word[0] if word[1:].isdigit() else word for word in log.decode().split() if "/" not in word]
    assert words == ["bee", "R", "bee", "R", "ant", "A", "A", "bee", "A"]


def test_no_talk_between_agents_is_hidden_from_the_owner(world):
    world.add("ant", room="bee")
    world.ask("buy paint")
    world.say("ant", "@bee shall we paint it green?", "bee")
    world.coop("ant", "mail", "send", "bee", "colours", "painting it red instead")
    world.coop("ant", "task", "open", "paint the shed")
    found = world.json("search", "painted")
    assert [one["kind"] for one in found["matches"]] == ["opened"]
    assert [one["kind"] for one in found["elsewhere"]["matches"]] == ["room", "mail", "task"]
    assert "bee:2" in world.cli("search", "green").stdout
    assert "Among the agents: 1 room line, 1 mail." in world.cli("sweep").stdout
    assert not world.sweep()["news"]
