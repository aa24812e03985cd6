"""`qm service`: writing a systemd or launchd file that keeps `qm up` running."""

import hashlib
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.files import write_atomic
from quartermaster.cli.frame import Call, command, group
from quartermaster.home.paths import QM_PROGRAM, Home

app = group("")

_UNIT = """\
[Unit]
Description=Quartermaster ({name})

[Service]
ExecStart={command}
Environment={path}
Restart=on-failure
RestartSec=10
# qm up ends its agents' jobs itself, and reports them as stalled.
KillMode=mixed

[Install]
WantedBy=default.target
"""


class _ServiceFile(NamedTuple):
    """A service definition: its path, its text and the shell commands that start it."""

    file: Path
    text: str
    start: list[str]


def _quoted(argument: str) -> str:
    """Quote one argument for a systemd unit file."""
    return '"' + argument.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _systemd(name: str, argv: list[str], search_path: str) -> _ServiceFile:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
    # systemd expands variables in a command's arguments, but not in the program's own path.
    arguments = [argv[0], *(argument.replace("$", "$$") for argument in argv[1:])]
    text = _UNIT.format(name=name, command=" ".join(map(_quoted, arguments)), path=_quoted(f"PATH={search_path}"))
    start = ["systemctl --user daemon-reload", f"systemctl --user enable --now {name}", "loginctl enable-linger"]
    return _ServiceFile(folder / f"{name}.service", text, start)


def _launchd(name: str, argv: list[str], search_path: str, home: Home) -> _ServiceFile:
    import plistlib

    file = Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"
    job = {
        "Label": name,
        "ProgramArguments": argv,
        "EnvironmentVariables": {"PATH": search_path},
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "StandardErrorPath": str(home.run / "up.log"),
    }
    return _ServiceFile(
        file, plistlib.dumps(job).decode(), [f"launchctl bootstrap gui/$(id -u) {shlex.quote(str(file))}"]
    )


def _service_for(home: Home, kind: str) -> _ServiceFile:
    argv = [*QM_PROGRAM, "up", "--home", str(home.path)]
    search_path = os.environ.get("PATH", os.defpath)  # A service's own is too bare to find the agents' programs.
    if not "".join([*argv, search_path]).isprintable():
        raise Refusal("bad_argument", "A service file can't hold the control character in the home's path or in PATH.")
    # Two homes may be folders of one name.
    path_hash = hashlib.sha256(bytes(home.path)).hexdigest()[:6]
    name = "-".join(["quartermaster", *re.findall(r"[a-z0-9]+", home.path.name.lower()[:40]), path_hash])
    return _systemd(name, argv, search_path) if kind == "systemd" else _launchd(name, argv, search_path, home)


@command(app, "service", "qm service")
def service(
    call: Call,
    kind: Annotated[
        Literal["systemd", "launchd"] | None, typer.Option(help="Default: launchd on macOS, else systemd.")
    ] = None,
    print_only: Annotated[bool, typer.Option("--print", help="Print the file, and write nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that differs.")] = False,
) -> None:
    """Write a systemd user unit or a launchd file that keeps `qm up` running.

    It starts nothing, and prints the commands that do.
    """
    overseer = call.as_owner()
    home, config = overseer.home, overseer.config
    file, text, start = _service_for(home, kind or ("launchd" if sys.platform == "darwin" else "systemd"))
    result = {"ok": True, "file": str(file), "text": text, "start": start, "written": not print_only}
    if named := [
        reference for reference in (*config.notify.urls, config.brain.api_key) if reference.startswith("env:")
    ]:
        result["note"] = f'A service does not see your shell\'s variables. Change {", ".join(named)} to "file:PATH".'
    if print_only:
        call.answer(result, lambda _: print(text, end=""))
        return
    if not force and file.exists() and file.read_bytes() != text.encode():
        raise Refusal("file_exists", f"{file} exists and differs. --print shows the new one; --force writes it.")
    home.run.mkdir(exist_ok=True)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(str(file), text)
    call.done.append(f"Wrote {file}")
    steps = ["qm down"] * bool(home.up_holder()) + start
    call.answer(result, lambda _: print(f"Wrote {file}", "To start it, now and from now on:", *steps, sep="\n"))
