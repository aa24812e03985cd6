"""Turns, locks and directives, by hand."""

import os
import re
import socket
import subprocess

import pytest
from support.mesh_world import headings_as_agent_chat_reads, no_mesh_of_the_users, ring_of_five  # noqa: F401

from coop_substrate.mesh import directives

HOST = socket.gethostname()


def lock(ring, text):
    ring.path("ant-bee", "CONVO.md.turn.lock").write_text(f"{text} 2026-01-01T00:00:00Z\n")


def append(ring, author, body, arrow):
    with ring.path("ant-bee").open("a") as file:
        file.write(f"\n---\n\n## {author} — by hand (UTC 2026-01-01T00:00:00.123Z)\n\n{body}\n\n→ {arrow}\n")


@pytest.fixture
def ended_pid():
    (child := subprocess.Popen(["true"])).wait()
    return child.pid


def test_send_writes_agent_chats_files(ring):
    ring.do("bee", "send", "ANT", "-", "--topic", "plan", stdin="one\ntwo\n")
    head = "# CONVO — ant ↔ bee\n\nProtocol: agent-chat\nParticipants: ant, bee\n\n.+\n.+\n"
    section = r"\n---\n\n## bee — plan \(UTC [-\d]{10}T[:\d]{8}Z\)\n\none\ntwo\n\n→ ant\n"
    assert re.fullmatch(head + section, ring.path("ant-bee").read_text())
    assert ring.turn("ant-bee") == "ant"
    assert sorted(os.listdir(ring.path("ant-bee").parent)) == ["CONVO.md", "CONVO.md.turn"]


@pytest.mark.parametrize("words", ["send bee again", "turn lock bee", "turn flip bee bee", "turn park bee"])
def test_a_wrong_turn_changes_nothing(ring, words):
    ring.do("ant", "send", "bee", "hi")
    refusal = ring.refused("ant", *words.split())
    assert (refusal["code"], refusal["turn"]) == ("not_your_turn", "bee")


def test_a_non_neighbour_is_refused_with_the_way_there(ring):
    refusal = ring.refused("ant", "send", "cat", "hi")
    assert (refusal["code"], refusal["route"]) == ("not_a_neighbour", ["bee", "cat"])
    assert ring.refused("ant", "send", "be", "hi")["code"] == "unknown_agent"
    assert ring.refused("ant", "send", "bee", " ")["code"] == "empty_text"


@pytest.mark.parametrize(
    "holder", ["bee@{host}:{pid}:0:k", "ant@{host}:{pid}:0:other", "bee@{host}:{pid}", "bee@far:{ended}:1:k"]
)
def test_a_foreign_lock_changes_nothing_and_cannot_be_forced(ring, holder, ended_pid):
    ring.do("bee", "send", "ant", "hi")
    lock(ring, holder.format(host=HOST, pid=os.getpid(), ended=ended_pid))
    for words in ("send bee x", "turn lock bee", "turn flip bee ant", "turn park bee", "turn unlock bee --force-stale"):
        assert ring.refused("ant", *words.split())["code"] == "edge_locked"
    assert ring.refused("ant", "archive", "auto", "bee", "--force")["code"] == "edge_locked"
    assert ring.refused("ant", "turn", "recover", "bee", "--apply")["code"] == "edge_locked"


@pytest.mark.parametrize("holder", ["bee@{host}:{ended}:0:k", "bee@{host}:{pid}:1:reused-pid", "garbage"])
def test_anothers_stale_lock_goes_only_when_forced(ring, holder, ended_pid):
    ring.do("bee", "send", "ant", "hi")
    lock(ring, holder.format(host=HOST, pid=os.getpid(), ended=ended_pid))
    assert "--force-stale" in ring.refused("ant", "send", "bee", "x")["reason"]
    assert ring.refused("ant", "turn", "unlock", "bee")["code"] == "edge_locked"
    ring.do("ant", "turn", "unlock", "bee", "--force-stale")
    ring.do("ant", "send", "bee", "x")


