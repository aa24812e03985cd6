import os

import pytest
from hypothesis import settings
from support import sealed
from support.permissions import cody  # noqa: F401
from support.reply_race import racers, team  # noqa: F401
from support.world import BIN, World

# These drive the real agent CLIs, so they are collected only inside the namespaces that test_sealed.py makes.
collect_ignore = [] if sealed.INSIDE else ["real"]

settings.register_profile("steady", deadline=None, derandomize=True, database=None)
settings.load_profile("steady")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a process or a disk."""
    return min(8, (os.cpu_count() or 1) + 1)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("COOP_", "QM_", "FORCE_COLOR", "NO_COLOR", "ANTHROPIC_", "OPENAI_", "CLAUDE", "CODEX_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Hundreds of processes would each compile.
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def world(tmp_path):
    """A home with the attached agent `bee`, on a clock that moves only when told to."""
    with World(tmp_path / "home", stopped_clock=True) as made:
        made.add("bee")
        yield made


@pytest.fixture
def live(tmp_path):
    """An empty home on the real clock, for tests that run real processes.

    Its sweep is half a day away. An hourly one would add a notice to whichever test is running on the hour.
    """
    with World(tmp_path / "home", stopped_clock=False) as made:
        config, hour = made.home.config, (made.now().hour + 12) % 24
        config.write_text(config.read_text().replace('sweep = "0 * * * *"', f'sweep = "0 {hour} * * *"'))
        yield made
