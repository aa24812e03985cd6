import shutil

import pytest


def problems(live):
    findings = live.json("doctor", "bee", status=1)["findings"]
    return {
        finding["check"]: finding["fix"] for finding in findings if finding["level"] == "problem" and finding["agent"]
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "harm"),
    [
        ("program", lambda live: (live.path / "work.sh").chmod(0o644)),
        ("room", lambda live: shutil.rmtree(live.log().parent)),
        ("room", lambda live: live.log().chmod(0o444)),
        ("room", lambda live: (live.log().parent / "participants.txt").write_text("sam\n")),
        ("secret", lambda live: (live.path / "coop/homes/bee/secret").unlink()),
        ("cursor", lambda live: live.ask()),
        ("stamps", lambda live: live.echo("09:00 < bee> hello")),
    ],
)
def test_the_command_that_it_prints_mends_the_fault(live, check, harm):
    (live.path / "work.sh").write_text("#!/bin/sh\ncat\n")
    (live.path / "work.sh").chmod(0o755)
    live.add("bee", runtime="command", command="./work.sh", dir=".")
    assert problems(live).keys() == {"runner"}
    harm(live)
    live.run("sh", "-c", problems(live)[check])
    assert problems(live).keys() == {"runner"}


@pytest.mark.slow
def test_it_shows_the_end_of_the_log_and_changes_nothing(live):
    live.add_program("bee", "echo 'out of ink' >&2; exit 1")
    live.ask()
    live.run_once("bee")
    live.qm.close()

    def files():
        return {path: path.read_bytes() for path in live.path.rglob("*") if path.is_file()}

    before = files()
    assert "out of ink" in live.run("qm", "doctor", status=1).stdout
    assert files() == before


@pytest.mark.slow
def test_a_healthy_agent_passes(live):
    live.add_program("bee", "cat")
    live.up()
    live.until(live.ask(), "closed")
    assert "Found nothing wrong" in live.cli("doctor", "bee").stdout


def test_a_missing_program_is_named(live):
    live.add("bee", command="no-such-program")
    assert problems(live)["program"].endswith("agent set bee --command PROGRAM")


def test_an_idle_agent_that_cron_runs_is_no_problem_until_work_waits(live):
    live.add_program("bee", "cat")
    live.qm.tick()
    live.cli("doctor", "bee")
    live.ask()
    assert problems(live).keys() == {"cursor"}


@pytest.mark.slow
def test_codex_may_write_to_each_of_its_rooms_or_the_doctor_says_to_attach_again(live):
    live.add("ant")
    live.cli("agent", "attach", "bee", "--to", "codex", "--dir", str(live.path), "--yes")
    assert "rooms/lounge" in (live.path / ".codex/config.toml").read_text()
    assert "hooks" not in problems(live)
    live.cli("room", "invite", "ant", "bee")
    live.run("sh", "-c", problems(live)["hooks"] + " --yes")
    assert "hooks" not in problems(live)


def notes_on_its_cli(live):
    findings = live.json("doctor", "bee", status=None)["findings"]
    return {finding["check"]: finding for finding in findings if finding["check"] in ("one_shot", "version")}


@pytest.mark.slow
class TestOneShotTurns:
    def test_nothing_is_said_of_a_live_cli(self, live):
        live.add_live("bee", ["unused"])
        assert notes_on_its_cli(live) == {}

    def test_the_cause_is_named(self, live):
        live.add_live("bee", ["unused"], args="--output-format json")
        assert "its args have --output-format" in notes_on_its_cli(live)["one_shot"]["text"]

    @pytest.mark.parametrize(("prompts", "level"), [("ask", "problem"), ("deny", "note")])
    def test_it_is_a_problem_only_for_an_agent_that_is_meant_to_ask(self, live, prompts, level):
        live.add_live("bee", ["unused"], args="--output-format json", prompts=prompts)
        assert notes_on_its_cli(live)["one_shot"]["level"] == level

    def test_an_old_cli_is_warned_of(self, live, monkeypatch):
        monkeypatch.setenv("STAND_IN_VERSION", "1.0.0 (Claude Code)")
        live.add_live("bee", ["unused"])
        assert "claude 1.0.0 is older than" in notes_on_its_cli(live)["version"]["text"]
