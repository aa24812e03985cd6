"""What each run of `make test-portability` is for. The run names its own test here, and no other run collects them."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version
from support.world import REPO


def seen_by_qm(expression):
    """Evaluate it in the Python that the tests' `qm` runs on."""
    script = f'exec "$(dirname "$(command -v qm)")/python" -c "import os, sys; print({expression})"'
    return subprocess.check_output(["sh", "-c", script], text=True).strip()


def test_python_is_the_newest():
    assert Version(seen_by_qm("sys.version.split()[0]")).release >= Version(os.environ["NEWEST"]).release


def test_each_dependency_is_at_its_lower_bound():
    project = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]
    required = [Requirement(line) for line in project["dependencies"] + project["optional-dependencies"]["api"]]
    bounds = {need.name: Version(end.version) for need in required for end in need.specifier if end.operator == ">="}
    assert seen_by_qm("sys.prefix") == sys.prefix
    assert {need.name: Version(version(need.name)) for need in required} == bounds


def test_there_is_no_proc():
    assert not list(Path("/proc").glob("*"))
    assert seen_by_qm("os.path.exists('/proc/self')") == "False"
