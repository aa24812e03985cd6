"""The host's side of ACP, message by message. Each test plays the agent."""

import queue
import subprocess
import sys
import threading

import pytest

from coop_substrate.runtimes.acp.driver import AcpDriver
from coop_substrate.runtimes.acp.turn import AcpTurn
from coop_substrate.runtimes.driver import Decision
from coop_substrate.runtimes.turn_events import Delivered, PermissionNeeded, PermissionWithdrawn

pytestmark = pytest.mark.slow  # The SDK takes two seconds to import.

LOADS = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
KINDS = ("allow_always", "reject_always", "reject_once", "allow_once")
CANCELLED = {"outcome": {"outcome": "cancelled"}}


class Agent:
    """The far end of a driver, and its `Link`."""

    def __init__(self, folder="/folder", **turn):
        self.sent, self.events, self.finished = queue.Queue(), queue.Queue(), threading.Event()
        self.send, self.emit, self.finish = self.sent.put, self.events.put, self.finished.set
        self.driver = AcpDriver(AcpTurn("Do it.", folder, **turn))
        self.driver.link = self
        self.driver.begin()

    def next(self):
        return self.sent.get(timeout=60)

    def event(self, kind):
        while not isinstance(event := self.events.get(timeout=60), kind):
            pass
        return event

    def expect(self, method):
        request = self.next()
        assert request["method"] == method
        return request

    def serve(self, method, result=None, error=None):
        request = self.expect(method)
        self.driver.receive({"id": request["id"]} | ({"error": error} if error else {"result": result}))
        return request["params"]

    def open(self, greeting=LOADS, **session):
        self.serve("initialize", greeting)
        self.serve("session/new", {"sessionId": "s", **session})
        return self

    def prompted(self, greeting=LOADS):
        self.prompt = self.open(greeting).expect("session/prompt")
        return self

    def update(self, **update):
        self.driver.receive({"method": "session/update", "params": {"sessionId": "s", "update": update}})

    def say(self, text):
        self.update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": text})

    def ask(self, kinds=KINDS):
        call = {"toolCallId": "c", "kind": "execute", "rawInput": {"command": "make"}}
        options = [{"optionId": f"id of {kind}", "name": "", "kind": kind} for kind in kinds]
        params = {"sessionId": "s", "toolCall": call, "options": options}
        self.driver.receive({"id": 7, "method": "session/request_permission", "params": params})

    def decide(self, decision, kinds=KINDS):
        self.ask(kinds)
        self.driver.answer(self.event(PermissionNeeded).id, decision)
        return self.next()["result"]

    def stop(self, reason="end_turn"):
        self.driver.receive({"id": self.prompt["id"], "result": {"stopReason": reason}})

    def report(self):
        assert self.finished.wait(60)
        self.driver.end("")
        return self.driver.report


@pytest.fixture
def start():
    agents = []
    yield lambda **turn: agents.append(Agent(**turn)) or agents[-1]
    for agent in agents:
        agent.driver.end("")


def modes(current, *ids):
    return {"currentModeId": current, "availableModes": [{"id": id, "name": id} for id in ids]}


@pytest.mark.parametrize(
    ("decision", "kind"),
    [(Decision(True), "allow_once"), (Decision(True, always=True), "allow_once"), (Decision(False), "reject_once")],
)
def test_an_option_is_chosen_by_its_kind_and_never_for_always(start, decision, kind):
    assert start().prompted().decide(decision) == {"outcome": {"outcome": "selected", "optionId": f"id of {kind}"}}


@pytest.mark.parametrize("allow", [True, False])
def test_a_request_that_offers_only_always_is_cancelled(start, allow):
    assert start().prompted().decide(Decision(allow), KINDS[:2]) == CANCELLED


def test_a_call_that_was_allowed_is_not_asked_about_twice(start):
    agent = start().prompted()
    allowed = agent.decide(Decision(True))
    agent.ask()
    assert agent.next()["result"] == allowed


def test_the_same_command_under_the_same_id_is_asked_about_again_once_it_has_run(start):
    agent = start().prompted()
    agent.decide(Decision(True))
    agent.update(sessionUpdate="tool_call_update", toolCallId="c", status="completed")
    assert agent.decide(Decision(False))["outcome"]["optionId"] == "id of reject_once"


@pytest.mark.parametrize("how", ["cancel_request", "call_failed"])
def test_a_request_that_the_agent_gives_up_is_withdrawn(start, how):
    agent = start().prompted()
    agent.ask()
    request = agent.event(PermissionNeeded)
    if how == "cancel_request":
        agent.driver.receive({"method": "$/cancel_request", "params": {"requestId": 7}})
    else:
        agent.update(sessionUpdate="tool_call_update", toolCallId="c", status="failed")
    assert agent.event(PermissionWithdrawn).id == request.id


def test_a_denials_reason_follows_in_a_prompt(start):
    agent = start().prompted()
    agent.decide(Decision(False, reason="Use ninja."))
    agent.stop()
    assert "Bash(make) was denied: Use ninja." in agent.expect("session/prompt")["params"]["prompt"][0]["text"]


@pytest.mark.parametrize(("later", "final"), [("[a-1] done", "[a-1] done"), ("", "[a-1] failed")])
def test_what_is_said_after_a_denials_reason_replaces_the_final_text(start, later, final):
    agent = start().prompted()
    agent.decide(Decision(False, reason="Use ninja."))
    agent.say("[a-1] failed")
    agent.stop()
    agent.prompt = agent.expect("session/prompt")
    agent.say(later)
    agent.stop()
    assert agent.report().final_text == final


