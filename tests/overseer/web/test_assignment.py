"""What the server gives an assignment's page: its texts, its files, its related work and its latest turn."""

from urllib.parse import quote

import pytest
from support.children import delegate
from support.mesh_world import MeshWorld
from support.reviews import asked, in_review, sent_back  # noqa: F401
from support.turns import turn_of  # noqa: F401

from coop_substrate.formats.errors import Refusal
from quartermaster.web import assignment, mesh, watch


def page_of(world, id="a-1"):
    world.overseer.refresh()
    return assignment.assignment(world.overseer, assignment.AssignmentArguments(id=id))


def related(world, id):
    return [(other["relation"], other["id"], other["state"]) for other in page_of(world, id)["related"]]


def turn(world, before=None):
    world.overseer.refresh()
    seen = {"turn": before["turn"], "position": before["position"]} if before else {}
    return watch.turn(world.overseer, watch.WatchArguments(id="a-1", **seen))


def texts(read):
    return [entry["text"] for entry in read["entries"]]


class TestAfterAReassignment:
    @pytest.fixture
    def passed_on(self, world):
        """bee was silent for 25 minutes and was chased twice. ann has had the work for two."""
        world.add("ann")
        world.ask(expect_minutes=10)
        world.tick_through(25)
        assert world.qm.as_owner("reassign", id="a-1", agent="ann")["ok"]
        world.wait(minutes=2)
        return world

    def test_the_standing_counts_neither_the_old_silence_nor_the_old_chases(self, passed_on):
        assert passed_on.row()["standing"] == "passed to it 2 min ago, not picked up (normal 10 min, set for this work)"

    def test_the_row_keeps_the_whole_silence_beside_the_new_agents(self, passed_on):
        row = passed_on.row()
        assert (row["silent_for_minutes"], row["agent_silent_for_minutes"], row["chases"]) == (27, 2, 2)

    def test_a_chase_names_only_the_new_agents_silence(self, passed_on):
        passed_on.tick_through(9)
        assert passed_on.texts("ann")[-1].endswith("Nothing heard for 11 min.")


def test_an_amendment_to_the_old_agent_does_not_overtake_the_new_ones_prose(world):
    world.add("ann"), world.ask()
    for number in range(5):
        world.qm.follow_up("a-1", f"change {number}", amend=True)
    world.qm.as_owner("reassign", id="a-1", agent="ann")
    world.say("ann", "[a-1] all finished")
    assert world.qm.as_owner("accept", id="a-1")["ok"]


def test_a_follow_up_in_the_words_of_a_chase_is_still_a_follow_up(world):
    world.ask(expect_minutes=1)
    world.tick_through(2)
    world.qm.follow_up("a-1", "any news? Nothing heard for 2 min.")
    chases = [(step["what"], step["automatic"]) for step in page_of(world)["timeline"] if step["kind"] == "chased"]
    assert chases == [("chased automatically", True), ("followed up", False)]


def test_a_request_that_waits_shows_its_amendments(world):
    world.qm.follow_up(world.ask("send them", after=world.ask()), "by post", amend=True)
    assert [made["said"]["text"] for made in page_of(world, "a-2")["amendments"]] == ["by post"]


@pytest.mark.parametrize("overtaken_by", ["an amendment", "progress"])
def test_prose_that_was_overtaken_is_not_offered_for_acceptance(world, overtaken_by):
    world.say("bee", f"[{world.ask()}] all finished")
    assert page_of(world)["prose"]
    if overtaken_by == "progress":
        world.say("bee", "[a-1] progress: found some more")
    else:
        world.qm.follow_up("a-1", "and last year's", amend=True)
    assert page_of(world)["prose"] is None


def test_reviewed_work_links_to_its_review_and_its_rework(sent_back):  # noqa: F811
    assert related(sent_back, "a-1") == [("Reviewed in", "a-2", "reject"), ("Redone as", "a-3", "posted")]
    assert related(sent_back, "a-2") == [("Review of", "a-1", "done")]


def test_a_parent_and_its_child_link_to_each_other(world):
    world.add("ant"), world.ask(), delegate(world)
    assert related(world, "a-1") == [("Delegated", "a-2", "posted")]
    assert related(world, "a-2") == [("Part of", "a-1", "delegated")]


