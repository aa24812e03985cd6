"""Run a program in a process group that does not outlive its runner."""

import errno
import os
import resource
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from coop_substrate.formats.text import format_size
from coop_substrate.system import pipes
from coop_substrate.system.files import Lock, open_plain, remove, write_all, write_atomic
from coop_substrate.system.process_table import has_proc
from coop_substrate.system.stopwatch import Stopwatch

STOP_GRACE_SECONDS = 3
MOST_OUTPUT_BYTES = 10**9  # Of each stream. A program that prints without end must not fill the disk.
# A helper such as `tee` may write a little after the program has exited. A child that stays is not waited for.
_LAST_OUTPUT_SECONDS = 0.25

# Reads the group's id, then waits for a second line. If the pipe closes instead, because the runner
# asked for a stop or died, it runs its arguments, if any, and ends the group: politely, then not.
# A runner can die between starting the job and giving its id. So the guard is handed the job's stdout,
# a pipe made for this run, and it then looks in /proc for the group that writes to that. Where there is
# no /proc, the job gives its own id before its program starts. That rules out vfork, so it is slower.
_GUARD = f"""
trap '' INT TERM HUP
read group || for process in /proc/[0-9]*; do
    pid=${{process#/proc/}}
    [ "$pid" != $$ ] && [ "$process/fd/1" -ef /proc/self/fd/1 ] && kill -s 0 -- "-$pid" && group=$pid && break
done
exec >/dev/null
[ -n "$group" ] || exit 0
read finished && exit 0
[ $# -eq 0 ] || "$@"
kill -s TERM -- "-$group" || exit 0
tries={STOP_GRACE_SECONDS * 20}
while [ "$tries" -gt 0 ]; do
    kill -s 0 -- "-$group" || exit 0
    sleep 0.05
    tries=$((tries - 1))
done
kill -s KILL -- "-$group"
"""


class _Guard:
    """A process that ends a group unless it is dismissed first, whether or not we are still alive."""

    def __init__(self, stdout: int, stop_argv: Sequence[str], env: Mapping[str, str], fds: Sequence[int] = ()) -> None:
        self._writing = threading.Lock()
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", *stop_argv],
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=env if stop_argv else {"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")},
            start_new_session=True,
            pass_fds=fds,
        )

    def watch(self, group: int) -> None:
        self._tell(f"{group}\n", hang_up=False)

    def end_group(self) -> None:
        self._tell("", hang_up=True)

    def dismiss(self) -> None:
        """Let the guard go, and wait for it. If it is ending the group, it finishes that first."""
        self._tell("finished\n", hang_up=True)
        self._process.wait()

    def _tell(self, line: str, *, hang_up: bool) -> None:
        pipe = self._process.stdin
        with self._writing, suppress(BrokenPipeError):
            if pipe and not pipe.closed:
                pipe.write(line.encode())
                if hang_up:
                    pipe.close()


