"""The manual names everything that users can meet, and nothing that they can't."""

import argparse
import ast
import re
import runpy
import shlex

import pytest
from support.manual_examples import PAGES, blocks
from support.world import REPO
from typer.main import get_command

from coop_substrate.cli.main import build_parser
from coop_substrate.roster.members import BRAKE_SETTINGS, MEMBER_SETTINGS, PROJECT_SETTINGS
from quartermaster import AssignmentRow
from quartermaster.cli.commands import app
from quartermaster.home.config import _SETTINGS, AUDIT_SETTINGS, BRAIN_SETTINGS, NOTIFY_SETTINGS
from quartermaster.journal.events import KINDS


def test_the_command_reference_is_current():
    assert runpy.run_path(REPO / "docs/write_commands.py")["page"]() == (REPO / "docs/commands.md").read_text(), (
        "make docs"
    )


def test_the_diagram_of_states_is_current():
    diagram = runpy.run_path(REPO / "docs/write_states.py")["diagram"]()
    assert diagram in (REPO / "docs/architecture.md").read_text(), "make docs"


def test_every_path_on_the_architecture_page_exists():
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (REPO / "docs/architecture.md").read_text())
    folders = [REPO, REPO / "quartermaster", REPO / "coop_substrate", REPO / "tests"]
    assert len(paths) > 50
    assert [
        path for path in paths if not any((folder / path.replace("PACKAGE/", "")).exists() for folder in folders)
    ] == []


def refusal_codes():
    source = "".join(
        path.read_text() for package in ("coop_substrate", "quartermaster") for path in (REPO / package).rglob("*.py")
    )
    return set(re.findall(r'\b(?:Refusal|fault)\(\s*"(\w+)"', source))


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        ("*", refusal_codes()),
        ("scripting", AssignmentRow.__annotations__),
        ("journal", KINDS),
        ("configuration", [*MEMBER_SETTINGS, *PROJECT_SETTINGS, *_SETTINGS, *BRAIN_SETTINGS, *NOTIFY_SETTINGS]),
        ("auditing", AUDIT_SETTINGS),
        ("coding-agents", BRAKE_SETTINGS),
    ],
)
def test_every_name_is_documented(pages, names):
    text = "".join(page.read_text() for page in REPO.glob(f"docs/{pages}.md") if page.stem != "commands")
    assert names
    assert [name for name in names if not re.search(rf"`\[?{name}\]?`", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, heading in re.findall(r"\]\((?!http)([^)#]*)(#([^)]+))?\)", page.read_text()):
        text = (page.parent / target if target else page).read_text(errors="replace")
        assert not heading or heading in [
            title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)
        ]


def qm_commands(command):
    below = {name: qm_commands(one) for name, one in getattr(command, "commands", {}).items()}
    return {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}, below


def coop_commands(parser):
    groups = [action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return set(parser._option_string_actions), {
        name: coop_commands(one) for group in groups for name, one in group.items()
    }


def texts_in(path):
    if path.suffix == ".md":
        return [path.read_text()]
    nodes = ast.walk(ast.parse(path.read_text()))
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def test_every_command_that_the_manual_or_a_message_suggests_exists_with_its_flags():
    tops = {"qm": qm_commands(get_command(app)), "coop": coop_commands(build_parser())}
    paths = [*PAGES, *REPO.glob("coop_substrate/**/*.py"), *REPO.glob("quartermaster/**/*.py")]
    pattern = r"(?:`|: |&& )(qm|coop) ((?:[^`\n\"'(),.;|&]|\.\w)*)"
    suggested = {
        (path.name, *found) for path in paths for text in texts_in(path) for found in re.findall(pattern, text)
    }
    wrong = []
    for where, program, rest in suggested:
        (flags, below), words = tops[program], rest.split()
        while words and words[0] in below:
            flags, below = below[words.pop(0)]
        unknown_command = below and words and re.fullmatch("[a-z][a-z-]*", words[0])
        if unknown_command or {word for word in words if re.fullmatch("--[a-z-]+", word)} - flags - {"--help"}:
            wrong.append(f"{where}: {program} {rest}")
    assert len(suggested) > 300
    assert wrong == []


def test_each_commands_own_example_parses_and_loses_no_text_to_the_shell():
    examples = [block.strip() for block in blocks(REPO / "docs/commands.md")]
    top, parser = get_command(app), build_parser()
    for example in examples:
        assert not re.search(r'"[^"]*\$\d', example)
        program, *words = shlex.split(
            re.split(" [<>] ", example.removeprefix('eval "$(').removesuffix(')"' * ("eval" in example)))[0]
        )
        if program == "coop":
            parser.parse_args(words)
        elif program == "qm":
            command = top
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_context("qm", words)
    assert len(examples) > 120


def test_every_example_is_run_by_some_test():
    tests = "".join(path.read_text() for path in REPO.glob("tests/**/test_*.py"))
    run = re.findall(r'example\("([\w-]+)", "([^"]+)"\)', tests)
    pictures = [("architecture", "    "), ("architecture", "flowchart"), ("configuration", "quartermaster.toml")]
    make = [("README", "make demo")]  # test_packaging.py runs the one target, and this is run by the other.
    assert [
        (page.stem, block[:40])
        for page in PAGES
        for block in blocks(page)
        if page.stem != "commands"
        and not any(page.stem == on and block.startswith(so) for on, so in run + pictures + make)
    ] == []
