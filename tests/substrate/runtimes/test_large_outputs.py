import os
from pathlib import Path

import pytest
from support.outputs import has_expired, large_output, run_file, sized

from coop_substrate.formats.text import format_size
from coop_substrate.runtimes import large_outputs
from coop_substrate.system import process


def keep_another(world):
    sized(run_file(world, "stdout"))
    return large_outputs.keep(world.home.coop, "bee", "a-2", "abcdef", b"the start")


@pytest.mark.slow
def test_a_large_output_is_stored_once(live):
    live.add_program("bee", "head -c 11000000 /dev/zero | tr '\\0' x")
    live.ask(), live.run_once("bee")
    kept = live.json("result", "a-1")["result"].rpartition("All of it is in ")[2].rstrip("]")
    assert [path for path in live.path.rglob("*") if path.stat().st_size > 6_000_000] == [Path(kept)]


def test_a_turn_that_is_concluded_again_reads_the_same_result(world):
    assert keep_another(world) == run_file(world, "stdout").read_text()


@pytest.mark.parametrize("has_overseer", [True, False])
def test_old_ones_expire_with_the_next_only_on_a_host_with_no_overseer(world, has_overseer):
    old, recent = large_output(world), large_output(world, "a-3")
    os.utime(old, (0, 0))
    if not has_overseer:
        world.home.config.unlink()
    keep_another(world)
    assert (has_expired(old), has_expired(recent)) == (not has_overseer, False)


@pytest.mark.slow
def test_a_program_that_prints_without_end_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "MOST_OUTPUT_BYTES", 100_000)
    endless = process.Process(["yes"], stdin="", cwd=str(tmp_path), env=os.environ, files=str(tmp_path))
    endless.finish(60)
    assert endless.output_error.strerror == "it is over 100 kB"
    assert (tmp_path / "stdout").stat().st_size < 2_000_000


@pytest.mark.parametrize(
    ("size", "text"),
    [(1, "1 byte"), (999, "999 bytes"), (1_234, "1.23 kB"), (999_999, "1 MB"), (15 * 10**10, "150 GB")],
)
def test_a_size_is_given_to_three_figures(size, text):
    assert format_size(size) == text
