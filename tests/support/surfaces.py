"""All that a program may be written against, a line for each thing. Run it to print what no snapshot holds yet.

A line states one fact that stays true when something optional is added. The facts are taken from outside, through
the installed commands, MCP and HTTP, so that they do not depend on how the packages are laid out.
"""

import argparse
import ast
import http.client
import inspect
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir, closing, suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints
from unittest.mock import patch
from urllib.parse import urlsplit

import anyio
import mcp
from freezegun import freeze_time
from typer import Typer
from typer.main import get_command
from typing_extensions import is_typeddict

import coop_substrate
import quartermaster
from quartermaster.journal.events import KINDS
from quartermaster.tools import registry
from quartermaster.tools.principal import OWNER
from support.agent_update_stand_in import StandIn
from support.world import BIN, REPO, World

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

# Run in order in a new home. `NICK: ` is who runs it, and ` -> CODE` is the refusal that it must get.
# SAID stands for the place of the last `coop say`, here and in the routes.
_SESSION = """
qm init --yes
qm agent add bee --role files --owns receipts
qm agent add ant
qm agent add counter --command "wc -w"
qm agent add spare
qm agent set bee --expect 30m
qm agent list
qm agent env bee
qm agent tick bee start --every 1h
qm agent tick bee stop
qm agent attach spare --to claude --dir . -> not_confirmed
qm agent attach spare --to claude --dir . --yes
qm agent detach spare
qm agent remove spare
qm agent add bee -> name_taken
qm agent add desk -> reserved_name
qm agent add no/slash -> bad_name
qm room add den
qm room invite den bee
qm room say den hello
qm room add attic
qm room remove attic
qm pause counter
qm resume counter
qm pause
qm resume
qm karma spend 1 early -> karma_off
qm karma fund 1000
qm karma fund 50 --commons
qm karma spend 40 hosting
qm karma ship checkout 500 --by bee,ant
qm karma spend 99999 everything -> not_enough_karma
qm karma patrons ant -> no_page
bee: coop karma balance
bee: coop karma spend memory 1 index
bee: coop karma gift ant 1 thanks
bee: coop karma will heir=100
bee: coop karma split later bee=2 ant=1
bee: coop karma page on
qm delegate bee receipts --key one --due 2099-01-01 --check filed --value 10
qm delegate bee other --key one -> key_conflict
qm delegate bea receipts -> unknown_agent
qm delegate bee "" -> empty_text
qm delegate bee receipts --expect soonish -> bad_duration
qm delegate bee receipts --due whenever -> bad_time
qm delegate bee receipts --check nothing -> unknown_check
qm show a-99 -> unknown_id
qm redo a-1 again -> still_open
qm close a-1 --accept -> nothing_to_accept
qm close a-1 --message nonsense -> bad_citation
qm close a-1 --message bee:999 -> no_such_message
qm wait a-1 --timeout 1s -> timeout
bee: qm pause -> not_the_owner
bee: coop reply a-1 perhaps -> bad_status
bee: coop reply a-1 blocked "which year?"
qm wait a-1 --timeout 20s -> owner_needed
qm inbox --snooze a-1 --for 2h
qm inbox --dismiss a-1
qm inbox --all
qm answer a-1 2025
bee: coop ask --gate money --for a-1 "Pay?" --option yes --option no
qm answer q-1 1
qm follow-up a-1 "March too" --amend
qm delegate ant later --after a-1
qm follow-up a-2 "go ahead" -> not_asked
qm delegate ant never --after a-1
qm close a-3 --cancel
bee: coop say bee "they are filed"
qm close a-1 --accept
qm follow-up a-1 more -> already_closed
qm redo a-1 "April is missing"
qm delegate ant vendors
ant: coop say ant "three so far"
qm heard a-5 --message SAID
qm close a-5 --message SAID --outcome failed --summary "too few"
qm wait a-5 --timeout 20s -> failed
qm delegate counter "one two three"
counter: coop reply a-6 done 3
qm wait a-6 --timeout 20s
coop run bee --once -> not_launched
qm say "ask ant to count the ants"
qm say "what is open?"
qm schedule add "0 9 29 2 *" bee "leap day" --due 2h --check filed
qm schedule remove s-1
bee: coop tick start --every 1h
bee: coop tick stop
bee: coop remember "staging is shared"
bee: coop remember --team "count twice"
bee: coop diary "half done"
bee: coop task open index
bee: coop task unblock 1 -> not_blocked
bee: coop task block 1 missing
bee: coop task unblock 1 found
bee: coop task close 1 indexed
bee: coop mail send ant vendors three
ant: coop mail deliver
ant: coop mail done 001-vendors
bee: coop mail list --sent
coop postman
coop sandbox status
coop remote list
bee: coop mesh send ant early -> no_mesh
coop mesh create pair ant bee
coop mesh show
ant: coop mesh who
ant: coop mesh turn init bee
ant: coop mesh turn init bee -> already_begun
ant: coop mesh turn lock bee
ant: coop mesh turn unlock bee
ant: coop mesh send bee "is it safe?"
ant: coop mesh send bee "well?" -> not_your_turn
bee: coop mesh turn peek ant
bee: coop mesh read ant
bee: coop mesh brief ant
bee: coop mesh send ant yes
ant: coop mesh turn park bee
ant: coop mesh turn resume bee
ant: coop mesh send bee thanks --park
ant: coop mesh turn recover bee
ant: coop mesh archive plan bee --keep 1
ant: coop mesh archive auto bee --keep 1
ant: coop mesh archive list bee
ant: coop mesh archive verify bee
ant: coop mesh search grep safe
ant: coop mesh search list
ant: coop mesh dot bee clarity=8
ant: coop mesh dots
coop mesh gc
ant: coop retire "dear heir"
qm agent retire counter
qm journal backup copy.db
qm journal backup copy.db -> file_exists
qm journal verify --anchor nonsense -> bad_anchor
qm journal reindex
qm web token
qm web token --auditor --rotate
qm service --kind systemd --print
qm remote add agent-update --url URL --token-env SERVICE_TOKEN
qm remote map agent-update bee Bee
qm remote list
qm remote map agent-update bee --remove
qm remote remove agent-update
coop init elsewhere
"""

