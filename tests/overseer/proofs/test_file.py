"""No part of a proof can be altered unseen, by our verifier or by the independent one, and bad files are refused."""

import ast
import copy
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from cryptography.exceptions import InvalidSignature
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.goals import add_goal, chain, finish
from support.owner import answer
from support.proofs import EXAMPLE, by_the_example, by_the_product, prove, public_key, verify_proof
from support.world import World

from coop_substrate.formats.errors import Refusal
from quartermaster.checkpoints.note import SigningKey
from quartermaster.checkpoints.signing import stored_key
from quartermaster.proofs import file

IDS = ["a-1", "a-2", "a-3", "g-1", "q-1", "A-1", "1", " a-1"]
STRANGER = SigningKey("stranger", bytes(32))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Proofs under one checkpoint: of the goal g-1, of its step a-1, and of the unrelated a-3."""
    with World(tmp_path_factory.mktemp("proofs") / "home", stopped_clock=True) as world:
        world.add("bee"), add_goal(world, chain(2)), answer(world.overseer, "q-1", "yes"), world.qm.tick()
        finish(world, "a-1", "done: café"), world.ask("other work"), prove(world)
        proofs = {id: json.loads(prove(world, id).read_text()) for id in ("g-1", "a-1", "a-3")}
        assert len({proof["checkpoint"] for proof in proofs.values()}) == 1
        yield SimpleNamespace(world=world, proofs=proofs, key=public_key(world))


def refusal_of(proof, key):
    """Return our refusal's code, once the example has refused too."""
    content = proof if isinstance(proof, bytes) else json.dumps(proof).encode()
    with pytest.raises((InvalidSignature, ValueError, TypeError, LookupError, AttributeError, RecursionError)):
        by_the_example(content, key)
    with pytest.raises(Refusal) as refused:
        by_the_product(content, key)
    return refused.value.code