def test_a_model_that_keeps_trying_what_is_denied_runs_out_of_prompts(start):
    agent = start().prompted()
    for _ in range(5):
        agent.decide(Decision(False, reason="No."))
        agent.stop()
        agent.prompt = agent.expect("session/prompt")
    agent.decide(Decision(False, reason="No."))
    agent.stop()
    assert agent.report().finished


def test_an_interrupt_cancels_the_session_and_then_its_open_request(start):
    agent = start().prompted()
    agent.ask()
    agent.event(PermissionNeeded)
    assert agent.driver.interrupt()
    agent.expect("session/cancel")
    assert agent.next()["result"] == CANCELLED


def test_an_agent_that_is_interrupted_as_it_starts_is_never_prompted(start):
    agent = start()
    assert not agent.driver.interrupt()
    agent.open().report()
    assert agent.sent.empty()


def test_replayed_history_is_discarded(start):
    agent = start(session="s")
    agent.serve("initialize", LOADS)
    load = agent.expect("session/load")
    agent.say("[a-1] done: long ago")
    agent.driver.receive({"id": load["id"], "result": None})
    agent.serve("session/prompt", {"stopReason": "end_turn"})
    assert agent.report().final_text == ""


@pytest.mark.parametrize(("code", "is_lost"), [(-32603, True), (-32002, True), (-32000, False)])
def test_a_failed_load_loses_the_conversation_unless_it_needs_a_sign_in(start, code, is_lost):
    agent = start(session="s")
    agent.serve("initialize", LOADS)
    agent.serve("session/load", error={"code": code, "message": "No."})
    assert agent.report().conversation_lost == is_lost


def test_a_session_of_another_folder_is_lost_without_being_loaded(start):
    first = start().prompted()
    first.stop()
    moved = start(session="s", totals=first.report().totals, folder="/elsewhere")
    assert (moved.report().conversation_lost, moved.sent.empty()) == (True, True)


def test_a_session_that_cannot_be_loaded_is_not_kept(start):
    agent = start().prompted({"protocolVersion": 1})
    agent.stop()
    assert not agent.report().conversation


def test_an_asking_mode_is_chosen(start):
    agent = start().open(modes=modes("auto", "auto", "default"))
    assert agent.expect("session/set_mode")["params"]["modeId"] == "default"


def test_a_mode_and_a_model_are_set_as_configuration_options(start):
    options = [
        {"id": "m", "category": "mode", "currentValue": "a", "options": [{"group": "g", "options": [{"value": "b"}]}]},
        {"id": "llm", "category": "model", "currentValue": "small", "options": [{"value": "large"}]},
    ]
    agent = start(mode="b", model="large").open(configOptions=options)
    changes = [agent.serve("session/set_config_option", {}) for _ in options]
    assert [(change["configId"], change["value"]) for change in changes] == [("m", "b"), ("llm", "large")]


@pytest.mark.parametrize(
    ("turn", "error"),
    [({"mode": "shy"}, 'no mode "shy". Its modes: auto, plan'), ({"model": "large"}, "no choice of model")],
)
def test_a_setting_that_the_agent_lacks_fails_the_turn(start, turn, error):
    assert error in start(**turn).open(modes=modes("auto", "auto", "plan")).report().error


def test_only_an_agent_that_advertises_it_is_steered(start):
    assert not start().prompted().driver.steer("k", "Blue.")


@pytest.mark.parametrize(("outcome", "events"), [("injected", [Delivered("k")]), ("failed", [])])
def test_a_message_is_delivered_only_on_the_agents_receipt(start, outcome, events):
    agent = start().prompted(LOADS | {"_meta": {"steering": {"supported": True}}})
    assert agent.driver.steer("k", "Blue.")
    agent.serve("_session/steering", {"outcome": outcome})
    agent.stop()
    agent.report()
    assert list(agent.events.queue)[1:] == events


@pytest.mark.parametrize("method", ["craft/drainMidTurnQueue", "terminal/create", "fs/write_text_file"])
def test_an_unknown_request_is_refused(start, method):
    agent = start().prompted()
    agent.driver.receive({"id": 1, "method": method, "params": {}})
    assert agent.next()["error"]["code"] == -32601


def test_unknown_notifications_and_updates_are_ignored(start, caplog):
    agent = start().prompted()
    agent.driver.receive({"method": "_auth/status_update", "params": {}})
    agent.update(sessionUpdate="weather")
    agent.stop()
    assert (agent.report().finished, caplog.text) == (True, "")


def test_an_update_of_the_wrong_shape_fails_the_turn(start):
    agent = start().prompted()
    agent.update(sessionUpdate="agent_message_chunk", content=4)
    agent.stop()
    report = agent.report()
    assert (report.finished, "not in the form" in report.error) == (False, True)


@pytest.mark.parametrize("reason", ["refusal", "max_tokens", "max_turn_requests", "cancelled", "novel"])
def test_only_end_turn_finishes_a_turn(start, reason):
    agent = start().prompted()
    agent.stop(reason)
    report = agent.report()
    assert (report.finished, bool(report.error)) == (False, True)


def test_an_agent_that_dies_mid_request_leaves_no_thread_and_its_exit_to_explain_it(start):
    before = set(threading.enumerate())
    agent = start().prompted()
    agent.ask()
    agent.event(PermissionNeeded)
    agent.driver.end("Killed")
    assert set(threading.enumerate()) <= before
    assert (agent.driver.report.finished, agent.driver.report.error) == (False, "")


def test_the_runtimes_load_without_the_sdk():
    code = "import sys, coop_substrate.runtimes.registry; print({'acp', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
