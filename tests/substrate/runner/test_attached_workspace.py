"""An attached agent's workspace is ready by the time that it is told of the work, or the work stalls."""

import json
import threading

import pytest
from support.project_turns import Shop
from support.world import is_alive

from coop_substrate import Room
from coop_substrate.runner import attached_workspace
from coop_substrate.runner.terminal import hooks
from coop_substrate.runner.terminal_session import TerminalSession

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(live):
    live.add("bee")
    (made := Shop(live)).set_up_with("touch installed")
    made.ask()
    return made


class TestCommands:
    def test_coop_workspace_prints_the_folder(self, live, shop):
        assert live.coop("bee", "workspace", "a-1") == f"{shop.folder()}\n"

    @pytest.mark.parametrize("command", ["workspace a-1", "read", "brief", "watch --once", "watch --mine --once"])
    def test_it_is_set_up_before_the_work_is_shown(self, live, shop, command):
        live.coop("bee", *command.split())
        assert (shop.folder() / "installed").exists()

    def test_python_gets_it_from_the_room(self, shop):
        assert Room("bee", root=shop.root.path, nick="bee").workspace("a-1") == str(shop.folder())

    def test_the_briefing_names_it(self, live, shop):
        assert f"Work only in {shop.folder()}" in live.coop("bee", "brief")

    def test_a_failed_setup_is_refused_with_its_output_and_stalls_the_work_once(self, live, shop):
        shop.set_up_with("echo no such package; exit 3")
        assert "no such package" in live.coop("bee", "workspace", "a-1", status=1)
        live.coop("bee", "workspace", "a-1", status=1)
        assert len(shop.said("stalled")) == 1

    def test_reading_does_not_retry_stalled_work(self, live, shop):
        shop.set_up_with("echo try >>tries; exit 3"), live.coop("bee", "read"), live.coop("bee", "read")
        assert (shop.folder() / "tries").read_text() == "try\n"

    @pytest.mark.parametrize(("id", "code"), [("a-2", "no_workspace"), ("a-9", "unknown_id")])
    def test_other_work_is_refused(self, live, shop, id, code):
        shop.ask("a-2", project="")
        assert live.coop("bee", "workspace", id, "--json", status=1)["code"] == code

    def test_the_agent_is_at_work_during_the_setup_and_a_cancel_ends_it(self, shop):
        wait_for_pid = shop.hang_setup()
        (thread := threading.Thread(target=attached_workspace.prepare, args=(shop.root, "bee", "a-1"))).start()
        pid, at_work = wait_for_pid(), shop.at_work_in(shop.folder())
        shop.tell("cancel"), thread.join()
        assert (at_work, is_alive(pid), shop.said("stalled")) == (["bee"], False, [])


class TestATerminal:
    @pytest.fixture
    def wake(self, live, shop):
        """Return what wakes the terminal, on the waiter's first look or its second."""
        live.coop("bee", "hook", "session-start", input=json.dumps({"session_id": "one"}))
        seat = TerminalSession(shop.root, "bee", "one")
        return lambda: hooks.take_wake(seat)[0] or hooks.take_wake(seat)[0]

    def test_it_is_woken_with_a_folder_that_is_set_up(self, shop, wake):
        assert f"Work only in {shop.folder()}" in wake()
        assert (shop.folder() / "installed").exists()

    def test_its_turn_counts_for_the_workspace(self, shop, wake):
        wake()
        assert shop.at_work_in(shop.folder()) == ["bee"]

    def test_a_failed_setup_stalls_the_work_and_wakes_nobody(self, shop, wake):
        shop.set_up_with("exit 3")
        assert (wake(), len(shop.said("stalled"))) == ("", 1)

    def test_a_follow_up_tries_again_and_brings_the_request(self, shop, wake):
        shop.set_up_with("exit 3"), wake()
        shop.set_up_with("true"), shop.tell("answer")
        assert "> fix the total" in wake()

    def test_an_unknown_project_stalls(self, shop, wake):
        shop.tell("cancel"), shop.ask("a-2", project="gone"), wake()
        assert "No project is called" in shop.said("stalled", "a-2")[0]

    def test_nothing_is_prepared_while_it_is_paused(self, live, shop, wake):
        live.cli("pause", "bee"), wake()
        assert not shop.folder().exists()
