"""What holds for every command of `qm` and `coop`: no value is dropped, text may open with a dash, and output that
can't be written never hides what was done."""

import argparse
import os
import subprocess

import pytest
from typer.core import TyperOption
from typer.main import get_command
from typer.testing import CliRunner

from coop_substrate.cli.main import ONLY_READING, build_parser
from quartermaster.cli.commands import app
from quartermaster.cli.parsing import StrictCommand, StrictGroup


def qm_commands(command):
    yield command
    for below in getattr(command, "commands", {}).values():
        yield from qm_commands(below)


def coop_parsers(parser):
    yield parser
    for action in parser._actions:
        for below in action.choices.values() if isinstance(action, argparse._SubParsersAction) else ():
            yield from coop_parsers(below)


class TestRepeatedOptions:
    def test_every_qm_option_with_one_value_refuses_two(self):
        tried = 0
        for command in qm_commands(get_command(app)):
            assert isinstance(command, StrictCommand | StrictGroup), command.name
            for option in command.params:
                if isinstance(option, TyperOption) and not (option.is_flag or option.multiple):
                    with pytest.raises(Exception, match='is given twice, as "1" and "2"'):
                        command.make_context("qm", [option.opts[-1], "1", f"{option.opts[0]}=2"])
                    tried += 1
        assert tried > 100

    def test_every_coop_option_with_one_value_refuses_two(self, capsys):
        tried = 0
        for parser in coop_parsers(build_parser()):
            for option in parser._actions:
                if option.option_strings and option.nargs is None and not isinstance(option, argparse._AppendAction):
                    name, (first, second, *_) = option.option_strings[0], option.choices or ("2", "3")
                    with pytest.raises(SystemExit):
                        parser.parse_args([name, first, f"{name}={second}"])
                    assert f'{name} is given twice, as "{first}" and "{second}"' in capsys.readouterr().err
                    tried += 1
        assert tried > 30

    def test_nothing_is_sent(self, world):
        before = world.footprint()
        world.cli("delegate", "bee", "x", "--due", "1h", "--due", "2h", status=2)
        world.coop("bee", "say", "bee", "x", "--key", "a", "--key", "b", status=2)
        assert world.footprint() == before

    def test_the_same_value_twice_is_harmless(self, world):
        world.cli("delegate", "bee", "x", "--due", "1h", "--due=1h", "--json", "--json", "--home", f"{world.path}/.")
        world.coop("bee", "reply", "a-1", "done", "--room", "bee", "--room", "bee")
        assert world.row()["outcome"] == "done"

    def test_two_homes_on_either_side_of_the_command_are_refused(self, world):
        assert "--home is given twice" in world.cli("fleet", "--home", "elsewhere", status=2).stderr


class TestTextThatOpensWithADash:
    @pytest.mark.parametrize("text", ["- fix the tests", "--tries=3 is wrong", "-5", "--- a/x\n+++ b/x", "-h is gone"])
    def test_what_cannot_be_an_option_is_sent(self, world, text):
        world.cli("delegate", "--due", "1h", "bee", text, "--key=a key")
        world.cli("follow-up", "a-1", text, "--amend")
        world.coop("bee", "reply", "a-1", "--room", "bee", "done", text)
        assert [line.partition(": ")[2] for line in world.texts()] == [text] * 3

    @pytest.mark.parametrize(
        "command",
        [
            *("delegate bee", "follow-up a-1", "redo a-1", "answer a-1", "say", "room say bee", "search"),
            *("agent type bee", "schedule add @daily bee", "karma spend 1", "karma ship"),
        ],
    )
    def test_every_qm_command_with_text_hints_at_the_two_dashes(self, command):
        refused = CliRunner().invoke(app, [*command.split(), "--force"])
        assert "then --, and then the text" in refused.stderr

    def test_a_mistyped_option_is_still_corrected(self, world):
        assert "--expect" in world.cli("delegate", "bee", "x", "--expct", "1h", status=2).stderr

    def test_every_coop_command_with_text_hints_at_the_two_dashes(self, capsys):
        with_text = [
            parser
            for parser in coop_parsers(build_parser())
            if any(
                action.metavar in ("TEXT", "TITLE", "DETAIL", "LETTER", "PURPOSE", "WORDS")
                for action in parser._actions
            )
        ]
        for parser in with_text:
            with pytest.raises(SystemExit):
                parser.parse_args(["--force"])
            assert "then --, and then the text" in capsys.readouterr().err, parser.prog
        assert len(with_text) > 12

    def test_the_hint_works(self, world):
        world.cli("delegate", "bee", "--due", "1h", "--", "--force")
        world.coop("bee", "reply", "a-1", "done", "--room", "bee", "--", "--force", "--", "x")
        assert world.texts() == ["@bee [a-1] request: --force", "@quartermaster [a-1] done: --force -- x"]

    def test_coop_keeps_the_words_in_their_order(self, world):
        world.coop("bee", "say", "bee", "-l", "lists", "--key", "k", "and", "-a", "too")
        assert world.texts() == ["-l lists and -a too"]


