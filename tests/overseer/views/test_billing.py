"""An exported API key is never billed in place of the subscription without a word."""

import pytest

from coop_substrate.runtimes.program import environment

KEY = "sk-made-up-for-tests"
EACH_KEY = pytest.mark.parametrize(
    ("cli", "variable"),
    [
        ("claude", "ANTHROPIC_API_KEY"),
        ("claude", "ANTHROPIC_AUTH_TOKEN"),
        ("codex", "CODEX_API_KEY"),
        ("codex", "OPENAI_API_KEY"),
    ],
)


def add(world, cli, *options):
    return world.cli("agent", "add", "coder", "--runtime", cli, "--command", "true", *options).output


def doctor(world):
    return world.cli("doctor", status=None).output


def given_to_coder(world):
    return environment(world.home.coop, world.rooms.roster.agent("coder"))


@EACH_KEY
def test_add_and_doctor_name_the_variable_and_not_its_value(world, monkeypatch, cli, variable):
    monkeypatch.setenv(variable, KEY)
    for said in (add(world, cli), doctor(world)):
        assert variable in said
        assert KEY not in said


@EACH_KEY
def test_subscription_withholds_the_key(world, monkeypatch, cli, variable):
    monkeypatch.setenv(variable, KEY)
    assert variable not in add(world, cli, "--billing", "subscription")
    assert variable not in given_to_coder(world)


@pytest.mark.slow
def test_api_passes_the_key_on_with_no_warning(world, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    add(world, "claude"), world.cli("agent", "set", "coder", "--billing", "api")
    assert "API key" not in doctor(world)
    assert given_to_coder(world)["ANTHROPIC_API_KEY"] == KEY


@pytest.mark.parametrize(("variable", "value"), [("OPENAI_API_KEY", KEY), ("ANTHROPIC_API_KEY", "")])
def test_another_clis_key_or_an_empty_one_is_no_cause_to_warn(world, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    assert "API key" not in add(world, "claude")


def test_a_key_that_agents_never_get_is_no_cause_to_warn(world, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    world.configure_table("brain", kind="api", model="anthropic:m", api_key="env:ANTHROPIC_API_KEY")
    assert "API key" not in add(world, "claude")


def test_an_unknown_kind_of_billing_is_refused(world):
    assert "subscription" in world.json("agent", "set", "bee", "--billing", "free", status=1)["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(("billing", "is_given"), [({}, True), ({"billing": "subscription"}, False)])
def test_a_cli_brain_is_warned_of_until_its_key_is_withheld(world, monkeypatch, tmp_path, billing, is_given):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    world.configure_table("brain", kind="claude", command=f"sh -c 'env >{tmp_path}/env'", **billing)
    world.tell("anything new?")
    assert (KEY in (tmp_path / "env").read_text()) == is_given
    assert ("ANTHROPIC_API_KEY" in doctor(world)) == is_given


@pytest.mark.slow
def test_up_warns_on_the_terminal_and_in_its_log(live, monkeypatch):
    add(live, "claude"), live.configure_table("brain", kind="codex", command="true")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY), monkeypatch.setenv("CODEX_API_KEY", KEY)
    try:
        started = live.run("qm", "up", "--detach", "--no-web")
    finally:
        live.run("qm", "down")
    for said in (started.stderr, (live.home.run / "up.log").read_text()):
        assert "ANTHROPIC_API_KEY is set, so coder" in said
        assert "CODEX_API_KEY is set, so the overseer's brain" in said
        assert KEY not in said