def places(value):
    """Yield the holder and the key of every value in a JSON document."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def others_than(value):
    anything = st.sampled_from([None, "", 0, True, [], {}, *IDS]) | st.text(max_size=5) | st.integers()
    if isinstance(value, int):
        return st.sampled_from([value - 1, value + 1, float(value), str(value)]) | anything
    if isinstance(value, str):
        place, put = st.integers(0, len(value)), st.sampled_from(["", "\n", "\r", " ", "0", "A"]) | st.characters()
        edit = st.builds(lambda at, cut, new: value[:at] + new + value[at + cut :], place, st.integers(0, 1), put)
        return edit | st.sampled_from([value.upper(), value + "\n"]) | anything
    return anything


@pytest.mark.slow
@settings(max_examples=250, deadline=None, derandomize=True)
@given(st.data())
def test_any_altered_field_is_caught(made, data):
    proof = copy.deepcopy(made.proofs[data.draw(st.sampled_from(["a-1", "g-1"]))])
    key = data.draw(st.sampled_from([*proof, *proof["events"][0], 0, 1]))  # So that each name is as likely.
    holders = [holder for holder, name in places(proof) if name == key]
    holder = holders[data.draw(st.integers(0, len(holders) - 1))]
    altered = data.draw(others_than(holder[key]))
    assume(json.dumps(altered) != json.dumps(holder[key]))
    holder[key] = altered
    assert refusal_of(proof, made.key)


def test_no_field_and_no_step_of_a_path_can_be_dropped(made):
    proof = made.proofs["a-3"]
    for number, (holder, _) in enumerate(places(proof)):
        if holder is not proof["events"]:
            holder, key = list(places(altered := copy.deepcopy(proof)))[number]
            del holder[key]
            assert refusal_of(altered, made.key)


@pytest.mark.parametrize("id", ["a-1", "g-1"])
def test_a_proof_passes_for_no_other_subject(made, id):
    codes = {refusal_of(made.proofs[id] | {"subject": other}, made.key) for other in IDS if other != id}
    assert codes == {"proof_mismatch"}


def with_events(proof, change):
    return proof | {"events": change(proof["events"])}


def with_each(proof, change):
    return with_events(proof, lambda events: [event | change(event) for event in events])


def cosigned(note):
    return note + STRANGER.sign(note.partition("\n\n")[0] + "\n").partition("\n\n")[2]


FORGERIES = {
    "a field of its own": lambda proof, _: proof | {"approved_by": "sam"},
    "a field in an event": lambda proof, _: with_each(proof, lambda event: {"note": "approved"}),
    "a repeated event": lambda proof, _: with_events(proof, lambda events: [*events, events[-1]]),
    "events out of order": lambda proof, _: with_events(proof, lambda events: events[::-1]),
    "a true event of other work": lambda proof, other: with_events(proof, lambda events: events + other["events"]),
    "a signature that nobody checks": lambda proof, _: proof | {"checkpoint": cosigned(proof["checkpoint"])},
    "other characters for the same bytes": lambda proof, _: with_each(
        proof, lambda event: {"data": event["data"].replace("é", "\udcc3\udca9")}
    ),
    "an empty stream for none": lambda proof, _: with_each(proof, lambda event: {"stream": event["stream"] or ""}),
}


@pytest.mark.parametrize("forge", FORGERIES.values(), ids=FORGERIES)
def test_nothing_can_be_added_or_respelled(made, forge):
    assert refusal_of(forge(made.proofs["g-1"], made.proofs["a-3"]), made.key) in ("bad_proof", "proof_mismatch")


def test_a_checkpoint_of_another_origin_is_refused(made):
    proof, signer = made.proofs["a-1"], stored_key(made.world.overseer).signer
    body = proof["checkpoint"].partition("\n\n")[0].replace(signer.name, f"{signer.name}0") + "\n"
    assert refusal_of(proof | {"checkpoint": signer.sign(body)}, made.key) == "proof_mismatch"


def test_another_key_is_refused(made):
    assert refusal_of(made.proofs["a-1"], str(STRANGER.verifier)) == "wrong_key"


def test_an_event_that_is_left_out_goes_unseen_as_the_story_says(made):
    shorter = with_events(made.proofs["a-1"], lambda events: events[:-1])
    assert len(by_the_product(json.dumps(shorter).encode(), made.key).events) == len(shorter["events"])


DAMAGE = {
    "it is empty": lambda good: b"",
    "cut short": lambda good: good[:-9],
    "not UTF-8": lambda good: good.replace(b"fine", b"").replace(b"bee", b"\xff"),
    "nested too deeply": lambda good: b"[" * 200_000,
    "too long a number": lambda good: b"1" * 200_000,
    '"subject" twice': lambda good: b'{"subject": "a-9", ' + good[1:],
    '"actor" twice': lambda good: good.replace(b'"actor"', b'"actor": "sam", "actor"', 1),
    'names no "format"': lambda good: b"[]",
    "reads only quartermaster-proof/1": lambda good: good.replace(b"proof/1", b"proof/2"),
    "events.0.at is missing": lambda good: good.replace(b'"at"', b'"At"', 1),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_file_is_refused_with_the_cause(made, tmp_path, cause):
    (path := tmp_path / "proof.json").write_bytes(DAMAGE[cause](json.dumps(made.proofs["a-1"]).encode()))
    result = json.loads(verify_proof(made.world, path, "--json", status=1).stdout)
    assert result["code"] == "bad_proof"
    assert cause in result["reason"]


def test_an_endless_file_is_refused_at_the_limit(made, monkeypatch):
    monkeypatch.setattr(file, "MOST_BYTES", 10_000)
    assert "over 10,000 bytes" in verify_proof(made.world, "/dev/zero", status=1).output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_proof_saved_on_windows_verifies(made, tmp_path, encoding):
    text = json.dumps(made.proofs["a-1"], indent=2, sort_keys=True, ensure_ascii=False)
    (path := tmp_path / "proof.json").write_text(text, encoding, newline="\r\n")
    assert "café" in verify_proof(made.world, path).stdout
    assert by_the_example(path.read_bytes(), made.key)["subject"] == "a-1"


def test_the_example_imports_nothing_of_ours():
    imports = [
        node for node in ast.walk(ast.parse(EXAMPLE.read_text())) if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    packages = {(getattr(node, "module", "") or node.names[0].name).partition(".")[0] for node in imports}
    assert packages - sys.stdlib_module_names == {"cryptography"}


@pytest.mark.slow
def test_the_example_fails_as_a_program_on_an_altered_proof(made, tmp_path):
    (path := tmp_path / "proof.json").write_text(json.dumps(made.proofs["a-1"]).replace("do s1", "do s9"))
    ran = subprocess.run([sys.executable, EXAMPLE, path, made.key], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (1, "")
    assert "was altered" in ran.stderr