def run_with(world, stdout, *argv, nick=None, redirect="", stdin=""):
    """Run a real process whose stdout is `full`, `closed` or `unread`. Return its exit status and its stderr."""
    if stdout == "full" and not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    reading, writing = os.pipe()
    os.close(reading)
    script = 'exec "$@" ' + {"full": ">/dev/full", "closed": ">&-", "unread": ""}[stdout] + redirect
    with open(writing, "wb") as pipe:
        ran = subprocess.run(
            ["sh", "-c", script, "sh", *argv],
            env=world.env(nick),
            input=stdin,
            stdout=pipe,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert "Traceback" not in ran.stderr
    return ran.returncode, ran.stderr


class TestOutputThatCannotBeWritten:
    @pytest.fixture
    def home(self, live):
        live.add("bee")
        return live

    @pytest.mark.slow
    @pytest.mark.parametrize(("stdout", "flags", "expected"), [("full", ["--json"], 74), ("unread", [], 141)])
    def test_qm_says_what_was_done(self, home, stdout, flags, expected):
        status, said = run_with(home, stdout, "qm", "delegate", "bee", "pay", *flags)
        assert status == expected
        assert "carried out all the same:\na-1" in said
        assert "try again" not in said
        assert home.texts() == ["@bee [a-1] request: pay"]

    @pytest.mark.parametrize(("stdout", "expected"), [("full", 74), ("closed", 74), ("unread", 141)])
    def test_coop_says_what_was_done(self, home, stdout, expected):
        status, said = run_with(home, stdout, "coop", "say", "bee", "paid", nick="bee")
        assert (status, said.splitlines()[-1]) == (expected, "Posted at bee:1.")
        assert home.texts() == ["paid"]

    def test_the_status_alone_tells_when_stderr_is_lost_too(self, home):
        assert run_with(home, "closed", "coop", "say", "bee", "paid", nick="bee", redirect=" 2>&-") == (74, "")

    @pytest.mark.slow
    def test_a_refusal_keeps_its_reason_and_its_status(self, home):
        status, said = run_with(home, "closed", "qm", "delegate", "nobody", "pay", "--json")
        assert (status, said.startswith('No agent is called "nobody"')) == (1, True)

    @pytest.mark.slow
    def test_a_reader_that_leaves_a_listing_early_is_no_news(self, home):
        assert run_with(home, "unread", "qm", "fleet") == (141, "")
        assert run_with(home, "unread", "coop", "task", "list", nick="bee") == (141, "")

    def test_help_that_is_lost_is_an_error(self, home):
        expected = "Could not write to stdout: it is closed. The output is incomplete.\n"
        assert run_with(home, "closed", "coop", "--help") == (1, expected)

    def test_messages_that_could_not_be_printed_are_still_new(self, home):
        home.ask("pay")
        assert run_with(home, "full", "coop", "read", nick="bee")[0] == 1
        assert "request: pay" in home.coop("bee", "read")

    @pytest.mark.slow
    def test_a_new_token_is_not_spilled_on_stderr(self, home):
        said = run_with(home, "closed", "qm", "web", "token", "--rotate")[1]
        assert said.endswith("The owner's token was replaced.\n")
        assert home.json("web", "token")["token"] not in said

    @pytest.mark.slow
    def test_the_mcp_server_ends_without_a_traceback(self, home):
        ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
        assert "no space left on device" in run_with(home, "full", "qm", "mcp", stdin=ping)[1]

    @pytest.mark.slow
    def test_starting_and_stopping_the_daemon_are_reported_too(self, home):
        started = run_with(home, "closed", "qm", "up", "--detach", "--no-web")
        stopped = run_with(home, "closed", "qm", "down")
        assert (started[0], "Quartermaster is up" in started[1]) == (74, True)
        assert (stopped[0], "Stopped process" in stopped[1]) == (74, True)

    def test_the_handlers_listed_as_only_reading_exist(self):
        assert set(ONLY_READING) <= {parser.get_default("handler") for parser in coop_parsers(build_parser())}


@pytest.mark.slow
def test_a_cancel_said_at_the_desk_takes_effect_and_exits_0(world):
    world.ask()
    world.cli("say", "/cancel a-1", status=0)
    assert world.row()["outcome"] == "cancelled"
