"""Starting a member's program: in its folder, under its name, and behind its walls."""

from collections.abc import Callable

from coop_substrate import isolation
from coop_substrate.isolation.walls import Walls
from coop_substrate.members import Member
from coop_substrate.root import Root
from coop_substrate.runtimes.process import Process
from coop_substrate.runtimes.program import environment
from coop_substrate.runtimes.runtime import Launch


def start(
    root: Root, member: Member, launch: Launch, *, files: str, on_exit: Callable[[], None] = lambda: None
) -> Process:
    """`files` is a folder of the host's, for the program's streams. Raises OSError or Refusal if it can't start."""
    walls = Walls([], environment(root, member) | launch.env)
    if member.is_isolated:
        walls = isolation.put_up(root, member, walls.env, launch.argv[0])
    return Process(
        [*walls.argv, *launch.argv],
        stdin=launch.stdin,
        cwd=member.folder(root),
        env=walls.env,
        files=files,
        on_exit=on_exit,
        stop_argv=walls.stop_argv,
        owner=walls.owner,
    )
