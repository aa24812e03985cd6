"""Start an agent's program in its folder, with its identity, and inside its sandbox if it has one."""

from collections.abc import Callable

from coop_substrate import isolation
from coop_substrate.isolation.sandbox import Sandbox
from coop_substrate.isolation.workspace import reclaim
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.program import environment
from coop_substrate.runtimes.runtime import Launch
from coop_substrate.system.process import Process
from coop_substrate.workspaces import processes


def start(
    root: Root, member: Member, launch: Launch, *, files: str, on_output: Callable[[bytes], None] = lambda chunk: None
) -> Process:
    """Start the agent's program. Raises OSError or Refusal if it can't start.

    `files` is a folder on the host for the program's stdin, stdout and stderr.
    """
    workspace = member.workspace
    mark = {processes.VARIABLE: str(processes.mark(root, workspace))} if workspace else {}
    sandbox = Sandbox([], environment(root, member) | launch.env | mark)
    if member.is_isolated:
        sandbox = isolation.prepare_sandbox(root, member, sandbox.env, launch.argv[0])
    elif workspace:
        reclaim(member.folder(root))
    return Process(
        [*sandbox.argv, *launch.argv],
        stdin=launch.stdin,
        cwd=member.folder(root),
        env=sandbox.env,
        files=files,
        on_output=on_output,
        stop_argv=sandbox.stop_argv,
        owner=sandbox.owner,
        limits=processes.limits(root, workspace) if workspace else {},
    )
