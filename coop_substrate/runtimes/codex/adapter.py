"""Run Codex headless: build its command line, for a live turn or a one-shot."""

import json
import os
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from coop_substrate import isolation
from coop_substrate.rooms.folder import RoomFolder, rooms_of
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.codex.exec_output import CodexExec
from coop_substrate.runtimes.codex.server import CodexServer
from coop_substrate.runtimes.driver import Driver
from coop_substrate.runtimes.program import identity, search_path
from coop_substrate.runtimes.runtime import Launch, Resume


def writable_for_coop(root: Root, nick: str, *joining: str) -> list[str]:
    """List the paths that Codex's sandbox must let `coop` write to.

    `joining` are rooms that the agent may not be a participant of yet.
    """
    rooms = sorted({folder.path for folder in (*(RoomFolder(root, room) for room in joining), *rooms_of(root, nick))})
    return [root.home(nick), root.mail, *rooms]


def setting_flags(settings: Mapping[str, object]) -> list[str]:
    """Turn settings into `-c name=value` flags. Codex reads each value as TOML, which JSON is for these types."""
    return [
        part for name, value in settings.items() for part in ("-c", f"{name}={json.dumps(value, ensure_ascii=False)}")
    ]


def _settings_in(args: Sequence[str]) -> dict[str, Any]:
    """Return the settings that the owner's `-c` arguments give. As for Codex, a value that is no TOML is a string."""
    settings: dict[str, Any] = {}
    for argument in args:
        name, _, value = argument.removeprefix("--config=").removeprefix("-c").removeprefix("=").partition("=")
        try:
            settings[name.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[name.strip()] = value
    return settings


def _writable_roots(settings: Mapping[str, Any]) -> list[object]:
    match settings:
        case {"sandbox_workspace_write.writable_roots": [*roots]} | {
            "sandbox_workspace_write": {"writable_roots": [*roots]}
        }:
            return roots
    return []


def agent_settings(root: Root, member: Member, *, asks: bool) -> dict[str, str]:
    """Return the settings that make Codex this agent, whether it runs headless or in a terminal."""
    # A login shell would reset PATH and lose `coop`. `exec resume` takes these only as -c settings.
    variables = identity(root, member.nick) | {
        "PATH": isolation.search_path(root) if member.is_isolated else search_path()
    }
    return {
        "approval_policy": "on-request" if asks else "never",
        "sandbox_mode": member.permission_mode or "workspace-write",
        **{f"shell_environment_policy.set.{name}": value for name, value in variables.items()},
        **({"model": member.model} if member.model else {}),
    }


def _distrust_in_review(root: Root, member: Member) -> list[str]:
    """Return the flags that keep a reviewer from loading the settings of the change, which its author wrote.

    Codex trusts a worktree if the owner has trusted their own checkout.
    """
    if not (member.workspace and member.workspace.purpose):
        return []
    folder = json.dumps(os.path.realpath(member.folder(root)), ensure_ascii=False)
    return ["-c", f'projects={{{folder}={{trust_level="untrusted"}}}}']  # A dotted name would split at the path's dots.


def agent_options(root: Root, member: Member, settings: Mapping[str, str]) -> list[str]:
    """Return the options for these settings, the owner's `args`, and the folders that `coop` must write to."""
    # Codex makes files in each folder that it is given, and our sandbox keeps a room's own folder read-only.
    writable = [root.path] if member.is_isolated else writable_for_coop(root, member.nick, member.room)
    owners = _writable_roots(_settings_in(member.args))
    return [
        *("--disable", "unbounded_connection_retries"),
        *setting_flags(settings),
        *_distrust_in_review(root, member),
        *member.args,
        *setting_flags({"sandbox_workspace_write.writable_roots": [*writable, *owners]}),
    ]


class Codex:
    name = "codex"
    how_to_allow = "To be asked instead: qm agent set {nick} --prompts ask"

    def __init__(self, own_home: str = "") -> None:
        """Set where sessions are read from. `own_home` is an isolated agent's HOME, where its Codex keeps them."""
        self._own_home = own_home

    def launch(self, root: Root, member: Member, prompt: str, conversation: Resume, *, live: bool) -> Launch:
        settings = agent_settings(root, member, asks=live and bool(member.asks_owner or member.allowed_tools))
        options = agent_options(root, member, settings)
        if live:
            driver = CodexServer(
                conversation, self._own_home, prompt, member.folder(root), settings | _settings_in(member.args)
            )
            return Launch([*member.program(), "app-server", *options], None, driver=driver)
        argv = [
            *member.program(),
            *(("exec", "resume") if conversation.id else ("exec",)),
            *("--json", "--skip-git-repo-check", *options),
            *((conversation.id,) if conversation.id else ()),
            "-",
        ]
        return Launch(argv, prompt, driver=self.one_shot(conversation))

    def one_shot(self, conversation: Resume) -> Driver:
        return CodexExec(conversation, self._own_home)
