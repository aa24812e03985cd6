"""The options that `qm agent add` and `qm agent set` share, and how they are written to coop.toml."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import well_formed
from coop_substrate.system.toml_file import terms
from quartermaster.home.paths import Home


def _option(metavar: str, summary: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=summary)


def options(
    runtime: Annotated[str | None, _option("KIND", "attached (you start it), command, claude or codex.")] = None,
    command: Annotated[str | None, _option("CMD", "The program: request on stdin, result on stdout.")] = None,
    dir: Annotated[str | None, _option("DIR", "Where it works. Default: this folder.")] = None,
    room: Annotated[str | None, _option("ROOM", "Its home room. Default: its nick.")] = None,
    role: Annotated[str | None, _option("TEXT", "What it is for.")] = None,
    owns: Annotated[list[str] | None, _option("TERMS", "The subjects it looks after, with commas between.")] = None,
    expect: Annotated[str | None, _option("DURATION", "Its normal silence, after which it is chased.")] = None,
    unsigned: Annotated[
        bool | None, typer.Option("--unsigned/--signed", help="Whether its `echo` lines count.")
    ] = None,
    isolation: Annotated[str | None, _option("KIND", "none, user, bwrap or container.")] = None,
    sees: Annotated[list[str] | None, _option("PATH", "Something more that its sandbox may read.")] = None,
    model: Annotated[str | None, _option("NAME", "The model, for claude or codex.")] = None,
    args: Annotated[str | None, _option("ARGS", "More arguments for claude or codex, as one text.")] = None,
    allowed_tools: Annotated[
        list[str] | None, _option("RULE", "A tool that claude may use; adds to the list.", "--allow")
    ] = None,
    permission_mode: Annotated[str | None, _option("MODE", "Claude's permission mode, or Codex's sandbox.")] = None,
    logs: Annotated[list[str] | None, _option("FILE", "A log of its own for `qm doctor` to show.", "--log")] = None,
    timeout: Annotated[str | None, _option("DURATION", "Stop a turn that runs longer. Default: never.")] = None,
    turns_per_hour: Annotated[int | None, _option("N", "Its own cap; 0 removes it.")] = None,
    spend_per_day: Annotated[float | None, _option("USD", "Its own cap; 0 removes it.")] = None,
    tmux: Annotated[str | None, _option("TARGET", "Its tmux pane, for the web desk to show.")] = None,
) -> None:
    """Declare the shared options. Only the signature is used: see `frame.command`."""


def options_to_settings(home: Home, given: dict[str, Any], allowed_so_far: tuple[str, ...] = ()) -> dict[str, object]:
    """Convert the given options to the values that coop.toml stores. An empty value removes a setting."""
    changes = {
        key: well_formed(value) if isinstance(value, str) else value
        for key, value in given.items()
        if value is not None
    }
    if changes.get("dir"):
        folder = Path(os.path.abspath(os.path.expanduser(changes["dir"])))
        if not folder.is_dir():
            raise Refusal("bad_setting", f"--dir {folder} is not a folder. Nothing was changed.")
        changes["dir"] = str(folder.relative_to(home.path) if folder.is_relative_to(home.path) else folder)
    if "owns" in changes:
        changes["owns"] = list(terms(",".join(changes["owns"])))
    for key in {"logs", "sees"} & changes.keys():
        changes[key] = [os.path.abspath(os.path.expanduser(path)) for path in changes[key] if path]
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
