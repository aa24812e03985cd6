"""Run the owner's command on a checkpoint."""

import tempfile
import threading
from datetime import timedelta
from pathlib import Path

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import format_duration
from coop_substrate.runtimes.program import inherited_environment
from coop_substrate.system.files import tail
from coop_substrate.system.process import Process, clear_output, describe_exit
from quartermaster.home.paths import Home

_MOST_ERROR_BYTES = 300


def run_command(home: Home, command: str, checkpoint: Path, limit: timedelta, stop: threading.Event | None) -> None:
    """Run `command` in the home, with the checkpoint on its stdin and its path in QM_CHECKPOINT. Raises Refusal."""
    env = inherited_environment(home.coop) | {"QM_CHECKPOINT": str(checkpoint), "PWD": str(home.path)}
    with tempfile.TemporaryDirectory() as files:
        streams, note = clear_output(files), checkpoint.read_text("utf-8", "replace")
        process = Process(["/bin/sh", "-c", command], stdin=note, cwd=str(home.path), env=env, files=files)
        process.finish(limit.total_seconds(), stop)
        output, errors = (tail(stream, _MOST_ERROR_BYTES) for stream in streams)
    if process.was_stopped:
        raise Refusal("publish_failed", f"The command took over {format_duration(limit)}, and was stopped.", hung=True)
    if process.exit_status:
        said = one_line(errors or output, _MOST_ERROR_BYTES).rstrip(".")
        reason = f"The command failed with {describe_exit(process.exit_status)}{f': {said}' if said else ''}."
        raise Refusal("publish_failed", reason)