# Every route that docs/web.md promises, with arguments that make it succeed in this order.
_ROUTES = (
    ("GET", "/", None),
    ("GET", "/healthz", None),
    ("GET", "/metrics", None),
    ("POST", "/api/delegate", {"agent": "bee", "request": "file them"}),
    ("POST", "/api/follow_up", {"id": "a-1", "text": "any news?"}),
    ("POST", "/api/heard", {"id": "a-1", "message": "SAID"}),
    ("GET", "/api/fleet", None),
    ("POST", "/api/fleet", {}),
    ("GET", "/api/assignments?include_closed=true&limit=10", None),
    ("POST", "/api/assignments", {}),
    ("POST", "/api/close_assignment", {"id": "a-1", "message": "SAID"}),
)
# What the owner gets for a mistake.
_MISTAKES = (
    *(("GET", f"/api/{tool}", None) for tool in ("delegate", "follow_up", "heard", "close_assignment")),
    ("POST", "/api/nothing", {}),
    ("GET", "/nothing", None),
    ("POST", "/api/delegate", {"agent": "nobody", "request": "file them"}),
    ("POST", "/api/delegate", {}),
)


def pinned():
    return {line for path in REPO.glob("tests/homes/surfaces-*.txt") for line in path.read_text().splitlines()}


def _parser_of(kind, method, program, *arguments):
    """The object that the installed program hands its arguments to."""
    (script,) = {one.value: one for one in entry_points(group="console_scripts", name=program)}.values()
    with (
        open(os.devnull, "w") as nowhere,
        patch.object(kind, method, autospec=True, side_effect=SystemExit) as parse,
        patch.multiple(sys, argv=[program, *arguments, "--help"], stdout=nowhere),
        patch.multiple("gc", set_threshold=lambda *_: None, freeze=lambda: None),
        suppress(SystemExit),
    ):
        script.load()()
    return parse.call_args.args[0]


def _qm(command, path):
    for name, below in getattr(command, "commands", {}).items():
        yield from _qm(below, f"{path} {name}")
    for position, one in enumerate(one for one in command.params if one.param_type_name == "argument"):
        yield f"cli: {path} argument {position + 1} {one.metavar}"
    for one in (one for one in command.params if one.param_type_name == "option" and not one.hidden):
        yield from (f"cli: {path} {flag}" for flag in one.opts + one.secondary_opts if flag not in ("--home", "--json"))
    for one in command.params:
        name = one.metavar if one.param_type_name == "argument" else one.opts[0]
        if name not in ("--home", "--json") and not getattr(one, "hidden", False):
            takes_a_value = not getattr(one, "is_flag", False)
            yield from _manner(f"cli: {path} {name}", one.required, takes_a_value, _choices(one))
    yield f"cli: {path}"


