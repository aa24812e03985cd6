"""Decide whether an agent's CLI can hold a live turn, from its command, its arguments and its version."""

import os
import re
import shutil

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.program import search_path
from coop_substrate.runtimes.runtime import Launch
from coop_substrate.runtimes.spawn import start
from coop_substrate.system import clock
from coop_substrate.system.files import Lock, signature, tail
from coop_substrate.system.process import clear_output
from coop_substrate.system.state_file import StateFormat

# The oldest that the tests have run. An ACP agent has no one-shot turns, and so no entry.
OLDEST_TESTED = {"claude": "2.1.358", "codex": "0.177.3"}
_PRINTED = {"claude": r"(\d+\.\d+\.\d+)\S* \(Claude Code\)", "codex": r"codex-cli (\d+\.\d+\.\d+)"}
_CLAUDE_STREAM_FLAGS = ("--input-format", "--output-format", "--permission-prompt-tool")
_CODEX_SERVER_FLAGS = ("-c", "--config", "--enable", "--disable", "--strict-config")
_ANSWER_SECONDS = 10
_CACHE = StateFormat(required={"of": str, "found": str})


def why_one_shot(root: Root, member: Member) -> str:
    """Return why this agent's turns are one-shot, so that it can't ask or be steered. Empty if they are live."""
    if member.runtime not in OLDEST_TESTED:
        return ""
    if _is_an_unknown_wrapper(member):
        remedy = f"qm agent set {member.nick} --prompts ask"
        return f"its command is a wrapper. If that passes on its arguments and stdin: {remedy}"
    if flag := _conflicting_flag(member):
        return f"its args have {flag}, which a live turn can't take"
    return version_warning(root, member)


def version_warning(root: Root, member: Member) -> str:
    """Return a warning if the agent's CLI is older than any that was tested, or does not say. Else ""."""
    if member.runtime not in OLDEST_TESTED or _is_an_unknown_wrapper(member):
        return ""
    oldest, found = OLDEST_TESTED[member.runtime], _version(root, member)
    if not found:
        return f"`{member.runtime} --version` gave no version. The oldest that was tested is {oldest}"
    is_older = [*map(int, found.split("."))] < [*map(int, oldest.split("."))]
    return f"{member.runtime} {found} is older than {oldest}, the oldest that was tested" if is_older else ""


def _is_an_unknown_wrapper(member: Member) -> bool:
    """Return whether the command is a program of the owner's, which might take even `--version` for a turn."""
    return os.path.basename(member.program()[0]) != member.runtime and member.prompts != "ask"


def _conflicting_flag(member: Member) -> str:
    is_the_cli = os.path.basename(member.program()[0]) == member.runtime
    words = [*(member.program()[1:] if is_the_cli else ()), *member.args]
    flags = [word.partition("=")[0] for word in words if word.startswith("-")]
    if member.runtime == "claude":
        return next((flag for flag in flags if flag in _CLAUDE_STREAM_FLAGS), "")
    return next((flag for flag in flags if flag not in _CODEX_SERVER_FLAGS), "")


def _version(root: Root, member: Member) -> str:
    """Return the CLI's version, or "". It is asked again once its file or the date has changed."""
    files = root.agent_run_path(member.nick, "version")
    program = shutil.which(member.program()[0], path=search_path()) or member.program()[0]
    key = repr((member.program(), member.isolation, signature(os.path.realpath(program)), clock.now().date()))
    for_this_hour = f"{key} {clock.now().hour}"  # One that hangs holds up every agent, so that is remembered a while.
    try:
        root.make_agent_run_dir(member.nick)
        os.makedirs(files, exist_ok=True)
        with Lock(os.path.join(files, "asking.lock")):
            cached = _CACHE.read_unless_damaged(path := os.path.join(files, "version.json"))
            if cached and cached["of"] in (key, for_this_hour):
                return str(cached["found"])
            stdout, _ = clear_output(files)
            process = start(root, member, Launch([*member.program(), "--version"], ""), files=files)
            process.finish(_ANSWER_SECONDS)
            found = "".join(re.findall(_PRINTED[member.runtime], tail(stdout))[:1])
            _CACHE.write(path, {"of": for_this_hour if process.was_stopped else key, "found": found}, durable=False)
            return found
    except (OSError, Refusal):  # It can't start, which its turn will report.
        return ""
