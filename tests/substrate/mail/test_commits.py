import subprocess


def test_each_change_is_committed_under_its_agents_name(world):
    config = world.path / "coop/coop.toml"
    config.write_text("mail_in_git = true\n" + config.read_text())
    world.add("ant")
    world.coop("bee", "task", "open", "index")
    world.coop("ant", "mail", "send", "bee", "hello")
    world.coop("bee", "task", "block", "1", "disk")
    world.coop("bee", "mail", "deliver")
    log = subprocess.check_output(["git", "log", "--format=%an", "--name-status", "-M30"], cwd=config.parent / "mail")
    words = [word[0] if word[1:].isdigit() else word for word in log.decode().split() if "/" not in word]
    assert words == ["bee", "R", "bee", "R", "ant", "A", "A", "bee", "A"]
