"""`qm service`: writing a systemd or launchd file that keeps `qm up` running."""

import hashlib
import os
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.runtime_kinds import CLI_KINDS
from coop_substrate.system.files import write_atomic
from quartermaster.cli.frame import Call, command, group
from quartermaster.home.paths import QM_PROGRAM, Home

if TYPE_CHECKING:
    from quartermaster.overseer import Overseer

app = group("")

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
# How the agents reach the network, and where their CLIs keep their logins.
_KEPT_VARIABLES = (
    *_PROXIES,
    *map(str.lower, _PROXIES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
)

_UNIT = """\
[Unit]
Description=Quartermaster ({name})

[Service]
ExecStart={command}
{environment}
Restart=on-failure
RestartSec=10
# qm up ends its agents' jobs itself, and reports them as stalled.
KillMode=mixed
# One job that runs out of memory must not stop the others.
OOMPolicy=continue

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


def _systemd(name: str, argv: list[str], variables: dict[str, str]) -> _ServiceFile:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
    # systemd expands variables in a command's arguments, but not in the program's own path.
    arguments = [argv[0], *(argument.replace("$", "$$") for argument in argv[1:])]
    environment = "\n".join("Environment=" + _quoted(f"{key}={value}") for key, value in variables.items())
    text = _UNIT.format(name=name, command=" ".join(map(_quoted, arguments)), environment=environment)
    start = ["systemctl --user daemon-reload", f"systemctl --user enable --now {name}", "loginctl enable-linger"]
    return _ServiceFile(folder / f"{name}.service", text, start)


def _launchd(name: str, argv: list[str], variables: dict[str, str], home: Home) -> _ServiceFile:
    import plistlib

    file = Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"
    job = {
        "Label": name,
        "ProgramArguments": argv,
        "EnvironmentVariables": variables,
        "ProcessType": "Interactive",  # Otherwise launchd throttles the CPU and disk of every agent.
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "StandardErrorPath": str(home.up_log),
    }
    return _ServiceFile(
        file, plistlib.dumps(job).decode(), [f"launchctl bootstrap gui/$(id -u) {shlex.quote(str(file))}"]
    )


def _kept_variables() -> dict[str, str]:
    """Return the variables that go into the file. Others can read that, so a proxy with a password is left out."""
    kept = {"PATH": os.environ.get("PATH", os.defpath)}  # A service's own is too bare to find the agents' programs.
    for name in _KEPT_VARIABLES:
        if (value := os.environ.get(name)) and not (name.upper() in _PROXIES and "@" in value):
            kept[name] = value
    return kept


def _notes(overseer: "Overseer") -> Iterator[str]:
    """Say what the settings and the agents may take from the shell, but won't get from the service."""
    references = (*overseer.config.notify.urls, overseer.config.brain.api_key)
    if named := [reference for reference in references if reference.startswith("env:")]:
        yield f'A service does not see your shell\'s variables. Change {", ".join(named)} to "file:PATH".'
    kinds = [CLI_KINDS[member.runtime] for member in overseer.roster.agents.values() if member.runs_a_cli]
    wanted = tuple(prefix for kind in kinds for prefix in kind.env_prefixes)
    used = (
        name for name, value in os.environ.items() if value and (name in _KEPT_VARIABLES or name.startswith(wanted))
    )
    if left_out := sorted(set(used) - _kept_variables().keys()):
        yield f"Left out, since they may hold a secret: {', '.join(left_out)}. Add those that your agents need."


def _service_for(home: Home, kind: str) -> _ServiceFile:
    argv = [*QM_PROGRAM, "up", "--home", str(home.path)]
    variables = _kept_variables()
    for what, value in {"the home's path": "".join(argv), **variables}.items():
        if not value.isprintable():
            raise Refusal("bad_argument", f"A service file can't hold the control character in {what}.")
    # Two homes may be folders of one name.
    path_hash = hashlib.sha256(bytes(home.path)).hexdigest()[:6]
    name = "-".join(["quartermaster", *re.findall(r"[a-z0-9]+", home.path.name.lower()[:40]), path_hash])
    return _systemd(name, argv, variables) if kind == "systemd" else _launchd(name, argv, variables, home)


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
    home = overseer.home
    file, text, start = _service_for(home, kind or ("launchd" if sys.platform == "darwin" else "systemd"))
    result = {"ok": True, "file": str(file), "text": text, "start": start, "written": not print_only}
    if note := "\n".join(_notes(overseer)):
        result["note"] = note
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
