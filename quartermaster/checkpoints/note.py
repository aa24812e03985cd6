"""The text formats of C2SP: a signed note, the checkpoint that is its body, and a public key. Pure.

`cryptography` is imported only to sign or to check a signature, so that other commands start no slower.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from quartermaster.checkpoints.merkle import HASH_BYTES

MOST_NOTE_BYTES = 64 * 1024
MOST_KEY_BYTES = 1024
MOST_SIGNATURES = 100

_ED25519 = b"\x01"
_KEY_BYTES = 32
_ID_BYTES = 4
_NAME = r"[^\s+\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}"


def to_base64(data: bytes) -> str:
    return b64encode(data).decode()


def from_base64(text: str) -> bytes:
    """Decode standard, padded base64. Return no bytes for any other text, so that a value has one spelling."""
    try:
        data = b64decode(text, validate=True)
    except ValueError:
        return b""
    return data if to_base64(data) == text else b""


class VerifierKey(NamedTuple):
    """An Ed25519 public key and its name. As text it is NAME+HEXID+BASE64."""

    name: str
    public: bytes

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:_ID_BYTES]

    @property
    def label(self) -> str:
        """NAME+HEXID, by which messages name the key."""
        return f"{self.name}+{self.id.hex()}"

    def __str__(self) -> str:
        return f"{self.label}+{to_base64(_ED25519 + self.public)}"

    @classmethod
    def parse(cls, text: str) -> "VerifierKey":
        """Parse a key, ignoring a BOM and the white space around it. Refuse with `bad_key`."""

        def bad(why: str) -> Refusal:  # It never quotes the text, which may be a secret given by mistake.
            hint = "`qm journal key` prints the public key, as NAME+HEXID+BASE64."
            return Refusal("bad_key", f"The key can't be used: {why}.", command_hint=hint)

        if len(text) > MOST_KEY_BYTES:
            raise bad(f"it is longer than {MOST_KEY_BYTES:,} characters")
        if not (text := text.lstrip("\ufeff").strip()):
            raise bad("it is empty")
        if not (parts := re.fullmatch(rf"({_NAME})\+([0-9a-fA-F]{{8}})\+(\S+)", text)):
            raise bad("it is not one line of three parts joined by +")
        if len(data := from_base64(parts[3])) != 1 + _KEY_BYTES or data[:1] != _ED25519:
            raise bad("its last part is cut short, damaged or not an Ed25519 key")
        key = cls(parts[1], data[1:])
        if key.id.hex() != parts[2].lower():
            raise bad("its id does not match its name and its last part, so one of them was altered")
        return key

    def verifies(self, signature: bytes, message: bytes) -> bool:
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        try:
            Ed25519PublicKey.from_public_bytes(self.public).verify(signature, message)
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class SigningKey:
    """An Ed25519 private key, as its 32-byte seed, and its name."""

    name: str
    seed: bytes = field(repr=False)

    @property
    def verifier(self) -> VerifierKey:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        return VerifierKey(self.name, Ed25519PrivateKey.from_private_bytes(self.seed).public_key().public_bytes_raw())

    def sign(self, body: str) -> str:
        """Return the signed note of a body, which must end in a newline."""
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        signature = Ed25519PrivateKey.from_private_bytes(self.seed).sign(body.encode())
        return f"{body}\n— {self.name} {to_base64(self.verifier.id + signature)}\n"


class Signature(NamedTuple):
    name: str
    key_id: bytes
    value: bytes

    @property
    def label(self) -> str:
        return f"{self.name}+{self.key_id.hex()}"


def _damaged(source: str, why: str) -> Refusal:
    return Refusal(
        "bad_checkpoint", f"Could not read {source}: {why}. Get a fresh copy, as a file and not as pasted text."
    )


class Note(NamedTuple):
    """A body and its signatures, none of them checked yet. `source` names it in messages."""

    body: str
    signatures: tuple[Signature, ...]
    source: str

    def __str__(self) -> str:
        lines = (f"— {name} {to_base64(key_id + value)}\n" for name, key_id, value in self.signatures)
        return f"{self.body}\n{''.join(lines)}"

    @classmethod
    def parse(cls, content: str | bytes, source: str = "the checkpoint") -> "Note":
        """Split a signed note. Refuse with `bad_checkpoint`.

        What an editor or a mail program adds is undone first: a BOM, other line ends, and white space around lines.
        """
        if len(content) > MOST_NOTE_BYTES:
            raise _damaged(source, f"it is larger than {MOST_NOTE_BYTES // 1024} KiB, which no checkpoint is")
        try:
            text = (content.encode() if isinstance(content, str) else content).decode("utf-8-sig")
        except UnicodeError:
            raise _damaged(source, "it is not UTF-8 text, so it was damaged or saved in another encoding") from None
        if not (text := "\n".join(line.strip(" \t") for line in re.split(r"\r\n?|\n", text)).strip("\n")):
            raise _damaged(source, "it is empty")
        if control := re.search(r"[\x00-\x09\x0b-\x1f\x7f]", text):
            raise _damaged(source, f"it holds the control character {control[0]!r}")
        body, gap, signed = text.rpartition("\n\n")
        if not gap:
            raise _damaged(source, "it has no empty line with a signature after it, so it may have been cut short")
        if len(lines := signed.split("\n")) > MOST_SIGNATURES:
            raise _damaged(source, f"it has more than {MOST_SIGNATURES} signatures")
        return cls(body + "\n", tuple(_parse_signature(line, source) for line in lines), source)

    def signer(self, keys: Iterable[VerifierKey]) -> VerifierKey | None:
        """Return the first of these keys that signed the note, if any. Refuse a false signature by any of them."""
        signers = [(key, found) for key in keys for found in self.signatures if found.label == key.label]
        for key, signature in signers:
            if not key.verifies(signature.value, self.body.encode()):
                raise Refusal(
                    "bad_signature",
                    f"The signature on {self.source} is not that of the key {key.label}. "
                    "It was altered or damaged after it was signed. Get a fresh copy.",
                )
        return signers[0][0] if signers else None

    def verify(self, key: VerifierKey) -> None:
        """Refuse unless this key signed the note. Signatures by other keys are passed over."""
        if not self.signer([key]):
            raise self.not_signed_by(key)

    def names_journal_of(self, key: VerifierKey) -> bool:
        """Return whether its signer claims this key's name, which all the keys of one journal share."""
        return self.signatures[0].name == key.name

    def not_signed_by(
        self, key: VerifierKey, if_replaced: str = "Ask the owner for the key that signed it."
    ) -> Refusal:
        signer, advice = one_line(self.signatures[0].label, 100), "Check that both are of the same journal."
        if self.names_journal_of(key):
            advice = f"They bear one journal's name, so one key may have replaced the other. {if_replaced}"
        return Refusal("wrong_key", f"The key {key.label} did not sign {self.source}, which names {signer}. {advice}")


