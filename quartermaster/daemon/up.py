"""Start and stop `qm up`: the tick, the sweep, the web desk and every launched agent, in one process.

They all share one file watcher.
"""

import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted
from coop_substrate.host import hosted
from coop_substrate.runner import daemon
from coop_substrate.system.files import read_note, remove, tail, write_atomic
from quartermaster.daemon.log_file import LogFile, open_new
from quartermaster.home.installed_code import RunningCode
from quartermaster.home.paths import QM_PROGRAM, UP, Home
from quartermaster.overseer import Overseer

_TIMEOUT_SECONDS = 30


def _refuse_if_running(home: Home) -> None:
    if holder := home.up_holder():
        raise Refusal(
            "already_up",
            f"qm up is already running in {home.path}, as process {holder[0]}. `qm down` stops it.",
        )


def _ready_file(home: Home) -> str:
    """Return the file in which `qm up` writes its process id once it has started everything."""
    return str(home.run / "up.ready")


def serve(overseer: Overseer, port: int | None, log_file: LogFile, *, web: bool = True) -> None:
    """Run `qm up` in the foreground until Ctrl-C, SIGTERM or `qm down`."""
    from quartermaster.daemon import workers
    from quartermaster.daemon.loop import DaemonLoop
    from quartermaster.desk import conversation
    from quartermaster.notify import web_url
    from quartermaster.views.billing import all_warnings
    from quartermaster.web.listener import WebDesk

    home = overseer.home
    if overseer.coop_missing:
        raise overseer.coop_missing
    overseer.set_nonblocking()
    loop = DaemonLoop(overseer)
    daemon.set_up_process(loop.stop)
    daemon.check_file_limit(launched := sum(member.launched for member in overseer.roster.agents.values()))
    with ExitStack() as running:
        _refuse_if_running(home)
        lock = home.lock("up")
        while not lock.acquire(0.2, holder=UP):
            _refuse_if_running(home)
        running.callback(lock.release)
        loop.after_each_tick += [log_file.rotate_if_full, RunningCode(home).warn_if_replaced]
        listeners, url = [loop.notice], None
        if web:
            web_desk = running.enter_context(WebDesk(home, port, on_failure=loop.stop))
            listeners.append(web_desk.change_feed.note_room_changes)
            url = web_desk.url
        running.enter_context(web_url.publish_url(home, url))
        phone = workers.Worker(home, workers.make_notify_job())
        running.callback(phone.stop)
        desk = workers.Worker(home, conversation.handle_pending)
        running.callback(desk.stop)
        stopping = threading.Event()
        checks = workers.Worker(home, workers.make_check_job(loop.request_tick, stopping))
        running.callback(checks.stop)
        landings = workers.Worker(home, workers.make_landing_job(loop.request_tick, stopping))
        running.callback(landings.stop)
        publisher = workers.Worker(home, workers.make_publish_job(stopping))
        running.callback(publisher.stop)
        running.callback(stopping.set)
        loop.after_each_tick += [desk.wake, phone.wake, checks.wake, landings.wake, publisher.wake]
        running.enter_context(hosted(home.coop, UP, loop.stop, *listeners, locks=[lock]))
        for warning in all_warnings(overseer):
            daemon.log.warning("%s", warning)
        daemon.log.info(
            "Quartermaster is up in %s, with %s. Ctrl-C or `qm down` stops it.",
            home.path,
            counted(launched, "launched agent"),
        )
        write_atomic(_ready_file(home), str(os.getpid()), durable=False)
        running.callback(remove, _ready_file(home))
        loop.run()
    daemon.log.info("Stopped.")


def detach(home: Home, port: int | None, *, web: bool = True) -> int:
    """Start `qm up` in the background and return its process id once it is ready."""
    _refuse_if_running(home)
    home.run.mkdir(exist_ok=True)
    argv = [*QM_PROGRAM, "up", "--home", str(home.path)]
    argv += ([] if port is None else ["--port", str(port)]) + ([] if web else ["--no-web"])
    remove(_ready_file(home))
    with open(open_new(home.up_log), "w") as log:
        child = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while read_note(_ready_file(home)) != str(child.pid):
        if child.poll() is not None or time.monotonic() > deadline:
            child.terminate()
            raise Refusal("up_failed", f"qm up did not start: {tail(str(home.up_log))}")
        time.sleep(0.05)
    return child.pid


def bring_down(home: Home) -> int | None:
    """Stop this home's `qm up`, and return the process id that it had. None if it was not running.

    One that does not stop when asked is killed. Its jobs end with it, and its next start reports them.
    """
    holder = home.up_holder()
    if holder is None:
        return None
    for signals in ((signal.SIGTERM, signal.SIGCONT), (signal.SIGKILL,)):  # After Ctrl-Z, it must go on to stop.
        with suppress(ProcessLookupError):
            for number in signals if holder[0] > 0 else ():
                os.kill(holder[0], number)
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if home.up_holder() != holder:
                return holder[0]
            time.sleep(0.05)
    raise Refusal("busy", f"qm up, process {holder[0]}, was asked to stop and is still running.")
