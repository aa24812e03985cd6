"""An agent's settings as arguments, and how they are written to coop.toml and to the journal."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import well_formed
from coop_substrate.system.toml_file import terms
from quartermaster.home.paths import Home
from quartermaster.journal.events import WITHHELD, AgentConfigured
from quartermaster.tools.arguments import HOST_ONLY, Text, ToolArguments

_MAY_HOLD_A_SECRET = "may hold a secret"  # A mark: a command line often has a key in it, and the journal is for good.


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("a setting can't hold a NUL")
    return text


Setting = Annotated[Text, AfterValidator(_without_nul)]


class SettingsArguments(ToolArguments):
    """An agent, and the settings to give it. An empty value, or a cap of 0, removes one."""

    nick: Text
    # Whatever decides what is run, what it may do or see, or whose lines count, is set on the host alone.
    runtime: Annotated[Setting | None, HOST_ONLY] = None
    command: Annotated[Setting | None, HOST_ONLY, _MAY_HOLD_A_SECRET] = None
    dir: Annotated[Setting | None, HOST_ONLY] = None
    project: Annotated[Setting | None, HOST_ONLY] = None
    room: Setting | None = None
    role: Setting | None = None
    owns: list[Setting] | None = None
    expect: Setting | None = None
    unsigned: Annotated[bool | None, HOST_ONLY] = None
    isolation: Annotated[Setting | None, HOST_ONLY] = None
    sees: Annotated[list[Setting] | None, HOST_ONLY] = None
    model: Annotated[Setting | None, HOST_ONLY] = None
    args: Annotated[Setting | None, HOST_ONLY, _MAY_HOLD_A_SECRET] = None
    allowed_tools: Annotated[list[Setting] | None, HOST_ONLY, _MAY_HOLD_A_SECRET] = None
    allow_preset: Annotated[Literal["coding"] | None, HOST_ONLY] = None  # Stored as more `allowed_tools`.
    prompts: Annotated[Setting | None, HOST_ONLY] = None
    permission_timeout: Annotated[Setting | None, HOST_ONLY] = None
    permission_mode: Annotated[Setting | None, HOST_ONLY] = None
    billing: Annotated[Setting | None, HOST_ONLY] = None
    logs: Annotated[list[Setting] | None, HOST_ONLY] = None
    timeout: Setting | None = None
    turns_per_hour: int | None = None
    spend_per_day: float | None = None
    tmux: Annotated[Setting | None, HOST_ONLY] = None


def stored_form(
    home: Home, given: Mapping[str, Any], allowed_so_far: tuple[str, ...] = (), start: str = ""
) -> dict[str, object]:
    """Convert the given settings to the values that coop.toml stores. Relative paths are taken from `start`."""

    def absolute(path: str) -> str:
        return os.path.abspath(os.path.join(start, os.path.expanduser(path)))

    changes = {
        key: well_formed(value) if isinstance(value, str) else value
        for key, value in given.items()
        if value is not None
    }
    if changes.get("dir"):
        folder = Path(absolute(changes["dir"]))
        if not folder.is_dir():
            raise Refusal("bad_setting", f"--dir {folder} is not a folder. Nothing was changed.")
        changes["dir"] = str(folder.relative_to(home.path) if folder.is_relative_to(home.path) else folder)
    if "owns" in changes:
        changes["owns"] = list(terms(",".join(changes["owns"])))
    for key in {"logs", "sees"} & changes.keys():
        changes[key] = [absolute(path) for path in changes[key] if path]
    if "args" in changes:
        try:
            changes["args"] = shlex.split(changes["args"])
        except ValueError as error:
            raise Refusal("bad_setting", f"--args: {error}. Nothing was changed.") from None
    if rules := changes.get("allowed_tools"):
        changes["allowed_tools"] = list(
            dict.fromkeys(filter(None, rules if "" in rules else [*allowed_so_far, *rules]))
        )
    return changes | {cap: "" for cap in ("turns_per_hour", "spend_per_day") if changes.get(cap) == 0}


def configured_event(nick: str, change: str, stored: Mapping[str, object]) -> AgentConfigured:
    """Build the event for a change to an agent's entry. Of a setting that may hold a secret, only the name is kept."""
    settings: dict[str, object] = {}
    for name, value in stored.items():
        if value is False or value in ("", []):
            settings[name] = None
        else:
            settings[name] = WITHHELD if _MAY_HOLD_A_SECRET in SettingsArguments.model_fields[name].metadata else value
    return AgentConfigured(agent=nick, change=change, settings=settings)
