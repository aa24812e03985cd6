import os

import pytest
from support.mail import files, text_of


class TestFollowingAnAssignment:
    @pytest.mark.slow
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

    @pytest.mark.slow
    def test_the_runners_last_word_moves_it_too(self, live):
        live.add_program("bee", 'coop reply "$COOP_TAG" ack >/dev/null; echo filed')
        live.ask()
        live.run_once("bee")
        assert text_of(live, "bee/issues/done/001-file-the-receipts.md").endswith("done: filed\n")

    @pytest.mark.slow
    def test_the_overseer_leaves_the_queue_alone_and_says_where_it_is_behind(self, world):
        world.ask()
        world.coop("bee", "reply", "a-1", "ack")
        world.cli("close", "a-1", "--cancel")
        assert "for a-1, which ended cancelled" in world.cli("team").stdout
        assert "/open/" in files(world)[0]

    def test_a_queue_that_cannot_be_written_does_not_stop_the_reply(self, world):
        world.ask()
        (world.path / "elsewhere").mkdir()
        (world.path / "coop/mail/bee").mkdir()
        (world.path / "coop/mail/bee/issues").symlink_to(world.path / "elsewhere")
        assert "it is a link" in world.coop("bee", "reply", "a-1", "ack")
        assert world.row()["state"] == "heard"
        assert not os.listdir(world.path / "elsewhere")
        assert world.json("team")["unreadable"][0]["agent"] == "bee"

    def test_finished_means_this_week(self, live):
        live.add("bee")
        assert "No agent has opened a task" in live.json("team")["note"]
        live.coop("bee", "task", "open", "old"), live.coop("bee", "task", "close", "1")
        (live.path / "coop/mail/bee/issues/done/001-old.md").write_text("---\nclosed: 2020-01-01T00:00:00Z\n---\n")
        assert "nothing finished this week" in live.json("team")["note"]
