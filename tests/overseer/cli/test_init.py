import re
import shutil
import subprocess

from support.world import needs


def test_init_keeps_secrets_out_of_git_and_overwrites_nothing(world):
    needs(shutil.which("git"), "git")
    world.home.northstar.write_text("mine")
    world.cli("init", "--yes")
    world.ask()
    subprocess.run(["git", "init", "-q", world.path], check=True)
    tracked = world.run("git", "-C", world.path, "ls-files", "--others", "--exclude-standard").stdout
    assert "coop/coop.toml" in tracked
    assert not re.search("secret|keys|journal|lock", tracked)
    assert world.home.northstar.read_text() == "mine"
    assert (world.path / "coop/homes/bee").stat().st_mode & 0o777 == 0o700
