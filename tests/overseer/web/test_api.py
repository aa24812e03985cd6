"""The web desk's API and guards, over real HTTP."""

import json
import re
import socket
import stat
import time
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import pytest
from support.web_client import Visitor
from support.world import REPO

from coop_substrate.formats.errors import Refusal
from quartermaster.home.web_config import WEB_SETTINGS
from quartermaster.home.web_tokens import SESSION_SECONDS, Tokens
from quartermaster.tools import registry
from quartermaster.web import app, guard
from quartermaster.web.listener import WebDesk


def test_the_six_tools_answer_as_they_do_in_python(desk, live):
    api = desk.owner
    assert [agent["nick"] for agent in api.get("/api/fleet")["agents"]] == ["bee"]
    asked = api.post("/api/delegate", agent="bee", request="file them", key="k")
    assert asked | {"repeated": True} == live.qm.delegate("bee", "file them", key="k")
    live.ask("and another")
    assert api.post("/api/follow_up", id="a-1", text="March too", amend=True)["verb"] == "amend"
    said = live.say("bee", "all filed")
    assert api.post("/api/heard", id="a-1", message=said)["ok"]
    assert api.post("/api/close_assignment", id="a-1", message=said)["judged_by"] == "sam"
    listing = api.get("/api/assignments?include_closed=true&limit=5")
    assert listing["closed"] == [live.row()]
    assert listing["total_open"] == 1
    assert live.verify()["ok"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code"),
    [
        ("POST", "/api/delegate", '{"agent": "be", "request": "x"}', 400, "unknown_agent"),
        ("POST", "/api/delegate", '{"agent": "bee", "request": "x", "\\ud800": 1}', 400, "bad_argument"),
        ("POST", "/api/delegate", "[1]", 400, "bad_argument"),
        ("POST", "/api/delegate", b"\xff{", 400, "bad_argument"),
        ("POST", "/api/delegate", "[" * 100_000, 400, "bad_argument"),
        ("POST", "/api/delegate?key=k", '{"agent": "bee", "request": "x"}', 400, "bad_argument"),
        ("POST", "/api/delegate", '{"agent": "bee", "request": "%s"}' % ("x" * 1_000_000), 413, "too_long"),
        ("POST", "/api/delegate", [b" " * 500_001] * 2, 413, "too_long"),
        ("POST", "/signin", " " * 1_001, 413, "too_long"),
        ("GET", "/api/delegate?agent=bee&request=x", None, 405, "bad_method"),
        ("DELETE", "/api/fleet", None, 405, "bad_method"),
        ("POST", "/api/delgate", "{}", 404, "unknown_tool"),
        ("GET", "/api/assignments?limit=many", None, 400, "bad_argument"),
        ("GET", "/static/../app.py", None, 404, "no_route"),
        ("GET", "/page/rooms/%00", None, 400, "room_missing"),
        ("GET", "/page/rooms/bee?first=0", None, 400, "bad_argument"),
        ("GET", "/page/export?format=xml", None, 400, "bad_argument"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_requests_are_refused_in_json_and_change_nothing(desk, live, method, path, body, status, code):
    before, answer = live.footprint(), desk.owner.fetch(method, path, body)
    assert (answer.status, answer.json["ok"], answer.json["code"]) == (status, False, code)
    assert live.footprint() == before


def test_every_route_but_health_and_the_sign_in_needs_a_token(desk):
    routes = app.build(SimpleNamespace(home=SimpleNamespace(path=REPO)), None).routes
    paths = {re.sub(r"\{\w+\}", "fleet", route.path) for route in routes} | {"/static/main.js", "/nowhere"}
    statuses = {path: desk.stranger.fetch("GET", path).status for path in paths}
    assert {path: status for path, status in statuses.items() if status != 401} == {
        "/": 303,
        "/healthz": 200,
        "/signin": 200,
    }
    assert all(desk.stranger.post(path)["code"] == "bad_token" for path in paths - {"/", "/healthz"})
    for needed in re.findall(r'"(/static/[^"]+)"', desk.stranger.fetch("GET", "/signin").text):
        assert desk.stranger.fetch("GET", needed).status == 200


def test_the_auditors_token_reads_and_changes_nothing(desk, live):
    live.say("bee", f"[{live.ask()}] blocked: which?")
    shown = desk.auditor.get("/page/today")["needs"][0]["version"]
    before, item = live.footprint(), {"id": "a-1", "text": "x"}
    reads = ("fleet", "assignments", "digest", "goal_list", "goal_show", "project_list")
    reads += ("changes", "diff", "workspace", "why")
    attempts = {f"/api/{name}": item for name in registry.NAMES if name not in reads}
    attempts |= {"/api/delegate": {"agent": "bee", "request": "x"}, "/api/answer": item | {"if_version": shown}}
    for auditor in (desk.auditor, desk.stranger.signed_in(Tokens(live.home).issue("auditor"))):
        assert {auditor.post(path, **arguments)["code"] for path, arguments in attempts.items()} == {"read_only"}
        assert auditor.get("/page/panes/bee")["code"] == "read_only"
        assert auditor.post("/api/assignments")["total_open"] == 1
        assert auditor.get("/page/verify")["ok"]
    assert live.footprint() == before


def test_the_auditors_token_changes_nothing_by_any_method_on_any_route(desk, live):
    live.say("bee", f"[{live.ask()}] blocked: which?")
    live.qm.fleet()
    before, body = live.footprint(), json.dumps({"id": "a-1", "text": "x", "room": "bee"})
    routes = app.build(SimpleNamespace(home=SimpleNamespace(path=REPO)), None).routes
    values = {"id": "a-1", "room": "bee", "agent": "bee", "action": "answer"}
    paths = {re.sub(r"\{(\w+).*?\}", lambda part: values.get(part[1], "1"), route.path) for route in routes}
    paths -= {"/signin", "/signout", "/healthz"}
    refusals = {desk.auditor.fetch(method, path, body).json["code"] for path in paths for method in ("POST", "DELETE")}
    assert refusals == {"read_only"}
    assert max(desk.auditor.fetch("GET", path).status for path in paths - {"/page/events"}) < 500
    assert live.footprint() == before


def test_a_token_buys_a_cookie_that_is_not_the_token_and_that_alone_changes_nothing(desk):
    cookie = desk.stranger.fetch("POST", "/signin", json.dumps({"token": desk.token})).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert "Secure" not in cookie
    assert desk.token not in cookie
    browser = desk.stranger.signed_in(desk.token)
    assert browser.sending(X_QM_Proof="").post("/api/delegate", agent="bee", request="x")["code"] == "bad_token"
    assert browser.sending(X_QM_Proof="").get("/page/session")["code"] == "bad_token"
    assert browser.post("/api/delegate", agent="bee", request="x")["id"] == "a-1"
    assert "Max-Age=0" in browser.fetch("POST", "/signout").headers["set-cookie"]


def test_a_session_expires_and_cannot_be_lengthened(live, monkeypatch):
    tokens = Tokens(live.home)
    tokens.issue("owner")
    session = tokens.new_session("owner")
    assert tokens.role_of_session(session) == "owner"
    assert tokens.role_of_session("9" + session) is None
    later = time.time() + SESSION_SECONDS + 5
    monkeypatch.setattr(time, "time", lambda: later)
    assert tokens.role_of_session(session) is None


@pytest.mark.slow
def test_rotating_a_token_ends_its_sessions_and_streams_and_leaves_the_other_role(desk, live):
    browser = desk.stranger.signed_in(desk.token)
    assert live.cli("web", "token").stdout == desk.token + "\n"
    with browser.open("GET", "/page/events") as stream:
        assert stream.readline() == b"event: change\n"
        fresh = live.json("web", "token", "--rotate")["token"]
        stream.read()  # Returns only once the server has ended it.
    assert browser.get("/api/fleet")["code"] == desk.owner.get("/api/fleet")["code"] == "bad_token"
    assert desk.auditor.get("/api/fleet")["ok"]
    assert desk.stranger.signed_in(fresh).get("/api/fleet")["ok"]
    assert stat.S_IMODE((live.path / "run/web-owner.token").stat().st_mode) == 0o600
    assert live.json("web", "token", status=1, env={"COOP_NICK": "bee"})["code"] == "not_the_owner"


def test_an_emptied_token_file_lets_nobody_in(desk, live):
    (live.path / "run/web-owner.token").write_text("\n")
    assert desk.stranger.post("/signin", token="")["code"] == "bad_token"


def test_wrong_tokens_are_slowed_down_without_locking_out_a_browser(desk, live, monkeypatch):
    browser = desk.stranger.signed_in(desk.token)
    outdated = desk.stranger.sending(Authorization="Bearer outdated")
    assert {outdated.get("/metrics")["code"] for _ in range(8)} == {"bad_token"}
    codes = [desk.stranger.post("/signin", token=f"guess {number}")["code"] for number in range(6)]
    assert codes == ["bad_token"] * 4 + ["too_many_tries"] * 2
    refused = desk.owner.fetch("GET", "/api/fleet")
    assert refused.status == 429
    assert 0 < int(refused.headers["retry-after"]) <= 60
    assert browser.get("/api/fleet")["ok"]
    elsewhere = desk.owner.sending(X_Forwarded_For="192.0.2.1")
    assert elsewhere.get("/api/fleet")["code"] == "too_many_tries"
    live.configure_table("web", url="https://desk.example.com")  # Only now is there a proxy to believe.
    assert elsewhere.get("/api/fleet")["ok"]
    monkeypatch.setattr(guard, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 61))
    assert desk.owner.get("/api/fleet")["ok"]


def test_other_names_and_other_sites_pages_are_refused(desk, live):
    def code(**headers):
        return desk.owner.sending(**headers).post("/api/fleet").get("code")

    assert code(Host="localhost:9000", Origin="http://localhost:9000") is code(Origin=desk.url) is None
    assert {code(Host=host) for host in ("desk.example.com", "127.0.0.1.example.com", "a@localhost", "")} == {
        "bad_host"
    }
    assert {code(Origin=origin) for origin in ("https://example.com", "null", "http://127.0.0.1:1", "")} == {
        "bad_origin"
    }
    live.configure_table("web", url="HTTPS://Desk.example.com:443/")
    proxied = desk.stranger.sending(Host="desk.example.com", Origin="https://desk.example.com")
    assert "Secure" in proxied.fetch("POST", "/signin", json.dumps({"token": desk.token})).headers["set-cookie"]
    assert live.json("web", "token")["link"] == f"https://desk.example.com/signin#token={desk.token}"


def test_every_response_carries_a_strict_policy(desk):
    for visitor, path in ((desk.owner, "/"), (desk.owner, "/static/main.js"), (desk.stranger, "/api/fleet")):
        headers = visitor.fetch("GET", path).headers
        policy = headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert headers["x-content-type-options"] == "nosniff"


@pytest.mark.slow
def test_the_stream_tells_of_a_new_event_and_of_a_changed_room(desk, live):
    with desk.auditor.open("GET", "/page/events") as stream:
        changes = (line for line in islice(stream, 18) if line == b"event: change\n")  # Beats would go on for ever.
        assert next(changes)
        live.say("bee", "one event, so one change")
        live.qm.fleet()
        assert next(changes)
        desk.change_feed.note_room_changes({"bee"})
        assert next(changes)


def test_metrics_are_the_ledgers_figures(desk, live):
    live.ask(expect_minutes=0.00002)
    live.say("bee", f"[{live.ask()}] blocked: which?")
    live.say("bee", f"[{live.ask()}] done")
    lines = desk.auditor.fetch("GET", "/metrics").text.splitlines()
    samples = dict(line.removeprefix("quartermaster_").split() for line in lines if not line.startswith("#"))
    assert (
        samples.items()
        >= {
            "assignments_open": "2",
            "assignments_overdue": "1",
            "assignments_closed_total": "1",
            "inbox_items": "1",
            'agent_assignments_open{agent="bee"}': "2",
            "journal_events_total": str(live.sql("SELECT count(*) FROM events")[0][0]),
        }.items()
    )
    manual = (REPO / "docs/web.md").read_text()
    named = [line.split()[2].removeprefix("quartermaster_") for line in lines if line.startswith("# TYPE")]
    assert [name for name in (*named, *WEB_SETTINGS) if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    "setting",
    [
        {"port": 70000},
        {"port": "80"},
        {"url": "desk.example.com"},
        {"url": "https://example.com/desk"},
        {"host": "localhost:80"},
        {"type_into": True},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(live, setting):
    live.configure_table("web", **setting)
    with pytest.raises(Refusal, match=f"web.{next(iter(setting))}: "):
        live.home.load_config()


def test_a_taken_usual_port_is_passed_over_and_a_taken_chosen_one_is_refused(live, monkeypatch):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr("quartermaster.web.listener.DEFAULT_PORT", port)
        with WebDesk(live.home, None, print) as served:
            assert served.url.startswith("http://127.0.0.1:")
            assert Visitor(served.url, {}).get("/healthz") == {"ok": True}
        live.configure_table("web", port=port)
        for chosen in (port, None):
            with pytest.raises(Refusal, match=f"port {port}: it is in use"), WebDesk(live.home, chosen, print):
                pass


def test_the_owners_token_calls_the_owners_actions(desk):
    assert desk.owner.post("/api/pause", nick="bee") == {"ok": True, "paused": ["bee"]}
    assert desk.owner.post("/api/schedule_add", cron="0 9 * * *", agent="bee", request="file them")["id"] == "s-1"
    assert desk.owner.post("/api/agent_set", nick="bee", expect="5m")["expect_minutes"] == 5
    assert desk.owner.post("/api/say", text="/resume")["reply"].startswith("The fleet is resumed")


@pytest.mark.slow
def test_every_action_answers_an_empty_post_in_json(desk):
    assert {desk.owner.fetch("POST", f"/api/{name}", "{}").status for name in registry.NAMES} == {200, 400, 403, 404}


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("agent_set", {"nick": "bee", "command": "true"}),
        ("agent_add", {"nick": "ant", "runtime": "claude"}),
        ("delegate", {"agent": "bee", "request": "x", "files": ["notes.txt"]}),
        ("journal_backup", {"file": "copy.db"}),
        ("web_token", {"rotate": True}),
    ],
)
def test_the_owners_token_runs_no_command_and_names_no_file(desk, live, name, given):
    before, answer = live.footprint(), desk.owner.fetch("POST", f"/api/{name}", json.dumps(given))
    assert (answer.status, answer.json["code"]) == (403, "host_only")
    assert live.footprint() == before


@pytest.mark.parametrize(("name", "given"), [("say", {}), ("room_say", {"room": "desk"})])
def test_a_slash_line_over_http_gets_no_further_than_http(desk, live, name, given):
    desk.owner.post(f"/api/{name}", text="/agent_set bee command=true", **given)
    live.qm.tick()
    assert live.json("agent", "show", "bee")["command"] is None


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"preset": "sh"}, "bad_setting"),
        ({"preset": "acp"}, "bad_setting"),
        ({"preset": "codex", "args": "-x"}, "host_only"),
    ],
)
def test_a_preset_lets_a_token_choose_no_command(desk, live, given, code):
    before = live.footprint()
    assert desk.owner.post("/api/agent_add", nick="cody", **given)["code"] == code
    assert live.footprint() == before
