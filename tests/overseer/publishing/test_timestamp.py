"""Time-stamps from `openssl ts`, and the replies that are not kept."""

import shutil
import subprocess

import pytest
from asn1crypto import tsp
from support.manual_examples import example
from support.proofs import public_key
from support.timestamp_authority import Authority, make_certificates


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def authority(certificates):
    with Authority(certificates) as served:
        yield served


def checkpoint(world):
    world.ask()
    return world.cli("journal", "checkpoint")


def stamps(world):
    return sorted(world.home.checkpoints.glob("*.tsr"))


def check_as_the_manual_says(world, authority):
    shutil.copy(authority.folder / "authority.pem", world.path)
    script = example("auditing", "for stamp in")
    return subprocess.run(["sh", "-ec", script], cwd=world.path, capture_output=True, text=True)


@pytest.mark.slow
def test_openssl_verifies_the_stamp_of_each_checkpoint_and_of_no_other(world, authority):
    world.configure_table("audit", timestamp_url=authority.url), checkpoint(world), checkpoint(world)
    said = check_as_the_manual_says(world, authority).stdout
    assert (said.count("Verification: OK"), said.count("Time stamp:")) == (2, 2)
    assert world.json("journal", "verify", "--checkpoint", str(world.home.checkpoints), "--key", public_key(world))[
        "ok"
    ]
    shutil.copy(*stamps(world))
    assert check_as_the_manual_says(world, authority).returncode == 1


def altered(query, **fields):
    request = tsp.TimeStampReq.load(query)
    for name, value in fields.items():
        request[name] = value
    return request.dump()


OTHER_DIGEST = {"hash_algorithm": {"algorithm": "sha256"}, "hashed_message": bytes(32)}
BAD_REPLIES = {
    "nonce": (lambda stamp, query: stamp(altered(query, nonce=7)), "for another request"),
    "no nonce": (lambda stamp, query: stamp(altered(query, nonce=None)), "for another request"),
    "digest": (lambda stamp, query: stamp(altered(query, message_imprint=OTHER_DIGEST)), "for another request"),
    "rejection": (lambda stamp, query: stamp(query, digests="sha512"), "refused (rejection; bad_alg"),
    "cut short": (lambda stamp, query: stamp(query)[:-20], "not an RFC 3161 reply"),
    "granted with no token": (lambda stamp, query: bytes.fromhex("30053003020100"), "not an RFC 3161 reply"),
    "a web page": (lambda stamp, query: b"<html>Sign in</html>", "not an RFC 3161 reply"),
    "nothing": (lambda stamp, query: b"", "not an RFC 3161 reply"),
    "too much": (lambda stamp, query: bytes(200_000), "over 100,000 bytes"),
}


@pytest.mark.parametrize(("reply", "why"), BAD_REPLIES.values(), ids=BAD_REPLIES)
def test_a_reply_that_is_no_stamp_for_this_request_is_not_kept(world, authority, reply, why):
    authority.answer = lambda query: reply(authority.stamp, query)
    world.configure_table("audit", timestamp_url=authority.url)
    assert why in checkpoint(world).stderr
    assert stamps(world) == []


def test_an_outage_delays_the_stamps_and_not_the_command(world, authority):
    world.configure_table("audit", timestamp_url=authority.url, command="cat > sent")
    authority.status = 503
    ran = checkpoint(world)
    assert "answered 503" in ran.stderr
    assert (world.path / "sent").read_text() == ran.stdout
    authority.status = 200
    checkpoint(world)
    assert len(stamps(world)) == 2


def test_an_authority_that_hangs_is_given_up_at_the_time_limit(world, authority):
    authority.awake.clear(), world.configure_table("audit", timestamp_url=authority.url, timeout="0.1s")
    assert "took over" in checkpoint(world).stderr


@pytest.mark.parametrize("in_a_variable", [True, False])
def test_a_password_in_the_url_is_in_no_message_and_no_event(world, authority, monkeypatch, in_a_variable):
    authority.status = 401
    monkeypatch.setenv("TSA", url := authority.url.replace("//", "//sam:hunter2@"))
    world.configure_table("audit", timestamp_url="env:TSA" if in_a_variable else url)
    said = checkpoint(world).output
    said += "".join(world.cli(*command).output for command in (["tick"], ["status"], ["journal", "export"]))
    assert "answered 401" in said
    assert "hunter2" not in said
