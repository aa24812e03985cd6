"""Logging in to a real Synapse whose tokens expire, and keeping every secret out of sight."""

import json
import os
import pty
import shlex
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.remote_world import linked, troubles, unhurried  # noqa: F401
from support.synapse_server import PASSWORD, PYTHON, Synapse
from support.world import eventually, needs

from coop_substrate.remote.accounts import load_account
from coop_substrate.remote.matrix.transport import Matrix
from coop_substrate.remote.saved_login import SavedLogin
from coop_substrate.remote.transport import open_client
from coop_substrate.roster.paths import Root

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    needs(PYTHON.exists(), "Synapse, which `make test-all` installs")
    with Synapse(tmp_path_factory.mktemp("synapse"), refreshable_access_token_lifetime="3s") as started:
        yield started


@pytest.fixture
def home(live, server, unhurried):  # noqa: F811
    """Not logged in yet."""
    live.server, live.owner, live.account = server, server.user("sam"), server.user("qm")
    live.adding = ("remote", "add", "matrix", "--homeserver", server.url, "--owner", live.owner.id)
    live.saved = SavedLogin(live.home.coop, "matrix")
    return live


def log_in(home, user=None, password=PASSWORD, status=0):
    return home.json(*home.adding, "--user", user or home.account.id, input=f"{password}\n", status=status)


def wait_for_expiry(server, saved):
    """Return the saved tokens, once the server refuses the access token."""
    tokens = saved.read()
    headers = {"Authorization": f"Bearer {tokens.access_token}"}
    eventually(lambda: server.http.get("/_matrix/client/v3/account/whoami", headers=headers).is_error, pause=0.2)
    return tokens


def our_devices(user):
    return [device for device in user.call("GET", "/devices")["devices"] if device["display_name"]]


