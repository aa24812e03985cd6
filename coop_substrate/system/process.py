"""Run a program in a process group that does not outlive its runner."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from coop_substrate.system.files import Lock, open_plain, remove, write_atomic

STOP_GRACE_SECONDS = 3

# Reads the group's id, then waits for a second line. If the pipe closes instead, because the runner
# asked for a stop or died, it runs its arguments, if any, and ends the group: politely, then not.
# A runner can die between starting the job and giving its id. So the guard is handed the job's stdout,
# a file made for this run, and where there is a /proc it then looks for the group that writes to that.
_GUARD = f"""
trap '' INT TERM HUP
read group || for process in /proc/[0-9]*; do
    pid=${{process#/proc/}}
    [ "$pid" != $$ ] && [ "$process/fd/1" -ef /proc/self/fd/1 ] && kill -s 0 -- "-$pid" && group=$pid && break
done
[ -n "$group" ] || exit 0
read finished && exit 0
[ $# -eq 0 ] || "$@" >/dev/null
kill -s TERM -- "-$group" || exit 0
tries={STOP_GRACE_SECONDS * 20}
while [ "$tries" -gt 0 ]; do
    kill -s 0 -- "-$group" || exit 0
    sleep 0.05
    tries=$((tries - 1))
done
kill -s KILL -- "-$group"
"""


class Process:
    """A running program, with a guard process that ends its group if the runner dies.

    Its stdin, stdout and stderr are files of those names in the folder `files`, so it never blocks on a pipe.
    """

    def __init__(
        self,
        argv: Sequence[str],
        *,
        stdin: str,
        cwd: str,
        env: Mapping[str, str],
        files: str,
        on_exit: Callable[[], None] = lambda: None,
        stop_argv: Sequence[str] = (),
        owner: tuple[int, int] | None = None,
    ) -> None:
        """Start the program. Raises OSError if it can't start, or if an earlier run's output is still there."""
        self.exit_status: int | None = None
        self.was_stopped = False
        self._hangup = threading.Lock()
        streams = [os.path.join(files, name) for name in ("stdin", "stdout", "stderr")]
        write_atomic(streams[0], stdin, mode=0o600, durable=False)
        # The guard shares this lock, so after a crash the next job waits until the last one is gone.
        one_at_a_time = Lock(os.path.join(files, "job.lock"))
        one_at_a_time.acquire(STOP_GRACE_SECONDS * 2)
        fds = [open_plain(streams[0])]
        try:
            for path in streams[1:]:
                fds.append(open_plain(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600))
            for fd in fds:
                if owner:  # So that it can open /dev/stdout.
                    os.fchown(fd, *owner)
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "guard", *stop_argv],
                stdin=subprocess.PIPE,
                stdout=fds[1],
                stderr=subprocess.DEVNULL,
                bufsize=0,
                env=env if stop_argv else {"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")},
                start_new_session=True,
                pass_fds=one_at_a_time.descriptors(),
            )
            try:
                self._child = subprocess.Popen(
                    argv, stdin=fds[0], stdout=fds[1], stderr=fds[2], cwd=cwd, env=env, start_new_session=True
                )
            except OSError:
                self._guard.communicate()
                raise
        finally:
            one_at_a_time.release()
            for fd in fds:
                os.close(fd)
        self._tell_guard(f"{self._child.pid}\n", hang_up=False)
        self._waiter = threading.Thread(target=self._wait, args=(on_exit,), daemon=True)
        self._waiter.start()

    def stop(self) -> None:
        """Begin ending the whole group. `exit_status` is set once it is gone."""
        if self._child.poll() is None:
            self.was_stopped = True
            self._tell_guard("", hang_up=True)

    def join(self) -> None:
        self._waiter.join()

    def finish(self, seconds: float, stop: threading.Event | None = None) -> None:
        """Wait up to `seconds`, or until `stop` is set, then end the group. `was_stopped` says if it was cut off."""
        deadline = time.monotonic() + seconds
        try:
            while (
                self._waiter.is_alive() and (left := deadline - time.monotonic()) > 0 and not (stop and stop.is_set())
            ):
                self._waiter.join(min(left, 0.1))
        finally:
            self.stop()
            self.join()

    def _wait(self, on_exit: Callable[[], None]) -> None:
        status = self._child.wait()
        self._tell_guard("finished\n", hang_up=True)
        self._guard.wait()
        self.exit_status = status
        on_exit()

    def _tell_guard(self, line: str, *, hang_up: bool) -> None:
        pipe = self._guard.stdin
        with self._hangup, suppress(BrokenPipeError):
            if pipe and not pipe.closed:
                pipe.write(line.encode())
                if hang_up:
                    pipe.close()


def clear_output(files: str) -> tuple[str, str]:
    """Remove the last run's output from the folder `files`. Returns the paths of stdout and stderr."""
    os.makedirs(files, exist_ok=True)
    stdout, stderr = os.path.join(files, "stdout"), os.path.join(files, "stderr")
    remove(stdout)
    remove(stderr)
    return stdout, stderr


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    return f"killed by signal {-status} ({signal.strsignal(-status)})"
