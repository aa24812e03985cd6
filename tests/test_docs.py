"""The manual's examples run, and it names everything that users can meet."""

import re
import runpy
import subprocess
import sys

import pytest
from world import REPO

from coop_substrate.members import BRAKE_SETTINGS, MEMBER_SETTINGS, parse_roster
from quartermaster import AssignmentRow
from quartermaster.config import _SETTINGS, BRAIN_SETTINGS, NOTIFY_SETTINGS, parse_config
from quartermaster.journal.events import KINDS

PAGES = [REPO / "README.md", *sorted(REPO.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPO / page).read_text(), re.DOTALL)


def test_the_command_reference_is_current():
    assert runpy.run_path(REPO / "docs/write_commands.py")["page"]() == (REPO / "docs/commands.md").read_text(), (
        "make docs"
    )


def refusal_codes():
    source = "".join(
        path.read_text() for package in ("coop_substrate", "quartermaster") for path in (REPO / package).rglob("*.py")
    )
    return set(re.findall(r'(?:Refusal|_fault)\(\s*"(\w+)"', source))


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        ("*", refusal_codes()),
        ("scripting", AssignmentRow.__annotations__),
        ("journal", KINDS),
        ("configuration", [*MEMBER_SETTINGS, *_SETTINGS, *BRAIN_SETTINGS, *NOTIFY_SETTINGS]),
        ("coding-agents", BRAKE_SETTINGS),
    ],
)
def test_every_name_is_documented(pages, names):
    text = "".join(page.read_text() for page in REPO.glob(f"docs/{pages}.md") if page.stem != "commands")
    assert names and [name for name in names if not re.search(rf"`\[?{name}\]?`", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, heading in re.findall(r"\]\((?!http)([^)#]*)(#([^)]+))?\)", page.read_text()):
        text = (page.parent / target if target else page).read_text(errors="replace")
        assert not heading or heading in [
            title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)
        ]


def test_the_readmes_first_delegation_and_then_the_python_example():
    try:
        ran = subprocess.run(["sh", "-ec", blocks("README.md", "sh")[1]], capture_output=True, text=True, timeout=60)
    finally:
        subprocess.run(["qm", "down", "--home", "fleet"], capture_output=True)
    assert ran.returncode == 0 and re.search(r"counter said done \| +5", ran.stdout), ran.stderr
    assert subprocess.check_output([sys.executable, "-c", blocks("docs/scripting.md", "python")[0]]) == b"a-2\n1\n"


@pytest.mark.slow
def test_the_teams_example(live):
    try:
        assert live.run("sh", "-ec", blocks("docs/teams.md", "sh")[0]).stdout.count("\n4\n") == 1
    finally:
        live.cli("down")


def test_the_attached_agents_examples(live):
    live.add("scout")
    live.ask(agent="scout")
    live.run(sys.executable, "-c", blocks("docs/agents.md", "python")[0].replace("a-7", "a-1"), nick="scout")
    assert live.sql(blocks("docs/journal.md", "sql")[0]) == [("scout", None, 1)] and live.row()["outcome"] == "done"


def test_the_examples_of_replying_from_a_shell(live):
    live.cli("agent", "add", "backup", "--unsigned")
    live.ask(agent="backup")
    live.run("sh", "-ec", blocks("docs/agents.md", "sh")[2].replace("a-7", "a-1"), cwd=live.path)
    assert live.row()["outcome"] == "done"
    adding, *replying = blocks("docs/agents.md", "sh")[1].replace("a-7", "a-2").splitlines()
    live.run("sh", "-ec", "\n".join([adding, "qm delegate scout 'compare vendors'", *replying]))
    assert live.cli("result", "a-2").stdout == "3 vendors compared\n"


def test_the_karma_example(live):
    live.add("ant"), live.add("bee")
    assert "Paid ant 25, bee 25" in live.run("sh", "-ec", blocks("docs/karma.md", "sh")[0]).stdout


def test_the_example_settings_are_accepted():
    examples = blocks("docs/desk.md", "toml") + blocks("docs/ledger.md", "toml")
    brain, notices, checks = (parse_config("quartermaster.toml", f'owner = "owner"\n{text}') for text in examples)
    assert brain.brain.kind == "api" and notices.notify.urgent == ("money", "failed")
    assert set(checks.checks) == {"tests", "build"}
    roster = parse_roster("coop.toml", blocks("docs/configuration.md", "toml")[0])
    assert roster.agent("librarian").command == "./file-receipts.sh"


def test_the_example_agent_and_the_example_verifier(live):
    live.cli("agent", "add", "converter", "--command", str(REPO / "examples/convert.sh"))
    live.ask("451", agent="converter")
    live.run_once("converter")
    live.cli("follow-up", "a-1", "Kelvin")
    live.run_once("converter")
    assert live.cli("result", "a-1").stdout == "505.9\n"
    verifier = [sys.executable, "-I", "-S", REPO / "examples/verify_journal.py", live.home.journal]
    assert live.run(*verifier).stdout == live.cli("journal", "anchor").stdout
    live.sql("DROP TRIGGER events_are_never_changed")
    live.sql("UPDATE events SET actor = 'x' WHERE seq = 3")
    assert "seq 3" in live.run(*verifier, status=1).stderr
