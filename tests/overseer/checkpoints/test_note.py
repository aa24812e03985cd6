import pytest

from coop_substrate.formats.errors import Refusal
from quartermaster.checkpoints.note import Checkpoint, Note, SigningKey, VerifierKey

KEY = SigningKey("example.org/log", bytes(range(32)))
OTHER = SigningKey("example.org/log", bytes(32))
CHECKPOINT = Checkpoint("example.org/log", 42, bytes(range(32)))
SIGNED = KEY.sign(CHECKPOINT.body)


def open_checkpoint(content, key):
    note = Note.parse(content, "the checkpoint")
    checkpoint = Checkpoint.of(note)
    note.verify(key)
    return checkpoint


def test_the_example_of_the_signed_note_specification_verifies():
    key = VerifierKey.parse("example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k")
    signature = "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM="
    assert Note.parse(f"This is an example message.\n\n— example.com/foo {signature}\n").signer([key]) == key


@pytest.mark.parametrize(
    "saved",
    [
        SIGNED,
        SIGNED.replace("\n", "\r\n"),
        "\ufeff" + SIGNED,
        SIGNED.rstrip(),
        f"\n{SIGNED}\n",
        SIGNED.replace("\n", " \n"),
        SIGNED.replace("\n", "\r"),
    ],
)
def test_a_checkpoint_verifies_as_editors_save_it(saved):
    assert open_checkpoint(saved.encode(), KEY.verifier) == CHECKPOINT


def test_the_signatures_of_other_keys_are_passed_over():
    cosigned = OTHER.sign(CHECKPOINT.body) + SIGNED.splitlines(keepends=True)[-1]
    assert open_checkpoint(cosigned, KEY.verifier) == CHECKPOINT


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        (b"", "bad_checkpoint", "empty"),
        (SIGNED.encode("utf-16"), "bad_checkpoint", "another encoding"),
        (SIGNED.replace("—", "-"), "bad_checkpoint", "long dash"),
        (SIGNED.replace("42", "\0"), "bad_checkpoint", "control character"),
        (CHECKPOINT.body, "bad_checkpoint", "cut short"),
        (SIGNED + "x" * 70_000, "bad_checkpoint", "larger than 64 KiB"),
        (SIGNED + SIGNED.splitlines(keepends=True)[-1] * 100, "bad_checkpoint", "more than 100"),
        (SIGNED.replace("\n42\n", "\n042\n"), "bad_checkpoint", "second line"),
        (SIGNED.replace("\n42\n", "\n43\n"), "bad_signature", "altered"),
        (OTHER.sign(CHECKPOINT.body), "wrong_key", OTHER.verifier.label),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_spoiled_checkpoint_is_refused_with_the_cause(content, code, cause):
    with pytest.raises(Refusal) as refused:
        open_checkpoint(content, KEY.verifier)
    assert refused.value.code == code
    assert cause in refused.value.reason


def test_a_checkpoint_cut_anywhere_is_refused():
    for length in range(len(SIGNED.encode()) - 1):
        with pytest.raises(Refusal):
            open_checkpoint(SIGNED.encode()[:length], KEY.verifier)


def test_a_key_with_a_plus_in_its_base64_is_read_back():
    keys = (SigningKey("log", bytes([number]) * 32).verifier for number in range(50))
    key = next(key for key in keys if str(key).count("+") > 2)
    assert VerifierKey.parse(f"\ufeff{key}\r\n") == key


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("k" * 2000, "longer than"),
        ("just words", "three parts"),
        (str(KEY.verifier)[:-4], "cut short"),
        ("x" + str(KEY.verifier), "altered"),
    ],
    ids=lambda value: value[:20],
)
def test_a_spoiled_key_is_refused_with_the_cause(text, cause):
    with pytest.raises(Refusal, match=cause):
        VerifierKey.parse(text)
