"""One launched agent's runner: read its rooms, run one turn at a time, and post what came of it.

`step` never waits for the program. The turn is on record before the program starts and until its
outcome is posted, so a runner that finds a turn it did not start knows that it was cut off.
"""

import logging
import os
from collections.abc import Callable
from dataclasses import asdict

from coop_substrate.errors import Refusal
from coop_substrate.inbox import Inbox, Line
from coop_substrate.members import Member
from coop_substrate.names import OVERSEER
from coop_substrate.rooms.grammar import LAST_WORDS, tagged
from coop_substrate.rooms.local import LocalRooms
from coop_substrate.rooms.post import Overtaken
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.root import Root
from coop_substrate.runtimes.command import CommandRuntime
from coop_substrate.runtimes.liveness import runner_lock
from coop_substrate.runtimes.process import Process, describe_exit
from coop_substrate.runtimes.program import environment
from coop_substrate.runtimes.runtime import Post, Runtime, Turn

log = logging.getLogger("coop")

_CUT_OFF = "interrupted: the runner died during this job. It may be partly done, and was not run again"
_STOPPED = "interrupted: the runner was stopped during this job. It may be partly done, and was not run again"


def runtime_for(root: Root, member: Member) -> Runtime:
    return CommandRuntime(root, member)


class Runner:
    def __init__(self, rooms: LocalRooms, member: Member, *, holder: str, wake: Callable[[], None]) -> None:
        """Refuses if this nick has a live runner. `wake` is called, from any thread, when a turn ends."""
        self.rooms = rooms
        self.member = member
        self.unreadable: dict[str, Refusal] = {}
        self._root = rooms.root
        self._wake = wake
        self._process: Process | None = None
        self._stopping = False
        os.makedirs(self._root.run(member.nick), mode=0o700, exist_ok=True)
        self._lock = runner_lock(self._root, member.nick)
        if not self._lock.acquire(0.1, holder=holder):
            pid, what = self._lock.holder() or (0, "another process")
            raise Refusal("nick_in_use", f"{member.nick} already has a runner: {what}, process {pid}. Stop that first.")

    @property
    def busy(self) -> bool:
        return self._process is not None

    def step(self) -> None:
        """Do all that can be done now. After a Refusal or OSError nothing is lost; call it again later."""
        with Inbox.open(self._root.run(self.member.nick, "inbox.db"), self.rooms, self.member.nick) as inbox:
            while True:
                self.unreadable = inbox.catch_up()
                self._repeat_lost_words(inbox)
                turn = Turn(**noted) if (noted := inbox.note("turn")) else None
                if turn and self._process and self._process.exit_status is None:
                    return self._while_running(inbox, turn, self._process)
                if turn:
                    self._finish(inbox, turn)
                elif not self._stopping and (waiting := inbox.waiting()):
                    self._start(inbox, waiting)
                else:
                    return None

    def stop(self) -> None:
        """Take no more work, and begin ending the running turn."""
        self._stopping = True
        if self._process:
            self._process.stop()

    def close(self) -> None:
        """Stop, report a turn that this cut short, and give up the nick."""
        self.stop()
        try:
            if self._process:
                self._process.join()
                self.step()
        finally:
            self._lock.release()

    def _start(self, inbox: Inbox, waiting: list[Line]) -> None:
        runtime = runtime_for(self._root, self.member)
        lines = runtime.choose(waiting)
        threads = list(filter(None, map(inbox.thread, dict.fromkeys(line.tag for line in lines))))
        launch = runtime.launch(inbox, lines)
        turn = Turn(new_nonce(), [thread.tag for thread in threads], inbox.last_seq())
        turn.trouble = runtime.obstacle()
        if not all(line.whole for thread in threads for line in thread.lines if line.nick == OVERSEER):
            turn.trouble = "the full text of a long message is missing from the room's files/ folder, or was altered"
        for thread in threads:
            if not turn.trouble and thread.latest_verb() in ("queued", "held"):
                self._post(inbox, Post(thread.tag, "resumed", ""), key=f"resumed {thread.lines[-1].seq}")
        with inbox.transaction():
            inbox.mark_taken(lines)
            inbox.set_note("turn", asdict(turn))
        try:
            if not turn.trouble:
                self._process = Process(
                    launch.argv,
                    stdin=launch.stdin,
                    cwd=self.member.folder(self._root),
                    env=environment(self._root, self.member) | launch.env,
                    files=self._root.run(self.member.nick),
                    on_exit=self._wake,
                )
                log.info("%s started on %s", self.member.nick, ", ".join(turn.tags) or "its messages")
                return
        except OSError as error:
            turn.trouble = f"{error.filename or launch.argv[0]}: {error.strerror}"
        turn.trouble = f"can't start: {turn.trouble}"
        inbox.set_note("turn", asdict(turn))

    def _while_running(self, inbox: Inbox, turn: Turn, process: Process) -> None:
        endings = [thread.ending for thread in map(inbox.thread, turn.tags) if thread]
        if endings and all(ending in ("cancel", "handover") for ending in endings):
            process.stop()
        for tag in dict.fromkeys(line.tag for line in inbox.waiting()):
            thread = inbox.thread(tag)
            if thread and tag not in turn.tags and thread.latest_verb() != "queued":
                behind = f"behind {', '.join(turn.tags) or 'another turn'}"
                self._post(inbox, Post(tag, "queued", behind), key=f"queued {turn.id} {thread.lines[-1].seq}")

    def _finish(self, inbox: Inbox, turn: Turn) -> None:
        if self._process:
            turn.exit_status = self._process.exit_status
            turn.trouble = _STOPPED if self._process.was_stopped else ""
            inbox.set_note("turn", asdict(turn))
            self._process = None
            log.info("%s ended: %s", self.member.nick, describe_exit(turn.exit_status or 0))
            inbox.catch_up()  # The program's own last lines may have landed since this step began.
        if turn.trouble or turn.exit_status is None:
            threads = filter(None, map(inbox.thread, turn.tags))
            posts = [Post(thread.tag, "stalled", turn.trouble or _CUT_OFF) for thread in threads if not thread.ending]
        else:
            posts = runtime_for(self._root, self.member).conclude(inbox, turn)
        try:
            for post in posts:
                self._post(inbox, post, key=f"{turn.id} {post.verb}", if_nothing_new=post.verb in LAST_WORDS)
        except Overtaken:
            return  # An amend or a cancel may just have arrived, so conclude again after reading it.
        inbox.set_note("turn", None)

    def _repeat_lost_words(self, inbox: Inbox) -> None:
        for tag, citation in (owed := inbox.note("owed") or []):
            thread = inbox.thread(tag)
            for line in thread.own_lines() if thread else []:
                if line.verb in LAST_WORDS:
                    self._post(inbox, Post(tag, line.verb, line.body), key=f"again {citation}")
        if owed:
            inbox.set_note("owed", None)

    def _post(self, inbox: Inbox, post: Post, *, key: str, if_nothing_new: bool = False) -> None:
        """Post once per `key`, in the assignment's room or, if that is gone, in the agent's own."""
        thread = inbox.thread(post.tag)
        room = thread.room if thread else self.member.room
        try:
            self.rooms.check_open(room, self.member.nick)
        except Refusal:
            room = self.member.room
        if room in self.unreadable:
            raise self.unreadable[room]
        text = tagged(OVERSEER, post.tag, post.verb, post.body)
        only_after = inbox.cursor(room) if if_nothing_new else None
        self.rooms.post(room, self.member.nick, text, new_nonce(f"{post.tag} {key}"), only_after=only_after)
        inbox.catch_up([room])
