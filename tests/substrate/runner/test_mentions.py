"""Whom a mention wakes, and what a program says to one."""

import pytest

from coop_substrate.protocol.grammar import mentioned_in
from coop_substrate.protocol.team_rules import fit_for_lounge


@pytest.mark.parametrize(
    ("text", "nicks"),
    [
        ("麻烦@coder检查测试", ["coder"]),
        ("@coderさん、確認して", ["coder"]),
        ("@ann님과@bob님", ["ann", "bob"]),
        ("ช่วย@annดู", ["ann"]),
        ("看https://example.com/a然后@ann检查", ["ann"]),
        ("@a/@b", ["a", "b"]),
        ("ask @a/@b/@c, or @d", ["a", "b", "c", "d"]),
        ("https://example.com,@ann", ["ann"]),
        ("@ann/bob look", ["ann"]),
    ],
)
def test_these_are_mentions(text, nicks):
    assert mentioned_in(text) == nicks


@pytest.mark.parametrize(
    "text",
    [
        *("ann@example.com", "写给ann@example.com吧", "张三@example.com", "josé@example", "@josé"),
        *("https://example.com/@ann", "https://example.com/@ann/@bob", "https://example.com/?by=@ann", "a.org/@ann"),
        *("node_modules/@types/node", "react@latest"),
    ],
)
def test_these_are_not(text):
    assert mentioned_in(text) == []


@pytest.fixture
def office(live):
    """The programs ant and cat share the room `office` with bee, which is attached."""
    live.add("bee", room="office")
    for nick in ("ant", "cat"):
        live.add_program(nick, "touch ran; echo 3", room="office")
    return live


@pytest.mark.slow
def test_each_agent_named_beside_chinese_text_is_woken(live):
    for nick in ("ant", "cat"):
        live.add_model(nick, "(no reply)", room="office")
    live.say("sam", "麻烦@ant/@cat检查测试", "office")
    live.run_once("ant"), live.run_once("cat")
    assert [len(live.prompts(nick)) for nick in ("ant", "cat")] == [1, 1]


@pytest.mark.slow
def test_the_owner_who_mentions_a_program_is_told_to_delegate(office):
    office.say("sam", "@ant count these", "office")
    office.run_once("ant"), office.run_once("ant")
    advice = 'ant is a program, and a mention does not run it. Delegate it: qm delegate ant "..."'
    assert office.texts("office")[1:] == [f"@sam re office:1: {advice}"]
    assert "qm delegate ant" in office.qm.tick()["told"][0]["text"]
    assert not (office.path / "ran").exists()


@pytest.mark.slow
def test_the_advice_is_not_taken_for_a_word_on_open_work(office):
    office.ask(agent="ant"), office.cli("pause", "ant")
    office.say("sam", "@ant hurry", "office")
    office.run_once("ant")
    assert any("qm delegate ant" in text for text in office.texts("office"))
    assert office.row()["last_word"] is None


@pytest.mark.slow
def test_a_peer_that_keeps_mentioning_a_program_is_told_once(office):
    for _ in range(2):
        office.say("bee", "@ant count these", "office")
        office.run_once("ant")
    assert [text.partition(":")[0] for text in office.texts("office") if "program" in text] == ["@bee re office"]


@pytest.mark.slow
def test_two_programs_do_not_answer_each_other(office):
    office.say("cat", "@ant count these", "office")
    office.run_once("ant"), office.run_once("cat")
    assert len(office.texts("office")) == 2


def test_fitting_a_line_for_the_lounge_keeps_the_mention_before_a_slash():
    assert mentioned_in(fit_for_lounge("@a/@b/@c/@d")) == ["a", "b", "c"]
