import pytest

from coop_substrate.isolation.access import folder_problem
from coop_substrate.roster.members import Member
from coop_substrate.roster.obstacle import ObstacleKind
from coop_substrate.roster.paths import Root
from coop_substrate.roster.runtime_kinds import CLI_KINDS
from coop_substrate.runner.terminal.attach import ADDITIONS
from coop_substrate.runner.terminal.clis import TERMINAL_CLIS
from coop_substrate.runtimes.program import inherited_environment
from coop_substrate.runtimes.registry import ADAPTERS, runtime_for


@pytest.fixture
def root(tmp_path):
    (tmp_path / "coop").mkdir()
    return Root(tmp_path / "coop")


@pytest.mark.parametrize(
    ("settings", "withheld"),
    [
        ('[notify]\nurls = ["x://y", "env:PHONE"]', True),
        ("brain = { api_key = 'env:PHONE' }", True),
        ('key = "\\u0065nv:PHONE"', True),
        ('key = """\nenv:PHONE"""', True),
        ('key = "env:PHONE"\nnot toml at all', True),
        ('key = 1  # once "env:PHONE"', False),
        ('key = "env:PHONE_2"', False),
    ],
)
@pytest.mark.parametrize("file", ["quartermaster.toml", "coop/remote.toml"])
def test_a_variable_that_settings_refer_to_is_withheld(root, tmp_path, monkeypatch, file, settings, withheld):
    monkeypatch.setenv("PHONE", "secret")
    (tmp_path / file).write_text(settings)
    assert ("PHONE" not in inherited_environment(root)) == withheld


@pytest.mark.parametrize(
    ("folder", "program", "kind"),
    [
        ("nowhere", "sh", ObstacleKind.NO_FOLDER),
        (".", "no-such-program", ObstacleKind.NO_PROGRAM),
        (".", "./missing", ObstacleKind.NO_PROGRAM),
        (".", "./plain", ObstacleKind.NOT_EXECUTABLE),
    ],
)
def test_an_obstacle_has_its_kind(root, tmp_path, folder, program, kind):
    (tmp_path / "plain").touch()
    assert runtime_for(root, Member("bee", "bee", "claude", command=program, dir=folder)).obstacle().kind is kind


def test_an_obstacle_reads_as_a_clause(root, tmp_path):
    obstacle = runtime_for(root, Member("bee", "bee", "claude", dir="nowhere")).obstacle()
    assert f"{obstacle}" == f"its folder {tmp_path}/nowhere does not exist"


@pytest.mark.parametrize(
    ("sees", "kind"), [((), ObstacleKind.UNSAFE_FOLDER), (("coop/keys",), ObstacleKind.UNSAFE_SEES)]
)
def test_a_sandbox_tells_an_unsafe_folder_from_an_unsafe_view(root, sees, kind):
    assert folder_problem(root, Member("bee", "bee", "claude", dir=".", sees=sees)).kind is kind


def test_every_cli_that_settings_allow_has_an_adapter():
    assert ADAPTERS.keys() == CLI_KINDS.keys()


def test_every_cli_whose_hooks_are_understood_can_be_attached():
    assert ADDITIONS.keys() == TERMINAL_CLIS.keys()
