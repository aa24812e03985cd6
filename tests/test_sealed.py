"""Runs each test under tests/real in namespaces of its own."""

import re
import subprocess
import sys

import pytest
from support import library
from support.sealed import REPO, SCRATCH, can_seal, sealed_command
from support.world import needs

_LENGTHY = "acp|gemini|opencode|qwen|a_reviewer"  # And those with the mark on the line before their `def`.
TESTS = [
    pytest.param(
        f"{path.relative_to(REPO)}::{name}",
        marks=[pytest.mark.lengthy] if mark or re.search(_LENGTHY, name) else [],
    )
    for path in sorted(REPO.glob("tests/real/test_*.py"))
    for mark, name in re.findall(r"(?m)^(@pytest.mark.lengthy\n)?def (test_\w+)", path.read_text())
]


@pytest.mark.slow
@pytest.mark.parametrize("test", TESTS, ids=lambda test: test.partition("::test_")[2])
def test_with_the_real_clis(test):
    needs(can_seal(), "Linux namespaces and the CLIs that `make test-all` installs")
    is_the_night = "the_night" in test
    if is_the_night:
        library.fetch()  # There is no network inside.
    unused_plugins = [f"-pno:{plugin}" for plugin in ("cacheprovider", "hypothesispytest", "anyio")]
    options = ["-q", "--tb=short", *unused_plugins, f"--basetemp={SCRATCH}/tests"]
    argv = sealed_command(sys.executable, "-m", "pytest", *options, test)
    seconds = 1_800 if is_the_night else 240
    ran = subprocess.run(argv, cwd=REPO, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=seconds)
    assert ran.returncode == 0, ran.stdout[-8_000:] + ran.stderr[-2_000:]
