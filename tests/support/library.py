"""A real library to work on: `inflection`, from its source package on PyPI, with its own test suite."""

import hashlib
import shlex
import subprocess
import sys
from pathlib import Path

from support import repositories

VERSION = "0.5.1"
SUITE = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q"
# In the checkout, where a test in sealed namespaces can see it.
_PACKAGE = Path(__file__).parents[2] / f".tools/library/inflection-{VERSION}.tar.gz"
_SHA256 = "1a29730d366e996aaacffb2f1f1cb9593dc38e2ddd30c91250c6dde09ea9b417"


def fetch():
    """Download the source package with pip, unless an earlier run has."""
    if not _PACKAGE.exists():
        options = ["--quiet", "--no-deps", "--no-binary", "inflection", "--dest", _PACKAGE.parent]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, f"inflection=={VERSION}"], check=True)


def make_repository(path):
    """Make a git repository of the fetched package, with one commit on `main`. Return its path."""
    assert hashlib.sha256(_PACKAGE.read_bytes()).hexdigest() == _SHA256, f"{_PACKAGE} is damaged. Delete it."
    path.mkdir()
    subprocess.run(["tar", "-xzf", _PACKAGE, "--no-same-owner", "--strip-components=1", "-C", path], check=True)
    return repositories.make_repository(path, {".gitignore": "__pycache__/\n*.egg-info/\n"})