def _parse_signature(line: str, source: str) -> Signature:
    if not line.startswith("— "):
        raise _damaged(source, f'a signature line starts with a long dash (U+2014), but one is "{one_line(line, 30)}"')
    parts = re.fullmatch(rf"— ({_NAME}) (\S+)", line)
    if not parts or len(data := from_base64(parts[2])) <= _ID_BYTES:
        raise _damaged(source, "a signature line is cut short or damaged")
    return Signature(parts[1], data[:_ID_BYTES], data[_ID_BYTES:])


class Checkpoint(NamedTuple):
    """The claim that the first `size` events of the log called `origin` have this Merkle root."""

    origin: str
    size: int
    root: bytes

    @property
    def body(self) -> str:
        return f"{self.origin}\n{self.size}\n{to_base64(self.root)}\n"

    @classmethod
    def of(cls, note: Note) -> "Checkpoint":
        """Parse a note's body, without checking who signed it. Refuse with `bad_checkpoint`."""
        lines = note.body.split("\n")[:-1]  # Any after the third are extensions, which the format lets us pass over.
        if len(lines) < 3 or not all(lines):
            raise _damaged(note.source, "it does not start with three lines: an origin, a size and a root")
        if not re.fullmatch(_NAME, lines[0]):
            raise _damaged(note.source, "its first line is not an origin")
        if not re.fullmatch(r"0|[1-9][0-9]{0,17}", lines[1]):
            raise _damaged(note.source, "its second line is not a number of events")
        if len(root := from_base64(lines[2])) != HASH_BYTES:
            raise _damaged(note.source, "its third line is not a SHA-256 hash in base64")
        return cls(lines[0], int(lines[1]), root)
