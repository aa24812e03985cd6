"""Files of job output as a runner leaves them. They are sparse, so they cost no time."""

from pathlib import Path

LARGE = 50_000_000


def sized(path, size=LARGE):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)
    return path


def run_file(world, name, nick="bee"):
    return Path(world.home.coop.agent_run_path(nick, name))


def large_output(world, id="a-1"):
    return sized(run_file(world, f"stdout-{id}-0123456789abcdef0123"))


def finished_with_large_output(world):
    world.say("bee", f"[{(id := world.ask())}] done: the start of it"), world.qm.tick()
    return large_output(world, id)


def has_expired(path):
    return path.stat().st_size < 1_000 and "This output has expired" in path.read_text()
