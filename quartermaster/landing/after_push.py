"""Run the owner's command on a change that has been pushed, such as one that opens a pull request."""

import os
import tempfile
from datetime import timedelta

from coop_substrate.formats.times import format_duration
from coop_substrate.runtimes.program import inherited_environment
from coop_substrate.system.files import tail
from coop_substrate.system.process import Process, clear_output, describe_exit
from coop_substrate.workspaces import pushed_clone
from quartermaster.journal.events import Pushed
from quartermaster.ledger.changes import Change
from quartermaster.overseer import Overseer

TIME_LIMIT = timedelta(minutes=2)
_MOST_OUTPUT_BYTES = 2_000


def run(overseer: Overseer, change: Change, pushed: Pushed) -> Pushed:
    """Run the project's `after_push`, and return `pushed` with what came of that.

    It has the owner's credentials and no sandbox, so it runs in a clone that has none of the agent's files.
    """
    root, workspace = overseer.home.coop, change.workspace()
    project = workspace.project
    variables = {"COOP_CHANGE": change.id, "COOP_BRANCH": change.branch, "COOP_TARGET": project.target}
    with tempfile.TemporaryDirectory() as files:
        os.mkdir(clone := os.path.join(files, "clone"))
        pushed_clone.make(root, workspace, pushed.pushed_commit, clone)
        env, streams = inherited_environment(root) | variables | {"PWD": clone}, clear_output(files)
        process = Process(["/bin/sh", "-c", project.after_push], stdin="", cwd=clone, env=env, files=files)
        process.finish(TIME_LIMIT.total_seconds())
        output, errors = (tail(stream, _MOST_OUTPUT_BYTES) for stream in streams)
    ending = (
        f"stopped after {format_duration(TIME_LIMIT)}"
        if process.was_stopped
        else describe_exit(process.exit_status or 0)
    )
    trouble = f"{errors} ({ending})".strip() if process.was_stopped or process.exit_status else None
    return pushed.model_copy(update={"command": project.after_push, "output": output, "trouble": trouble})
