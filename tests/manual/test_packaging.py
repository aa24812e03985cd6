import shutil
import subprocess
import sys

import pytest
from support.world import REPO

pytestmark = pytest.mark.slow


@pytest.fixture
def checkout(tmp_path):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=REPO, text=True).splitlines():
        if (REPO / name).is_file():
            (tmp_path / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, tmp_path / "checkout" / name)
    commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm test"
    subprocess.run(commit, shell=True, cwd=tmp_path / "checkout", check=True)
    return tmp_path / "checkout"


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.lengthy)])
def test_an_installed_copy_runs_the_demo_away_from_the_checkout(tmp_path, checkout, source):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", "dist", checkout], check=True)
    package = next(tmp_path.glob("dist/*.whl")) if source == "wheel" else f"git+{checkout.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", "fresh"], check=True)
    subprocess.run(["fresh/bin/pip", "install", "-q", "-c", REPO / "constraints.txt", package], check=True)
    shutil.rmtree(checkout)
    assert "The journal verifies" in subprocess.check_output(
        ["fresh/bin/qm", "demo"], env={"PATH": "/usr/bin:/bin"}, text=True
    )
    (installed,) = tmp_path.glob("fresh/lib/*/site-packages")
    tracked = subprocess.check_output(["git", "ls-files", "coop_substrate", "quartermaster"], cwd=REPO, text=True)
    assert [name for name in tracked.split() if (REPO / name).exists() and not (installed / name).exists()] == []


@pytest.mark.lengthy
def test_make_demo_sets_itself_up(checkout):
    assert "The journal verifies" in subprocess.check_output(["make", "demo"], cwd=checkout, text=True)
