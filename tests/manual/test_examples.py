"""The manual's examples, run as they are written. Those that need a server or a real CLI are with its tests."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.briefings import take_turn
from support.children import reports
from support.manual_examples import example
from support.outputs import finished_with_large_output, sized
from support.world import REPO, World

from coop_substrate.mesh.topology_files import SHIPPED_FOLDER
from coop_substrate.protocol.grammar import ParsedLine
from coop_substrate.rooms.parse import closing_stamp
from coop_substrate.roster.members import parse_roster
from quartermaster.home.config import parse_config

pytestmark = pytest.mark.slow


def shell(home, script, **options):
    return home.run("sh", "-ec", script, **{"cwd": home.path, **options}).stdout


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    """A home at ~/fleet, with a project beside it."""
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "src/shop").mkdir(parents=True)
    with World(tmp_path / "fleet", stopped_clock=False) as made:
        yield made


def test_the_readmes_program_as_an_agent_and_then_the_python_example():
    delegating = example("README", "qm agent add counter")
    script = f"mkdir fleet; cd fleet; qm init --yes; qm up --detach\n{delegating}qm show a-1"
    try:
        ran = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, timeout=60)
    finally:
        subprocess.run(["qm", "down", "--home", "fleet"], capture_output=True)
    assert ran.returncode == 0 and re.search(r"counter said done \| +5", ran.stdout), ran.stderr
    assert subprocess.check_output([sys.executable, "-c", example("scripting", "from quartermaster")]) == b"a-2\n1\n"


def test_the_life_of_a_request_is_what_the_room_then_holds(live):
    live.add("librarian")
    live.ask("file the receipts", "librarian")
    live.coop("librarian", "reply", "a-1", "blocked", "which year?")
    live.cli("answer", "a-1", "2025")
    live.coop("librarian", "reply", "a-1", "done", "14 filed")
    held = [closing_stamp(line)[0][6:] for line in live.log("librarian").read_text().splitlines()]
    assert held == [line[6:] for line in example("concepts", "09:00").splitlines()]
    assert live.row()["outcome"] == "done"


def test_the_briefing_and_its_example_of_a_request(fleet):
    fleet.add("coder", runtime="claude"), fleet.add("reviewer")
    fleet.configure_table("checks", tests="pytest -q")
    terms = ("--priority", "high", "--due", "2099-01-04T17:00", "--check", "tests")
    fleet.cli("delegate", "coder", "Fix the rounding in total().", *terms)
    fleet.ask("review it", "reviewer", after="a-1")
    shown = example("briefing", "From quartermaster").replace("a-7", "a-1").replace("a-8", "a-2")
    assert shown in take_turn(fleet, "coder")[1].text
    assert shell(fleet, example("briefing", "COOP_ROOT")).startswith("You are coder")


def test_the_example_of_a_here_document(fleet):
    fleet.add("bee"), fleet.ask(), (fleet.path / "report.md").touch()
    shell(fleet, example("briefing", "coop reply").replace("a-7", "a-1"), nick="bee")
    assert fleet.json("result", "a-1")["result"] == "Fixed `total()`, which saves $90 a month."


def test_the_example_of_files_as_results(fleet):
    fleet.add("bee"), fleet.ask(), (fleet.path / "report.pdf").touch(), (fleet.path / "data.csv").touch()
    shell(fleet, example("results", "coop reply").replace("a-7", "a-1"), nick="bee")
    command, _, printed = example("results", "$ qm result").replace("a-7", "a-1").partition("\n")
    assert shell(fleet, f"{command.removeprefix('$ ')} 2>&1") == printed


def test_the_example_of_pruning(fleet):
    fleet.add("bee"), finished_with_large_output(fleet), sized(fleet.home.run / "up.log.1", 5_000_000)
    command, _, printed = example("disk", "$ qm prune").partition("\n")
    assert shell(fleet, command.removeprefix("$ "), stdin=subprocess.DEVNULL) == printed


def test_the_example_lines_of_a_room(live):
    live.add("librarian")
    live.log("librarian").write_text(example("rooms", "14:23"))
    assert [(said.tag, said.verb) for said in map(ParsedLine, live.texts("librarian"))] == [
        ("a-7", "request"),
        ("a-7", "done"),
    ]


def test_a_program_is_run_by_the_lines_for_cron(fleet):
    (fleet.path / "file-receipts.sh").write_text("#!/bin/sh\necho 14 filed\n")
    (fleet.path / "file-receipts.sh").chmod(0o755)
    shell(fleet, example("agents", "qm agent add librarian"))
    fleet.ask(agent="librarian")
    commands = [line.split(maxsplit=5)[5] for line in example("ledger", "*/5").splitlines()]
    shell(fleet, "\n".join(["unset QM_HOME COOP_ROOT", *commands * 2]), cwd="/")
    printed = (fleet.path / "cron.log").read_text()
    assert re.search(r'a-1 \(librarian\) said done at \S+: "14 filed"', printed)
    assert "Finished" in printed


def test_a_program_is_given_the_thread_after_the_request(live):
    live.add_program("bee", 'cat > given; grep -q answer given || coop reply a-1 blocked "to Celsius or to Kelvin?"')
    live.ask("convert 451 Fahrenheit")
    live.run_once("bee")
    live.cli("answer", "a-1", "Celsius")
    live.run_once("bee")
    assert (live.path / "given").read_text() == example("agents", "convert")


def test_the_attached_agents_examples(live):
    live.add("scout")
    live.ask(agent="scout")
    live.run(sys.executable, "-c", example("agents", "from coop_substrate").replace("a-7", "a-1"), nick="scout")
    assert live.sql(example("journal", "SELECT")) == [("scout", None, 1)]
    assert live.row()["outcome"] == "done"


def test_the_examples_of_replying_from_a_shell(live):
    live.cli("agent", "add", "backup", "--unsigned")
    live.ask(agent="backup")
    shell(live, example("agents", "echo").replace("a-7", "a-1"))
    assert live.row()["outcome"] == "done"
    adding, *replying = example("agents", "qm agent add scout").replace("a-7", "a-2").splitlines()
    shell(live, "\n".join([adding, "qm delegate scout 'compare vendors'", *replying]))
    assert live.cli("result", "a-2").stdout == "3 vendors compared\n"


def test_a_name_file_says_who_coop_is(fleet):
    fleet.add("scout")
    Path("src/shop/.agent-name").write_text(example("agents", "name:"))
    assert shell(fleet, "unset QM_HOME COOP_ROOT; coop say scout hello", cwd="src/shop") == "scout:1\n"


def test_attaching_a_terminal_and_naming_a_pane(fleet):
    shell(fleet, example("attached", "qm agent attach").strip() + " --yes")
    assert "COOP_NICK=pair" in Path("src/shop/.claude/settings.local.json").read_text()
    fleet.add("coder")
    shell(fleet, example("web", "qm agent set coder"))
    assert fleet.rooms.roster.agent("coder").tmux == "work:1.0"


def test_the_chat_goes_as_shown(world):
    world.add("librarian", owns=["receipts"])
    exchanges = re.findall(r"(?m)^you: (.*)\nqm: (.*)", example("desk", "$ qm chat"))
    assert len(exchanges) == 2
    assert [(said, world.tell(said)) for said, _ in exchanges] == exchanges


def check_exchange(world, shown):
    said, reply = re.match(r"(?s)you: (.*?)\nqm: (.*?)\n(?:you: |\Z)", shown).groups()
    assert world.tell(said).split() == reply.split()


def test_steps_are_shown_as_the_manual_has_them(world):
    world.add("cat"), world.add("rev")
    check_exchange(world, example("desk", "you: get cat"))


def test_an_answer_that_is_out_of_date_is_refused_as_shown(world):
    world.add("librarian")
    world.say("librarian", f"[{world.ask(agent='librarian')}] blocked: Which year?")
    world.qm.tick()
    world.say("librarian", "[a-1] blocked: Shall I delete the duplicates?")
    check_exchange(world, example("desk", "you: a-1: yes"))


def test_the_price_at_a_gate_reaches_the_owner_as_written(live):
    live.add("bee")
    shell(live, example("desk", "coop ask"), nick="bee")
    assert live.json("inbox")["items"][0]["text"] == "[money] Pay $90 for the domain? (1) yes (2) no"


def test_the_teams_example(live):
    try:
        assert shell(live, example("teams", "for nick")).count("\n4\n") == 1
    finally:
        live.cli("down")


def test_the_example_of_an_agent_that_delegates(live):
    try:
        assert "> 3" in shell(live, example("teams", "qm agent add counter"))
    finally:
        live.cli("down")
    stdin = f"child: {reports(live, 'lead')[0]}".replace("\n", "\n  ") + "\n"
    assert stdin == example("teams", "child: ")


def test_the_example_letter_is_delivered(live):
    live.add("ant"), live.add("scout", room="research")
    (live.path / "coop/rooms/ant/outbox/vendors.md").write_text(example("teams", "---"))
    live.coop("", "postman")
    assert '@scout A letter from the room ant, signed "ant": "the vendor list"' in live.texts("research")[0]


def test_the_example_topologies(live):
    folder = live.path / "coop/conversations"
    folder.mkdir()
    (folder / "agents.review.yaml").write_text(example("mesh", "topology:"))
    (folder / "agents.users.yaml").write_text(example("mesh", "users:"))
    nodes = live.coop("", "mesh", "show", "--json")["nodes"]
    assert [(node["name"], node["human"]) for node in nodes] == [
        ("coder", False),
        ("critic", False),
        ("owner", True),
        ("guest", True),
    ]
    sharing = example("mesh", "coop mesh --conversations").replace("DIR", ".").replace("PLUGIN", SHIPPED_FOLDER)
    assert "petersen: 10 agents, 15 edges" in shell(live, sharing)


def test_the_karma_example(live):
    live.add("ant"), live.add("bee")
    assert "Paid ant 25, bee 25" in shell(live, example("karma", "qm karma fund"))


def test_the_example_settings_are_accepted():
    examples = example("desk", "[brain]"), example("desk", "quiet_hours"), example("ledger", "[checks]")
    brain, notices, checks = (parse_config("quartermaster.toml", f'owner = "owner"\n{text}') for text in examples)
    assert brain.brain.kind == "api"
    assert notices.notify.urgent == ("money", "failed")
    assert set(checks.checks) == {"tests", "build"}
    roster = parse_roster("coop.toml", example("configuration", "owner ="))
    assert roster.agent("librarian").command == "./file-receipts.sh"


def test_the_http_example(live):
    live.add("counter")
    live.up("--port", "0")
    script = example("web", "desk=").replace("http://127.0.0.1:7410", live.json("status")["web"])
    assert '"total_open": 1' in shell(live, script)
    assert live.row()["request"] == "one two three"


def test_the_example_agent_and_the_example_verifier(live):
    live.cli("agent", "add", "converter", "--command", str(REPO / "examples/convert.sh"))
    live.ask("451", agent="converter")
    live.run_once("converter")
    live.cli("follow-up", "a-1", "Kelvin")
    live.run_once("converter")
    assert live.cli("result", "a-1").stdout == "505.9\n"
    verifier = [sys.executable, "-I", "-S", REPO / "examples/verify_journal.py", live.home.journal]
    assert live.run(*verifier).stdout == live.cli("journal", "anchor").stdout
    live.sql("DROP TRIGGER events_are_never_changed")
    live.sql("UPDATE events SET actor = 'x' WHERE seq = 3")
    assert "seq 3" in live.run(*verifier, status=1).stderr


def test_the_example_verifier_follows_work_from_hand_to_hand(world):
    for nick in ("ant", "wasp"):
        world.add(nick, room="den")
    world.cli("reassign", world.ask(), "ant")
    world.say("ant", "[a-1] done", "den")
    for last_word in ("done", "declined"):
        id = world.ask(agent="den")
        for nick, verb in (("ant", "claimed"), ("ant", "declined"), ("wasp", last_word)):
            world.say(nick, f"[{id}] {verb}", "den")
    world.cli("close", world.ask(agent="den"), "--cancel")
    world.ask()
    world.cli("agent", "retire", "bee")
    world.say("bee-II", "[a-5] done", "bee")
    assert world.qm.assignments()["total_open"] == 0
    assert "handed_over" in world.kinds("a-5")
    verifier = [sys.executable, "-I", "-S", REPO / "examples/verify_journal.py", world.home.journal]
    assert world.run(*verifier).stdout == world.cli("journal", "anchor").stdout
    with world.overseer.ledger.reading():
        others_word = world.overseer.ledger.get("a-1").closed
    id = world.ask(agent="wasp")
    with world.overseer.ledger.writing():
        world.overseer.ledger.record(id, "sam", others_word)
    assert "right party" in world.run(*verifier, status=1).stderr