class Process:
    """A running program, with a guard process that ends its group if the runner dies.

    Its output is copied from pipes to the files `stdout` and `stderr` in the folder `files`. What it leaves running in
    its group goes on until this process ends.
    """

    def __init__(
        self,
        argv: Sequence[str],
        *,
        stdin: str | None,
        cwd: str,
        env: Mapping[str, str],
        files: str,
        on_output: Callable[[bytes], None] = lambda chunk: None,
        stop_argv: Sequence[str] = (),
        owner: tuple[int, int] | None = None,
        limits: Mapping[int, tuple[int, int]] = {},
    ) -> None:
        """Start the program. Raises OSError if it can't start, or if an earlier run's output is still there.

        With `stdin` None, its input is whatever is given to `self.input` later. `on_output` runs on another thread.
        `limits` are resource limits, as `resource.setrlimit` takes them.
        """
        self.exit_status: int | None = None
        self.was_stopped = False
        self.may_leave_children = True  # Otherwise its group is ended as soon as it exits.
        self.output_error: OSError | None = None  # If its output could not be stored, for which it was stopped.
        self._exited = threading.Event()
        # The guard shares this lock, so after a crash the next job waits until the last one is gone.
        one_at_a_time = Lock(os.path.join(files, "job.lock"))
        with ExitStack() as theirs, ExitStack() as ours:

            def own(stack: ExitStack, fd: int) -> int:
                stack.callback(os.close, fd)
                return fd

            one_at_a_time.acquire(STOP_GRACE_SECONDS * 2)
            theirs.callback(one_at_a_time.release)
            new = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND
            stored = [own(ours, open_plain(os.path.join(files, name), new, 0o600)) for name in ("stdout", "stderr")]
            outputs = [(own(ours, read), own(theirs, write)) for read, write in (os.pipe() for _ in stored)]
            if stdin is None:
                its_input, our_input = map(own, (theirs, ours), os.pipe())
            else:
                write_atomic(os.path.join(files, "stdin"), stdin, mode=0o600, durable=False)
                its_input, our_input = own(theirs, open_plain(os.path.join(files, "stdin"))), None
            fds = [its_input, *(write for _, write in outputs)]
            for fd in fds:
                if owner:  # So that it can open /dev/stdout.
                    os.fchown(fd, *owner)
            self._guard = _Guard(fds[1], stop_argv, env, one_at_a_time.descriptors())
            guard_to_tell = None if has_proc() else self._guard
            try:
                self._child = subprocess.Popen(
                    argv,
                    stdin=fds[0],
                    stdout=fds[1],
                    stderr=fds[2],
                    cwd=cwd,
                    env=env,
                    start_new_session=True,
                    preexec_fn=partial(_before_exec, limits, guard_to_tell) if limits or guard_to_tell else None,
                )
            except OSError:
                self._guard.end_group()
                self._guard.dismiss()
                raise
            if not guard_to_tell:
                self._guard.watch(self._child.pid)
            ours.pop_all()
        self.input = None if our_input is None else pipes.Writer(our_input)
        readers = [
            pipes.Reader(outputs[0][0], partial(self._store, stored[0], on_output)),
            pipes.Reader(outputs[1][0], partial(self._store, stored[1], lambda chunk: None)),
        ]
        threading.Thread(target=self._wait, args=(readers, stored), daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None

    def stop(self) -> None:
        """Begin ending the whole group. `exit_status` is set once it is gone."""
        if self.is_running:
            self.was_stopped = True
            self._guard.end_group()

    def join(self, seconds: float | None = None) -> bool:
        """Wait until `exit_status` is set, or for so long. Return whether it is."""
        return self._exited.wait(seconds)

    def finish(self, seconds: float, stop: threading.Event | None = None) -> None:
        """Wait up to `seconds`, or until `stop` is set, then end the group. `was_stopped` says if it was cut off."""
        stopwatch = Stopwatch()
        try:
            while (left := seconds - stopwatch.read()) > 0 and not (stop and stop.is_set()):
                if self.join(min(left, 0.1)):
                    break
        finally:
            self.stop()
            self.join()

    def _store(self, fd: int, then: Callable[[bytes], None], chunk: bytes) -> None:
        try:
            if os.fstat(fd).st_size >= MOST_OUTPUT_BYTES:
                raise OSError(errno.EMSGSIZE, f"it is over {format_size(MOST_OUTPUT_BYTES)}", "the program's output")
            write_all(fd, chunk)
        except OSError as error:
            self.output_error = error
            self.stop()
        then(chunk)

    def _wait(self, readers: list[pipes.Reader], stored: list[int]) -> None:
        status, group, leftovers = self._child.wait(), self._child.pid, None
        if not self.may_leave_children:
            self._guard.end_group()
        elif not self.was_stopped and _has_members(group):
            with suppress(OSError):
                leftovers = _Guard(subprocess.DEVNULL, (), {})  # One without the lock, so that the next job can start.
                leftovers.watch(group)
        self._guard.dismiss()
        if self.input:
            self.input.close()
        for reader, fd in zip(readers, stored, strict=True):
            reader.detach(_LAST_OUTPUT_SECONDS)
            os.close(fd)
        self.exit_status = status
        self._exited.set()
        if leftovers:
            while _has_members(group):  # Once it is empty, its id may be given to a stranger.
                time.sleep(1)
            leftovers.dismiss()


def _before_exec(limits: Mapping[int, tuple[int, int]], guard: _Guard | None) -> None:
    """Prepare the new process, from inside it: give `guard` its id, and set its limits."""
    if guard:
        guard.watch(os.getpid())
    for kind, values in limits.items():
        resource.setrlimit(kind, values)


def _has_members(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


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