def files_with(folder, secret):
    return [path for path in folder.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def test_a_login_stores_no_password_and_keeps_its_tokens_in_one_private_file(home):
    said = json.dumps(log_in(home)) + home.cli("remote", "list").stdout + home.cli("doctor", status=None).stdout
    assert files_with(home.path, PASSWORD) == []
    assert os.stat(home.saved.path).st_mode & 0o777 == 0o600
    for token in home.saved.read():
        assert list(map(str, files_with(home.path, token))) == [home.saved.path]
        assert token not in said


def test_a_terminal_is_asked_for_the_password_and_does_not_show_it(home):
    ours, theirs = pty.openpty()
    argv = ["qm", *home.adding, "--user", home.account.id]
    child = subprocess.Popen(argv, env=home.env(), stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
    home.children.append(child)
    shown = b""
    while b"Password for" not in shown:
        shown += os.read(ours, 1000)
    os.write(ours, f"{PASSWORD}\n".encode())
    assert child.wait(60) == 0
    assert b"horse" not in shown + os.read(ours, 10_000)
    os.close(ours), os.close(theirs)


def test_each_new_process_renews_a_token_that_expired_while_nothing_ran(home):
    log_in(home)
    for _ in range(2):
        expired = wait_for_expiry(home.server, home.saved)
        assert json.loads(home.run("qm", "remote", "list", "--json").stdout)["remotes"][0]["code"] is None
        assert home.saved.read().refresh_token != expired.refresh_token


def test_the_desk_answers_under_qm_up_as_token_after_token_expires(home):
    log_in(home)
    desk = home.owner.make_room("desk", home.account)
    up = linked(home, "matrix", home.up("--no-web"))
    for number in (1, 2, 3):
        wait_for_expiry(home.server, home.saved)
        home.owner.say(desk, "what's open?")
        eventually(lambda: len(home.owner.texts(desk)) == 2 * number, pause=0.2)  # noqa: B023
    assert "token" not in up.log.read_text()


def test_clients_that_share_an_expired_token_renew_it_once(home, monkeypatch):
    log_in(home)
    root, written, write = home.home.coop, [], SavedLogin.write
    clients = [open_client(root, load_account(root, "matrix")) for _ in range(6)]
    wait_for_expiry(home.server, home.saved)
    together = threading.Barrier(len(clients))
    monkeypatch.setattr(SavedLogin, "write", lambda saved, tokens: (written.append(tokens), write(saved, tokens)))

    def whoami(client):
        with closing(client):
            together.wait()
            return Matrix.whoami(client)

    with ThreadPoolExecutor(len(clients)) as pool:
        assert set(pool.map(whoami, clients)) == {home.account.id}
    assert len(written) == 1


def test_processes_that_meet_an_expired_token_together_keep_the_login(home):
    log_in(home)
    wait_for_expiry(home.server, home.saved)
    doctors = [home.start("qm", "doctor") for _ in range(4)]
    for doctor in doctors:
        doctor.wait(120)
        assert "takes the token" in doctor.log.read_text()
    wait_for_expiry(home.server, home.saved)
    assert home.qm.fleet()["unreachable"] == []


def test_a_client_whose_replacement_token_has_expired_too_renews_that(home):
    log_in(home)
    with closing(open_client(home.home.coop, load_account(home.home.coop, "matrix"))) as idle:
        wait_for_expiry(home.server, home.saved)
        home.qm.fleet()
        wait_for_expiry(home.server, home.saved)
        assert Matrix.whoami(idle) == home.account.id


def test_a_renewal_that_could_not_be_saved_costs_nothing(home, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    log_in(home)
    wait_for_expiry(home.server, home.saved)
    with monkeypatch.context() as patch:
        patch.setattr(SavedLogin, "write", full_disk)
        assert troubles(home.qm.fleet()) == {"matrix:*": "disk_full"}
    assert home.qm.fleet()["unreachable"] == []


@pytest.mark.parametrize("ending", ["revoked", "deleted"])
def test_a_login_that_has_ended_names_the_command_that_mends_it(home, ending):
    log_in(home)
    home.account.call("POST", "/logout/all", {}) if ending == "revoked" else os.unlink(home.saved.path)
    (problem,) = home.qm.fleet()["unreachable"]
    home.cli(*shlex.split(problem["reason"].partition("Log in again: qm ")[2]), input=PASSWORD)
    assert home.qm.fleet()["unreachable"] == []


def test_logging_in_again_or_removing_the_account_leaves_no_device_behind(home):
    log_in(home), log_in(home)
    assert len(our_devices(home.account)) == 1
    wait_for_expiry(home.server, home.saved)
    assert "logged out" in home.cli("remote", "remove", "matrix").stdout
    assert our_devices(home.account) == []
    assert not os.path.exists(home.saved.path)


def test_a_refused_login_saves_nothing(home):
    assert "refused the password" in log_in(home, password="hunter2", status=1)["reason"]
    assert "No password" in log_in(home, password="", status=1)["reason"]
    assert "account of its own" in log_in(home, home.owner.id, status=1)["reason"]
    assert our_devices(home.owner) == []
    assert home.json(*home.adding, "--user", "qm", "--token-env", "T", status=1)["code"] == "bad_argument"
    assert not os.path.exists(home.home.coop.remotes)
    assert not os.path.exists(home.saved.path)


def test_a_slash_line_takes_no_password(home):
    line = f"/remote_add_matrix {home.server.url} user={home.account.id} password={shlex.quote(PASSWORD)}"
    home.cli("say", line, status=1)
    assert our_devices(home.account) == []


def test_an_agents_host_logs_in_and_renews_too(home, tmp_path):
    scout, env = home.server.user("scout"), os.environ | {"COOP_ROOT": str(tmp_path / "far/coop")}

    def coop(*arguments):
        return subprocess.run(["coop", *arguments], env=env, input=PASSWORD, capture_output=True, text=True)

    coop("init", "--owner", "sam")
    with (tmp_path / "far/coop/coop.toml").open("a") as config:
        config.write('[members.scout]\ncommand = "wc -w"\n')
    adding = ("remote", "add", "matrix", "--nick", "scout", "--homeserver", home.server.url, "--user", scout.id)
    assert "--overseer" in coop(*adding).stderr
    assert coop(*adding, "--owner", home.owner.id, "--overseer", home.account.id).returncode == 0
    assert coop(*adding).returncode == 0
    wait_for_expiry(home.server, SavedLogin(Root(env["COOP_ROOT"]), "matrix"))
    assert json.loads(coop("remote", "list", "--json").stdout)["remotes"][0]["code"] is None


@pytest.mark.parametrize("prefix", ["mat_", "mpt_", "mct_", "mar_", "syt_cW0_", "syr_cW0_"])
def test_a_token_in_the_wrong_place_is_never_repeated(home, prefix):
    token, good = f"{prefix}Zk3vQ9rLx2TbW7nYc4HdJ8sMe6PuA1_0aB1cD", ("--token-file", str(home.account.token_file))
    home.add("bee")
    said = [
        home.cli(*home.adding, *flags, input=PASSWORD, status=1).output
        for flags in (("--token-file", token), ("--token-env", token), ("--user", token))
    ]
    said.append(home.cli(*home.adding[:-1], token, *good, status=1).output)
    home.cli(*home.adding, *good)
    said.append(home.cli("remote", "map", "matrix", "bee", token, status=1).output)
    settings = home.path / "coop/remote.toml"
    source = settings.read_text()
    for written in (token, f"env:{token}", f"file:{token}"):
        settings.write_text(source.replace(f"file:{home.account.token_file}", written))
        said += [home.cli(command, status=None).output for command in ("status", "doctor", "inbox", "sweep")]
    assert "Zk3vQ9" not in "".join(said)
    assert files_with(home.path, "Zk3vQ9") == [settings]


@pytest.mark.parametrize("program", ["qm", "coop"])
def test_a_usage_error_does_not_repeat_a_token(live, program):
    nick = ("--nick", "bee") if program == "coop" else ()
    argv = (
        program,
        "remote",
        "add",
        "matrix",
        *nick,
        "--homeserver",
        "http://127.0.0.1",
        "mpt_Zk3vQ9rLx2TbW7nYc4_0aB1",
    )
    said = live.run(*argv, status=2).stderr
    assert "(a token)" in said
    assert "Zk3vQ9" not in said


def test_a_name_that_only_starts_like_a_token_is_shown(home):
    assert "mat_configuration.txt" in home.cli("delegate", "mat_configuration.txt", "work", status=1).stderr
