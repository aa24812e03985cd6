"""Add our hooks to a project's Claude Code or Codex settings, and remove exactly those again."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.runner.attachment import ATTACHMENT, attachment_path
from coop_substrate.runner.nick_lock import terminal_file
from coop_substrate.runner.terminal.settings_file import SettingsFile
from coop_substrate.runtimes.allow_rules import coop_rules
from coop_substrate.runtimes.codex.adapter import writable_for_coop
from coop_substrate.runtimes.program import coop_program, identity
from coop_substrate.system.files import read_note, remove, write_atomic

_WAIT_SECONDS = 20 * 86_400  # Claude Code ends a hook at its timeout. A timer of 25 days or more would overflow.

_EVENTS = {
    "SessionStart": "session-start",
    "UserPromptSubmit": "prompt",
    "PermissionRequest": "permission",
    "PostToolUse": "tool",
    "Stop": "stop",
    "SessionEnd": "session-end",
}

# An addition is [file, keys, "append" or "set", value].
Addition = list[Any]


@dataclass(frozen=True)
class Change:
    """One file's text before and after an edit."""

    path: str
    before: str | None  # None: there is no such file.
    after: str | None


@dataclass(frozen=True)
class Plan:
    """The edits that attach or detach an agent, worked out but not yet written."""

    changes: list[Change]
    adding: list[Addition]
    removing: list[Addition]
    record: dict[str, Any] | None  # What `detach` will need to know.


def attachment(root: Root, nick: str) -> dict[str, Any] | None:
    """Return the attachment record (`cli`, `dir` and what was `added`), or None if there is none."""
    record = ATTACHMENT.read(path := attachment_path(root, nick))
    if record and not (record["cli"] in ADDITIONS and all(map(_is_addition, record["added"]))):
        raise ATTACHMENT.damaged(path)
    return record


def _is_addition(stored: object) -> bool:
    return isinstance(stored, list) and len(stored) == 4 and list(map(type, stored[:3])) == [str, list, str]


def _hook(root: Root, nick: str, cli: str, event: str, **options: object) -> dict[str, object]:
    """Build the settings entry that runs `coop hook EVENT` as this agent."""
    variables = [f"{name}={value}" for name, value in identity(root, nick).items()]
    # With exec, the hook's parent is the CLI itself, which is how we know whether the terminal is still open.
    argv = ["env", *variables, *coop_program(), "hook", event, "--cli", cli]
    return {"hooks": [{"type": "command", "command": "exec " + shlex.join(argv), **options}]}


def _codex_additions(root: Root, nick: str, folder: str, joining: Sequence[str]) -> list[Addition]:
    hook, variables = partial(_hook, root, nick, "codex"), identity(root, nick)
    hooks, config = (os.path.join(folder, ".codex", name) for name in ("hooks.json", "config.toml"))
    return [
        *([hooks, ["hooks", theirs], "append", hook(ours)] for theirs, ours in _EVENTS.items()),
        *(
            [config, ["sandbox_workspace_write", "writable_roots"], "append", path]
            for path in writable_for_coop(root, nick, *joining)
        ),
        *([config, ["shell_environment_policy", "set", name], "set", value] for name, value in variables.items()),
    ]


def _claude_additions(root: Root, nick: str, folder: str, joining: Sequence[str]) -> list[Addition]:
    hook, variables = partial(_hook, root, nick, "claude"), identity(root, nick)
    settings = os.path.join(folder, ".claude", "settings.local.json")
    waiter = hook(
        "wait", asyncRewake=True, timeout=_WAIT_SECONDS, rewakeMessage="Quartermaster:", rewakeSummary="Room traffic"
    )
    events = _EVENTS | {"StopFailure": "stop", "PostToolUseFailure": "tool"}
    return [
        *([settings, ["hooks", theirs], "append", hook(ours)] for theirs, ours in events.items()),
        *(
            [settings, ["hooks", theirs], "append", waiter]
            for theirs in ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure")
        ),
        *([settings, ["permissions", "allow"], "append", rule] for rule in coop_rules()),
        *([settings, ["env", name], "set", value] for name, value in variables.items()),
    ]


# What attaching adds to the settings of each CLI in `clis.TERMINAL_CLIS`.
ADDITIONS = {"claude": _claude_additions, "codex": _codex_additions}


def refuse_linked_worktree(folder: str) -> None:
    """Raise Refusal if the folder is in a linked git worktree, where the CLIs go by the main checkout's settings."""
    start = Path(folder).resolve()
    link = next((parent / ".git" for parent in (start, *start.parents) if (parent / ".git").exists()), None)
    if not (link and link.is_file()):
        return
    # A submodule's `.git` is a file too, but what it names has no `commondir`.
    if (link.parent / read_note(str(link.resolve())).removeprefix("gitdir: ") / "commondir").exists():
        raise Refusal(
            "bad_setting",
            f"{folder} is in a linked git worktree, where Claude Code and Codex use the main checkout's hooks or "
            "settings. Nothing was changed. Attach in the main checkout or in a clone, or add a launched agent there.",
        )


def plan(root: Root, nick: str, cli: str | None = None, folder: str = "", joining: Sequence[str] = ()) -> Plan:
    """Plan the edits that remove an earlier attachment and add this one. With no `cli` that is a detach."""
    earlier = attachment(root, nick) or {"added": [], "originals": {}}
    wanted = ADDITIONS[cli](root, nick, folder, joining) if cli else []
    paths = dict.fromkeys(addition[0] for addition in earlier["added"] + wanted)
    files = {path: SettingsFile(path) for path in paths}
    for path, original in earlier["originals"].items():
        if path in files:
            files[path].recall(original, [addition[1:] for addition in earlier["added"] if addition[0] == path])
    removing = [addition for addition in earlier["added"] if addition not in wanted]
    for path, *addition in removing:
        files[path].remove(*addition)
    adding = [addition for addition in wanted if files[addition[0]].add(*addition[1:])]
    added = [addition for addition in wanted if addition in adding or addition in earlier["added"]]
    changes = [Change(path, file.before, file.after()) for path, file in files.items()]
    originals = {path: earlier["originals"].get(path, files[path].before) for path, *_ in wanted}
    record = {"cli": cli, "dir": folder, "added": added, "originals": originals} if cli else None
    return Plan([change for change in changes if change.before != change.after], adding, removing, record)


def apply_plan(root: Root, nick: str, chosen: Plan) -> None:
    """Write a plan's changes. Whichever terminal had the nick loses it, so the next one to speak can take it."""
    record_path = attachment_path(root, nick)
    for change in chosen.changes:
        os.makedirs(os.path.dirname(change.path), exist_ok=True)
        if not os.access(os.path.dirname(change.path), os.W_OK):
            raise Refusal(
                "not_permitted", f"Could not write {change.path}: its folder is read-only. Nothing was changed."
            )
    if chosen.record:  # Before the changes, so that a detach can undo them however far they got.
        root.make_agent_run_dir(nick)
        ATTACHMENT.write(record_path, chosen.record, mode=0o600)
    for change in chosen.changes:
        if change.after is None:
            remove(change.path)
            with suppress(OSError):
                os.rmdir(os.path.dirname(change.path))
        else:
            mode = os.stat(change.path).st_mode & 0o777 if change.before is not None else 0o644
            write_atomic(os.path.realpath(change.path), change.after, mode=mode)
    if not chosen.record:
        remove(record_path)
    remove(terminal_file(root, nick))