def test_work_that_waits_and_what_it_waits_for_link_to_each_other(world):
    world.ask("send them", after=world.ask())
    assert related(world, "a-1") == [("Awaited by", "a-2", "waiting")]
    assert related(world, "a-2") == [("Waits for", "a-1", "posted")]


class TestATurn:
    @pytest.fixture
    def running(self, world, turn_of):  # noqa: F811
        staged = turn_of(world.ask(agent="ann"))
        staged.run("make", "built")
        return staged

    def test_only_what_is_new_is_sent(self, world, running):
        before = turn(world)
        running.run("make test", "1 passed")
        assert texts(turn(world, before)) == ["make test", "1 passed"]

    def test_the_next_turn_is_read_from_its_start(self, world, running, turn_of):  # noqa: F811
        before = turn(world)
        running.end()
        turn_of("a-1").run("ls")
        assert texts(turn(world, before)) == ["ann began a turn on a-1", "ls", ""]

    def test_a_turn_on_other_work_is_not_shown(self, world, running, turn_of):  # noqa: F811
        running.end()
        turn_of("a-2").run("ls")
        assert (turn(world)["entries"], turn(world)["is_running"]) == ([], False)

    def test_of_a_long_one_the_end_is_sent_and_the_gap_is_marked(self, world, running, monkeypatch):
        monkeypatch.setattr(watch, "MAX_BYTES_READ", 300)
        running.run("long", "x" * 400), running.run("last", "ok")
        assert texts(turn(world))[1:] == ["some of the turn is left out here", "last", "ok"]


@pytest.mark.slow
class TestOverHttp:
    NAME = 'a "page"; é#?.html'

    @pytest.fixture
    def address(self, desk, live, tmp_path):
        (tmp_path / self.NAME).write_text("<script>1</script>")
        live.coop("bee", "reply", live.ask(), "done", "attached", "--file", self.NAME)
        live.row()
        return f"/page/download/a-1?name={quote(self.NAME)}"

    def test_a_file_is_an_attachment_of_no_type_that_a_browser_would_run(self, desk, address):
        answer = desk.owner.fetch("GET", address)
        assert answer.text == "<script>1</script>"
        assert [answer.headers[name] for name in ("content-type", "content-disposition", "x-content-type-options")] == [
            "application/octet-stream",
            "attachment; filename*=UTF-8''a%20%22page%22%3B%20%C3%A9%23%3F.html",
            "nosniff",
        ]

    def test_a_file_is_refused_without_a_token_under_another_name_and_once_altered(self, desk, live, address):
        codes = [desk.stranger.get(address)["code"], desk.owner.get("/page/download/a-1?name=../chat-log.md")["code"]]
        (stored,) = live.path.glob("coop/rooms/bee/files/*")
        stored.unlink(), stored.write_text("<script>2</script>")
        assert [*codes, desk.owner.get(address)["code"]] == ["bad_token", "file_missing", "file_altered"]

    def test_the_auditor_sees_no_turn(self, desk, live):
        assert desk.auditor.get(f"/page/work/{live.ask()}/turn")["code"] == "read_only"


class TestAMeshConversation:
    @pytest.fixture
    def talked(self, world):
        world.add("ant")
        pair = MeshWorld(world.path / "coop/conversations", world.home.coop).create("pair", "ant", "bee")
        for speaker, peer, text in [("ant", "bee", "one"), ("bee", "ant", "two"), ("ant", "bee", "three")]:
            pair.do(speaker, "send", peer, text)
        return world

    def read(self, world, **given):
        arguments = mesh.ConversationArguments(**{"topology": "pair", "edge": "ant-bee"} | given)
        return [said["tree"][0]["children"][0] for said in mesh.conversation(world.overseer, arguments)["sections"]]

    def test_is_read_in_pages_from_its_end(self, talked, monkeypatch):
        monkeypatch.setattr(mesh, "PAGE_SIZE", 2)
        assert [self.read(talked), self.read(talked, until=1)] == [["two", "three"], ["one"]]

    def test_its_topology_is_a_name_and_never_a_path(self, talked):
        with pytest.raises(Refusal, match="No conversation"):
            self.read(talked, topology=str(talked.home.config))
