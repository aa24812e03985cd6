"""All that a program may be written against, a line for each thing. Run it to print a release's snapshot."""

import argparse
import inspect
import subprocess
import tempfile
from pathlib import Path
from typing import get_type_hints

from freezegun import freeze_time
from typer.main import get_command
from typing_extensions import is_typeddict
from world import REPO, World

import coop_substrate
import quartermaster
from coop_substrate.cli.main import build_parser
from quartermaster.cli.commands import app
from quartermaster.desk.mcp_server import describe
from quartermaster.desk.toolbox import Toolbox
from quartermaster.journal.events import KINDS
from quartermaster.web.metrics import exposition

# Commands whose JSON is taken from the stored home. Keys under these are data, such as nicks, and not names.
_QM_JSON = (
    *("assignments --all", "fleet", "inbox", "report", "search receipts", "show a-1", "result a-1", "stats", "status"),
    *("team", "doctor bee-II", "agent show scout", "agent lineage", "room list", "room tail den", "schedule list"),
    *("karma show", "karma patrons", "journal log", "journal verify", "journal anchor", "tick", "sweep"),
    *("delegate scout more", "follow-up a-4 more", "reassign a-4 bee-II", "close a-4 --cancel"),
)
_COOP_JSON = ("read --all", "brief", "say den hello", "task list --team --all", "mail list --all", "recall shared")
_DATA = ("data", "outcomes", "will", "mail_in_transit")
# Just after that home was stored. Some lists, such as the tasks finished this week, empty as it ages.
_SEEN_AT = "2026-12-25T16:00Z"


def _qm(command, path):
    for name, below in getattr(command, "commands", {}).items():
        yield from _qm(below, f"{path} {name}")
    for position, one in enumerate(one for one in command.params if one.param_type_name == "argument"):
        yield f"cli: {path} argument {position + 1} {one.metavar}"
    for one in (one for one in command.params if one.param_type_name == "option" and not one.hidden):
        yield from (f"cli: {path} {flag}" for flag in one.opts + one.secondary_opts if flag not in ("--home", "--json"))
    yield f"cli: {path}"


def _coop(parser, path):
    for position, action in enumerate(action for action in parser._actions if not action.option_strings):
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield from _coop(below, f"{path} {name}")
        else:
            yield f"cli: {path} argument {position + 1} {action.metavar}"
    flags = {flag for action in parser._actions for flag in action.option_strings} - {"-h", "--help", "--json"}
    yield from (f"cli: {path} {flag}" for flag in flags)
    yield f"cli: {path}"


def _python():
    for package in (quartermaster, coop_substrate):
        for name in package.__all__:
            thing, path = getattr(package, name), f"python: {package.__name__}.{name}"
            yield from (f"{path}[{key}]" for key in (get_type_hints(thing) if is_typeddict(thing) else ()))
            for member, value in () if is_typeddict(thing) else inspect.getmembers(thing):
                if not member.startswith("_") or (member, name) == ("__init__", "Room"):
                    yield f"{path}.{member}"
                    parameters = inspect.signature(value).parameters if inspect.isroutine(value) else ()
                    yield from (f"{path}.{member}({position}: {one})" for position, one in enumerate(parameters))


def _keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    for key, item in value.items() if isinstance(value, dict) else ():
        if key != "note":  # It comes only when there is something to say.
            yield f"{path}.{key}"
            yield from () if key in _DATA else _keys(item, f"{path}.{key}")


def _of_a_home(home):
    for command in _QM_JSON:
        found = home.json(*command.split(), status=None)
        assert found.get("ok") or found["code"] == "problems_found", found
        yield from _keys(found, f"json: qm {command} ")
    for command in _COOP_JSON:
        yield from _keys(home.coop("scout", *command.split(), "--json"), f"json: coop {command} ")
    for tool in describe(Toolbox(home.overseer)):
        yield f"mcp and /api: {tool.name} requires {sorted(tool.input_schema.get('required', []))}"
        yield from (f"mcp and /api: {tool.name}({name})" for name in tool.input_schema["properties"])
    yield from (
        f"/metrics: {line.split()[2]}" for line in exposition(home.overseer).splitlines() if line.startswith("# TYPE")
    )


def surfaces():
    events = (f"event: {kind}.{field}" for kind, model in KINDS.items() for field in model.model_fields)
    found = {*_qm(get_command(app), "qm"), *_coop(build_parser(), "coop"), *_python(), *events}
    with tempfile.TemporaryDirectory() as folder, freeze_time(_SEEN_AT, tick=True):
        subprocess.run(["tar", "-xzf", REPO / "tests/homes/format-2.tar.gz", "-C", folder], check=True)
        with World(Path(folder, "home"), stopped_clock=False, existing=True) as home:
            return found | set(_of_a_home(home))


if __name__ == "__main__":
    print("\n".join(sorted(surfaces())))