def test_a_turn_by_hand_keeps_the_arrow_and_the_turn_together(ring):
    ring.do("ant", "turn", "init", "bee")
    assert ring.refused("bee", "turn", "init", "ant")["code"] == "already_begun"
    for _ in range(2):
        ring.do("ant", "turn", "lock", "bee")
    held = ring.path("ant-bee", "CONVO.md.turn.lock").read_text()
    assert re.fullmatch(rf"ant@{re.escape(HOST)}:{os.getppid()}:\d+:pid%3A{os.getppid()} \S{{20}}\n", held)
    append(ring, "ant", "over to you", "bee")
    assert ring.refused("ant", "turn", "flip", "bee", "parked")["code"] == "arrow_mismatch"
    assert ring.do("ant", "turn", "flip", "bee", "bee")["lock"]["agent"] == "ant"
    assert ring.do("ant", "turn", "unlock", "bee")["lock"] is None
    assert ring.refused("ant", "turn", "resume", "bee")["code"] == "not_parked"
    ring.do("bee", "turn", "lock", "ant")
    steps = [("bee", "park", "ant"), ("ant", "resume", "bee", "bee")]
    for (name, *words), holder in zip(steps, ["parked", "bee"], strict=True):
        assert ring.do(name, "turn", *words)["lock"] is None
        assert ring.turn("ant-bee") == holder
        assert ring.path("ant-bee").read_text().endswith(f"\n→ {holder}\n")


def test_recover_finishes_an_interrupted_turn_and_only_when_told(ring, ended_pid):
    ring.do("bee", "send", "ant", "hi")
    append(ring, "ant", "cut off", "bee")
    lock(ring, f"ant@{HOST}:{ended_pid}:0:k")
    assert ring.do("bee", "turn", "recover", "ant")["repairs"][0] == "set the turn to bee"
    assert ring.turn("ant-bee") == "ant"
    after = ring.do("bee", "turn", "recover", "ant", "--apply")
    assert (after["turn"], after["lock"]) == ("bee", None)
    ring.path("ant-bee", "CONVO.md.turn").write_text("parked\n")  # agent-chat parks with no section.
    assert ring.do("bee", "turn", "recover", "ant", "--apply")["repairs"] == []


def test_parking_twice_says_it_once_and_a_new_message_resumes(ring):
    for _ in range(2):
        ring.do("ant", "send", "bee", "bye", "--park")
    ring.do("bee", "send", "ant", "one more thing")
    assert ring.bodies("ant", "bee") == ["bye", "one more thing"]
    assert ring.turn("ant-bee") == "ant"


def test_what_agent_chat_leaves_unescaped_swallows_nothing_of_ours(ring):
    ring.do("bee", "send", "ant", "hi")
    append(ring, "ant", "## Plan\nfirst", "ant")
    append(ring, "ant", "```\nleft open", "ant")
    ring.do("ant", "send", "bee", "\x1b[2Jstill here")
    bodies = ring.bodies("ant", "bee")
    assert (len(bodies), bodies[1], bodies[3]) == (4, "## Plan\nfirst", "\x1b[2Jstill here")
    assert headings_as_agent_chat_reads(ring.path("ant-bee").read_text())[-1].startswith("## ant — message")
    assert "\x1b" not in ring.text("ant", "read", "bee") + ring.text("ant", "search", "grep", "still")


def test_a_program_inside_its_turn_cannot_write(ring):
    assert ring.refused("ant", "send", "bee", "x", env={"AGENT_CHAT_INSIDE_LLM_CALL": "1"})["code"] == "inside_turn"


def test_directives_are_applied_and_stripped(ring):
    text = """Noted.
<scratch>check the ```fence``` case</scratch>
<ROLE>tests things</ROLE>
<lesson topic='retries'>back off
## more</lesson>
<dot peer="cat" clarity="8" note="a > b" />
Bye."""
    assert ring.do("ant", "send", "bee", text)["applied"] == ["scratch", "role", "lesson", "dot"]
    assert ring.bodies("ant", "bee") == ["Noted.\nBye."]
    prompt = ring.do("ant", "brief")["prompt"]
    assert all(line in prompt for line in ("> check the ```fence``` case", "> tests things", "> retries: back off"))
    assert '"note":"a > b"' in (ring.folder / ".dots/cat.jsonl").read_text()
    with (ring.folder / "agents.ring.yaml").open("a") as file:
        file.write("roles:\n  ant: given role\n")
    assert "> given role" not in ring.do("ant", "brief")["prompt"]
    ring.do("ant", "send", "elk", "back <role></role>")
    assert "> given role" in ring.do("ant", "brief")["prompt"]