def _choices(parameter):
    annotation = parameter.type_descriptor.annotation
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def _manner(path, required, takes_a_value, choices):
    yield from () if required else [f"{path} is optional"]
    yield from () if takes_a_value else [f"{path} takes no value"]
    yield from (f"{path} may be {choice}" for choice in choices or ())


def _coop(parser, path):
    for position, action in enumerate(action for action in parser._actions if not action.option_strings):
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield from _coop(below, f"{path} {name}")
        else:
            yield f"cli: {path} argument {position + 1} {action.metavar}"
    flags = {flag for action in parser._actions for flag in action.option_strings} - {"-h", "--help", "--json"}
    yield from (f"cli: {path} {flag}" for flag in flags)
    for one in parser._actions:
        name = one.option_strings[0] if one.option_strings else one.metavar
        if name not in ("-h", "--json") and not isinstance(one, argparse._SubParsersAction):
            yield from _manner(f"cli: {path} {name}", one.required and one.nargs != "*", one.nargs != 0, one.choices)
    yield f"cli: {path}"


def _commands():
    yield from _qm(get_command(_parser_of(Typer, "__call__", "qm")), "qm")
    top = _parser_of(argparse.ArgumentParser, "parse_known_args", "coop")
    (commands,) = (action for action in top._actions if isinstance(action, argparse._SubParsersAction))
    for name in commands.choices:  # It fills in only the group that is asked for.
        yield from _coop(_parser_of(argparse.ArgumentParser, "parse_known_args", "coop", name), "coop")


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
                    for one in parameters.values() if parameters else ():
                        if one.kind is one.POSITIONAL_OR_KEYWORD and one.name != "self":
                            yield f"{path}.{member}({one.name}) may be given by position"
                        if one.default is not one.empty:
                            yield f"{path}.{member}({one.name}) defaults to {one.default!r}"
            yield path


def _refusal_codes():
    """A code counts while the manual names it and the source holds it as a string, wherever and however it is used."""
    source = [
        path.read_text()
        for package in (quartermaster, coop_substrate)
        for path in Path(package.__file__).parent.rglob("*.py")
    ]
    manual = "\n".join(page.read_text() for page in REPO.glob("docs/**/*.md"))
    tables = "".join(re.findall(r"(?m)^\|[^\n]*\| Codes \|\n(?:\|.*\n)+", manual))
    listed = re.findall(r"`([a-z_]+)`", re.sub(r"\([^)]*\)|, (?:after which|whose reason).*", "", tables))
    raised = re.findall(r'\b(?:Refusal|_?fault)\(\s*"(\w+)"', "".join(source))
    known = re.findall(r"(?m)^refusal code: (\w+)$", "\n".join(pinned()))
    strings = {node.value for text in source for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant)}
    # `room_encrypted` is only ever a room's trouble, which no Refusal spells out.
    codes = {*listed, *raised, *known, "room_encrypted"} & strings
    return (f"refusal code: {code}" for code in codes if f"`{code}`" in manual)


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


def _of_a_session(home, service):
    home.configure_table("checks", filed="true")
    filled = {"URL": service.url}
    for line in _SESSION.strip().splitlines():
        nick, command, code = re.fullmatch(r"(?:(\w+): )?(.*?)(?: -> (\w+))?", line).groups("")
        program, *arguments = (filled.get(word, word) for word in shlex.split(command))
        if program == "qm":
            found = home.json(*arguments, status=None, env={"SERVICE_TOKEN": service.token, "COOP_NICK": nick or None})
        else:
            found = home.coop(nick, *arguments, "--json", status=1 if code else 0)
        assert (None if found.get("ok", True) else found["code"]) == (code or None), (line, found)
        if command.startswith("coop say"):
            filled["SAID"] = f"{found['room']}:{found['line']}"
        yield from _keys(found, f"json: {command} -> {code} " if code else f"json: {command} ")


def _schema(schema, path, whole):
    """Each type and each value that is allowed is a line of its own, so allowing another is no break."""
    if "$ref" in schema:
        schema = whole["$defs"][schema["$ref"].rpartition("/")[2]] | schema
    for one in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _schema(one, path, whole)
    types = schema.get("type", [])
    yield from (f"{path} may be of type {one}" for one in ([types] if isinstance(types, str) else types))
    yield from (f"{path} may be {json.dumps(one)}" for one in schema.get("enum", ()))
    if "default" in schema:
        yield f"{path} defaults to {json.dumps(schema['default'])}"
    if isinstance(schema.get("items"), dict):
        yield from _schema(schema["items"], f"{path}[]", whole)
    for name, one in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _schema(one, f"{path}.{name}", whole)


