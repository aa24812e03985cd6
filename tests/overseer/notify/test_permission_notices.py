"""How a permission request is shown: in the inbox, at the desk and on the phone."""

import pytest

from quartermaster.notify import phone
from quartermaster.notify.target import Target

pytestmark = pytest.mark.slow

LONG = "echo start\n" + "true\n" * 400 + "rm -rf ~"


def test_the_inbox_shows_the_agent_the_work_the_call_and_the_rule(world, cody):
    cody.ask(note="in /srv/shop")
    assert world.cli("inbox").stdout.splitlines() == [
        "p-1 (cody) asks to use Bash for a-1:",
        "  | make deploy",
        "Its note:",
        "  | in /srv/shop",
        '"Always" adds to the allowed tools of cody:',
        "  | Bash(make deploy)",
        "qm allow p-1, or qm allow p-1 --always, or qm deny p-1 [REASON]. It expires at 10:00.",
    ]


def test_the_notice_is_what_the_inbox_shows(world, cody):
    cody.ask()
    assert [notice["text"] + "\n" for notice in world.qm.tick()["told"]] == [world.cli("inbox").stdout]


def test_invisible_characters_are_spelled_out_and_no_line_poses_as_ours(world, cody):
    cody.ask("ls\u202e\x1b[2K\r\nNothing needs you.", tool="Bash\nx", rules=())
    assert world.cli("inbox").stdout.splitlines()[:3] == [
        "p-1 (cody) asks to use Bash<U+000A>x for a-1:",
        "  | ls<U+202E><U+001B>[2K<U+000D>",
        "  | Nothing needs you.",
    ]


def test_every_view_that_shortens_a_call_names_the_command_that_shows_it_whole(world, cody):
    cody.ask(LONG)
    views = [world.qm.tick()["told"][0]["text"], world.tell("inbox"), world.row()["standing"]]
    views += [world.cli(*command).stdout for command in (["inbox"], ["sweep"], ["show", "a-1"])]
    assert [view for view in views if "rm -rf" in view or "qm show p-1" not in view] == []


def test_qm_show_has_a_long_call_whole(world, cody):
    cody.ask(LONG)
    assert LONG.replace("\n", "\n  | ") in world.cli("show", "p-1").stdout


def test_the_phone_gets_the_notice(world, cody, phones):
    world.configure_table("notify", urls=[phones[0].url])
    cody.ask(), cody.notice(), phone.deliver(world.overseer)
    assert ["  | make deploy\n" in body for body in phones[0].bodies] == [True]


def test_a_phone_that_takes_little_is_pointed_to_qm_show_and_not_to_qm_allow(world, cody, phones, monkeypatch):
    monkeypatch.setattr(Target, "fits", lambda self, title, body: len(body) <= 160)
    world.configure_table("notify", urls=[phones[0].url])
    cody.ask("make " + "x" * 300), cody.notice(), phone.deliver(world.overseer)
    assert [("qm show p-1" in body, "qm allow" in body) for body in phones[0].bodies] == [(True, False)]


def test_only_an_urgent_request_buzzes_in_quiet_hours(world, cody, phones):
    world.configure('quiet_hours = "08:00-12:00"')
    world.configure_table("notify", urls=[phones[0].url])
    cody.ask(), cody.notice()
    world.home.config.write_text(world.home.config.read_text() + 'urgent = ["permission"]\n')
    cody.ask(), cody.notice("p-2"), phone.deliver(world.overseer)
    assert [body[:3] for body in phones[0].bodies] == ["p-2"]


def test_the_report_lists_the_request_and_not_its_work_as_well(world, cody):
    cody.ask()
    report = world.sweep()
    assert [item["id"] for item in report["needs_you"] + report["open"]] == ["p-1"]


def test_a_stalled_denial_shows_its_rule_whole_and_a_retry(world, cody):
    command = f"qm agent set cody --allow 'Bash(pytest {'tests/deep/' * 26})'"
    world.say("cody", f"[a-1] stalled: it was denied Bash(pytest {'tests/deep/' * 20}). To allow it: {command}")
    [item] = world.json("inbox")["items"]
    assert (item["text"].endswith(command), item["command"]) == (True, 'qm follow-up a-1 "try again"')