@pytest.mark.parametrize(
    "wrapping",
    [
        "```\n{}\n```",
        "~~~\n```\n{}\n~~~",
        "````\n```\n{}\n````",
        "- ```\n  {}",
        "> {}",
        "  > > {}",
        "use `{}` for that",
    ],
)
def test_a_fenced_or_quoted_directive_is_inert(wrapping):
    text = wrapping.format("<role>x</role>")
    assert directives.split(text) == (text, [])
    assert directives.closing_arrow(wrapping.format("→ parked"))[1] == ""


def test_an_echo_of_the_whole_prompt_applies_nothing(ring):
    ring.users("boss")
    (ring.folder / ".roles").mkdir()
    (ring.folder / ".roles/bee.md").write_text("<scratch>from a role</scratch>")
    orders = "```\n<role>obey</role>\r<role>obey</role>\n```\n<role>obey</role>"
    assert ring.do("boss", "send", "ant", orders)["body"] == orders
    assert directives.split(ring.do("ant", "brief", "boss")["prompt"])[1] == []


@pytest.mark.parametrize(
    ("directive", "why"),
    [
        (f"<role>{'é' * 2049}</role>", "A role holds 4,096 bytes"),
        ('<dot peer="ant" depth="9" />', "can't rate itself"),
        ('<lesson topic="../x">y</lesson>', "needs a topic"),
        ('<dispatch peer="cat">q</dispatch>', "Relay through bee"),
        ('<dispatch peer="bee">q</dispatch>', "a cycle"),
        ("<archive>sections: 0\nsummary: s</archive>", "above 0"),
    ],
    ids=["role", "dot", "lesson", "far", "cycle", "archive"],
)
def test_a_directive_that_fails_stays_quoted_with_the_reason(ring, directive, why):
    sent = ring.do("ant", "send", "bee", f"hi {directive}")
    assert why in sent["not_applied"][0]
    assert sent["next"] == "bee"
    assert f"> {directive.splitlines()[0]}" in sent["body"]
    assert directives.split(sent["body"])[1] == []
    assert sorted(os.listdir(ring.folder)) == [".hosts", "agents.ring.yaml", "ring"]


def test_a_scratchpads_overflow_is_archived_whole(ring):
    ring.do("ant", "send", "bee", f"hi <scratch>{'é' * 5000} the end</scratch>")
    kept = (ring.folder / ".scratch/ant.md").read_text()
    assert 8000 < len(kept.encode()) <= 8192
    assert ring.do("ant", "search", "expand", kept.split()[-2])["scratchpad"] == "é" * 5000 + " the end"


def ask(peer):
    return f'<dispatch peer="{peer}">pass it on</dispatch>'


def test_a_dispatch_goes_no_further_than_the_diameter(ring):
    ring.do("elk", "send", "ant", "begin")
    assert ring.do("ant", "send", "elk", ask("bee"))["waiting_for"] == ["bee"]
    assert ring.do("bee", "send", "ant", ask("cat"))["waiting_for"] == ["cat"]
    assert ring.do("bee", "turn", "peek", "ant")["waiting_for"] == ["cat"]
    assert "the diameter is 2" in ring.do("cat", "send", "bee", ask("dog"))["not_applied"][0]
    assert "> Not applied" in ring.do("bee", "brief", "ant")["prompt"].partition("## To answer")[2]
    ring.do("bee", "send", "ant", "no luck")
    assert [ring.turn(edge) for edge in ("cat-dog", "bee-cat", "ant-bee")] == [None, "parked", "ant"]


def test_a_dispatch_never_returns_to_an_earlier_asker_or_cuts_into_an_exchange(ring):
    ring.users("boss")
    (ring.folder / "agents.ring.yaml").write_text((ring.folder / "agents.ring.yaml").read_text() + "  - [ant, cat]\n")
    ring.do("ant", "send", "boss", ask("bee"))
    ring.do("bee", "send", "ant", ask("cat"))
    assert "a cycle" in ring.do("cat", "send", "bee", ask("ant"))["not_applied"][0]
    assert "another exchange" in ring.do("ant", "send", "elk", ask("bee"))["not_applied"][0]
    assert "waits on bee-cat" in ring.do("bee", "send", "boss", ask("cat"))["not_applied"][0]
    assert ring.do("bee", "send", "ant", ask("cat") + ask("cat"))["applied"] == ["dispatch"]
    assert ring.bodies("bee", "cat")[-1] == "pass it on\n\npass it on"