def _mcp(home):
    async def listing():
        server = mcp.StdioServerParameters(command="qm", args=["mcp", "--home", str(home.path)], env=home.env())
        async with mcp.Client(server) as client:
            return (await client.list_tools()).tools

    for tool in anyio.run(listing):
        path, required = f"mcp and /api: {tool.name}", sorted(tool.input_schema.get("required", []))
        yield f"{path} requires {required}"
        for name, schema in tool.input_schema["properties"].items():
            yield f"{path}({name})"
            yield f"{path}({name}) is {'required' if name in required else 'optional'}"
            yield from _schema(schema, f"{path}({name})", tool.input_schema)
        yield from _schema(tool.output_schema, f"mcp: {tool.name} result", tool.output_schema)
        if tool.annotations.read_only_hint:
            yield f"mcp: {tool.name} is marked read-only"


def _call(url, token, method, path, arguments):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        body = None if arguments is None else json.dumps(arguments)
        connection.request(method, path, body, {"Authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        text = response.read().decode()
    found = json.loads(text) if "json" in response.headers.get("content-type", "") else {}
    status = "a redirect" if 300 <= response.status < 400 else response.status
    return f"{status} {found.get('code', '')}".strip(), found, text


def _routes(home, url):
    said = home.coop("bee", "say", "bee", "they are filed", "--json")
    tokens = {
        "a stranger": "",
        "the auditor": home.cli("web", "token", "--auditor").stdout.strip(),
        "the owner": home.cli("web", "token").stdout.strip(),
    }
    for method, path, arguments in _ROUTES:
        route = f"http: {method} {path}"
        if arguments and "message" in arguments:
            arguments = arguments | {"message": f"bee:{said['line']}"}
        for who, token in tokens.items():
            answer, found, _ = _call(url, token, method, path, arguments)
            yield f"{route} gives {who} {answer}"
        yield from _keys(found, f"{route} ")
    for method, path, arguments in _MISTAKES:
        answer, found, _ = _call(url, tokens["the owner"], method, path, arguments)
        yield f"http: {method} {path} {'' if arguments is None else json.dumps(arguments) + ' '}is refused: {answer}"
        yield from (f"http: a refusal has .{key}" for key in found.keys() & {"ok", "code", "reason"})
    metrics = _call(url, tokens["the auditor"], "GET", "/metrics", None)[2]
    for name, kind in re.findall(r"(?m)^# TYPE (\S+) (\S+)", metrics):
        yield from (f"/metrics: {name}", f"/metrics: {name} is a {kind}")
    yield from (f"/metrics: {name} by {label}" for name, label in re.findall(r"(?m)^(\w+)\{(\w+)=", metrics))


def _of_a_running_desk(home):
    home.cli("agent", "add", "bee")
    home.ask()
    started = json.loads(home.run("qm", "up", "--detach", "--port", "0", "--json").stdout)
    try:
        found = [*_routes(home, started["web"]), *_keys(home.json("status"), "json: qm status, while up ")]
    finally:
        stopped = home.json("down")
    return [*found, *_keys(started, "json: qm up --detach "), *_keys(stopped, "json: qm down ")]


def _actions():
    """What HTTP, slash lines and `as_owner` offer."""
    for name, action in registry.offered_to(OWNER).items():
        yield f"action: {name}"
        for argument, field in action.arguments.model_fields.items():
            yield f"action: {name}({argument})"
            if not field.is_required():
                yield f"action: {name}({argument}) is optional"


def surfaces():
    events = (f"event: {kind}.{field}" for kind, model in KINDS.items() for field in model.model_fields)
    found = {*_commands(), *_python(), *_refusal_codes(), *_actions(), *events}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        subprocess.run(["tar", "-xzf", REPO / "tests/homes/format-2.tar.gz"], check=True)
        with freeze_time(_SEEN_AT, tick=True), World(Path(folder, "home"), stopped_clock=False, existing=True) as home:
            found.update(_of_a_home(home))
        with World(Path(folder, "new"), stopped_clock=False) as home, StandIn() as service:
            found.update(_of_a_session(home, service))
        with World(Path(folder, "served"), stopped_clock=False) as home:
            found.update(_mcp(home), _of_a_running_desk(home))
    return found


if __name__ == "__main__":
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    print("\n".join(sorted(surfaces() - pinned())))
