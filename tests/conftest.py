import gc
import os
import shutil

import pytest
from support import sealed
from support.changes import auto, shop  # noqa: F401
from support.permissions import cody  # noqa: F401
from support.reply_race import racers, team  # noqa: F401
from support.repositories import ISOLATED
from support.world import BIN, World, needs

from quartermaster.journal.store import Journal

# These drive the real agent CLIs, so they are collected only inside the namespaces that test_sealed.py makes.
collect_ignore = [] if sealed.INSIDE else ["real"]

gc.set_threshold(50_000)  # With the usual 700, it runs thousands of times while the tests are imported.

if not sealed.INSIDE:  # There each test pays for every import anew.
    from hypothesis import settings

    settings.register_profile("steady", deadline=None, derandomize=True, database=None)
    settings.load_profile("steady")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a process or a disk."""
    return min(8, (os.cpu_count() or 1) + 1)


def pytest_collection_finish():
    gc.freeze()  # The modules and the tests stay to the end, so the garbage collector need not go over them again.


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("COOP_", "QM_", "FORCE_COLOR", "NO_COLOR", "ANTHROPIC_", "OPENAI_", "CLAUDE", "CODEX_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Hundreds of processes would each compile.
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def empty_journal(tmp_path_factory):
    Journal.create(path := tmp_path_factory.mktemp("empty") / "journal.db")
    Journal(path).close()
    return path


@pytest.fixture
def new_home_path(tmp_path, empty_journal):
    """A folder with only an empty journal in it. Making a journal's tables is most of the work of making a home."""
    (tmp_path / "home").mkdir(exist_ok=True)
    shutil.copy(empty_journal, tmp_path / "home")
    return tmp_path / "home"


@pytest.fixture
def world(new_home_path):
    """A home with the attached agent `bee`, on a clock that moves only when told to."""
    with World(new_home_path, stopped_clock=True) as made:
        made.add("bee")
        yield made


@pytest.fixture
def live(new_home_path):
    """An empty home on the real clock, for tests that run real processes.

    Its sweep is half a day away. An hourly one would add a notice to whichever test is running on the hour.
    """
    with World(new_home_path, stopped_clock=False) as made:
        config, hour = made.home.config, (made.now().hour + 12) % 24
        config.write_text(config.read_text().replace('sweep = "0 * * * *"', f'sweep = "0 {hour} * * *"'))
        yield made


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    """A Matrix server that the tests share. Each makes accounts of its own."""
    from support.synapse_server import PYTHON, Synapse

    needs(PYTHON.exists(), "Synapse, which `make test-all` installs")
    with Synapse(tmp_path_factory.mktemp("synapse")) as server:
        yield server
