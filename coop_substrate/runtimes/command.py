"""The `command` runtime: any program is an agent. The request is its stdin and the result its stdout."""

import re
import shlex

from coop_substrate.inbox import GO_ON, Inbox, InboxLine, Thread
from coop_substrate.protocol.grammar import AGENT_VERBS, CHILD, NOT_CLOSED, TRY_AGAIN, VERDICTS, WORK
from coop_substrate.protocol.lifecycle import State, Verb
from coop_substrate.protocol.result_files import with_files
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.roster.members import Member
from coop_substrate.roster.obstacle import Obstacle
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes import large_outputs
from coop_substrate.runtimes.program import obstacle_to_starting
from coop_substrate.runtimes.runtime import Conclusion, Launch, Turn, last_word_post, stalled_posts, status_post
from coop_substrate.runtimes.turn_outcome import most_urgent
from coop_substrate.system.files import read_plain, tail
from coop_substrate.system.process import describe_exit

_MOST_OUTPUT_BYTES = MOST_TEXT_BYTES - 5_000
_RUNS_IT = (*WORK, CHILD, GO_ON)  # The verbs of the lines on which the program runs.
_VERDICT = rf"(?ai)\s*({'|'.join(VERDICTS)})(?:[:,.!]|(?=\s)|\Z)\s*"
_QUOTED = r"""'[^']*'|"[^"$`\\]*\""""
_SHELL_SYNTAX = r"[|&;<>()$`*?\[\]{}~#!\\\n]|^\w+=|^(?:exit|exec|cd|read|\.|:)(?: |$)"


def command_argv(command: str) -> list[str]:
    """Turn the owner's command line into an argv.

    It gets a shell only if it needs one, so that a missing program is easy to detect.
    """
    needs_shell = re.search(_SHELL_SYNTAX, re.sub(_QUOTED, "quoted", command))
    return ["/bin/sh", "-c", command] if needs_shell else shlex.split(command)


def thread_as_input(thread: Thread) -> str:
    """Build the program's stdin: the exact request, then the later lines if any of them has it run again."""
    request, *later = thread.lines
    said: list[InboxLine] = []
    for line in later:
        was_asked = bool(said) and said[-1].verb == "blocked"
        is_a_retry = line.verb == "answer" and line.body.removeprefix(NOT_CLOSED) == TRY_AGAIN and not was_asked
        if line.verb in (*_RUNS_IT, *AGENT_VERBS, "") and not is_a_retry:
            said.append(line)
    if not any(line.verb in _RUNS_IT for line in said):
        return request.body
    entries = [f"{line.verb or 'said'}: " + line.body.replace("\n", "\n  ") for line in said]
    return request.body + "\n\n" + "\n".join(entries) + "\n"


def _last_word(output: str, *, is_review: bool) -> tuple[str, str]:
    """Return the verb and the text for a program's output. A review's is a verdict if it opens with that word."""
    verdict = re.match(_VERDICT, output) if is_review else None
    return (verdict[1].lower(), output[verdict.end() :]) if verdict else ("done", output)


class CommandRuntime:
    uses_model = False

    def __init__(self, root: Root, member: Member) -> None:
        self._root = root
        self._member = member

    def obstacle(self) -> Obstacle | None:
        return obstacle_to_starting(self._root, self._member, command_argv(self._member.command)[0])

    def takes(self, line: InboxLine) -> bool:
        return line.verb in _RUNS_IT

    def choose(self, inbox: Inbox, waiting: list[InboxLine]) -> tuple[list[InboxLine], list[str]]:
        tag = most_urgent(inbox, waiting).tag
        return [line for line in waiting if line.tag == tag], [tag]

    def launch(self, inbox: Inbox, lines: list[InboxLine], *, can_wait: bool = False) -> Launch:
        thread = inbox.thread(lines[0].tag)
        assert thread is not None
        return Launch(command_argv(self._member.command), thread_as_input(thread), {"COOP_TAG": thread.tag})

    def conclude(self, inbox: Inbox, turn: Turn) -> Conclusion:
        if turn.trouble:
            return Conclusion(stalled_posts(inbox, turn, turn.trouble))
        thread = inbox.thread(turn.tags[0])
        assert thread is not None and turn.exit_status is not None
        said = [line.verb for line in thread.own_lines() if line.seq > turn.after_seq]
        paused_until = thread.paused_until() if "paused" in said and thread.state is State.PAUSED else None
        if paused_until and paused_until < turn.started() and not thread.has_new_work():  # It would run in a loop.
            return Conclusion(stalled_posts(inbox, turn, "it paused until a time that had passed before the job began"))
        if thread.is_finished or "blocked" in said or paused_until:
            amended = any(line.waiting and line.verb == "amend" for line in thread.lines)
            return Conclusion([status_post(thread, "progress", "running again with the amendment")] if amended else [])
        if turn.exit_status == 0 and (thread.terms.delegations or Verb.DELEGATE in said):  # It runs again on a result.
            output = self._output(turn)
            return Conclusion([status_post(thread, "progress", with_files(output))] if output else [])
        if turn.exit_status == 0:
            verb, body = _last_word(self._output(turn), is_review=bool(thread.terms.review_of))
        else:
            stderr = tail(self._root.agent_run_path(self._member.nick, "stderr"))
            verb, body = "failed", f"{stderr} ({describe_exit(turn.exit_status)})".strip()
        return Conclusion([last_word_post(thread, verb, body)])

    def _output(self, turn: Turn) -> str:
        path = self._root.agent_run_path(self._member.nick, "stdout")
        raw = read_plain(path, MOST_TEXT_BYTES)
        output = raw.decode(errors="replace").rstrip("\r\n")
        if len(encoded := output.encode()) <= _MOST_OUTPUT_BYTES and len(raw) < MOST_TEXT_BYTES:
            return output
        return large_outputs.keep(self._root, self._member.nick, turn.tags[0], turn.id, encoded)
