"""Format one line of a chat-log, with the stamp (an HMAC signature) that proves who wrote it."""

import hashlib
import hmac
import os
import time

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import escape

SPILL_OVER_CHARACTERS = 8_000
EXCERPT_CHARACTERS = 500
MOST_TEXT_BYTES = 10_000_000
# Escaped text never has a lone backslash before a bracket, so no text can imitate this.
SPILL_MARK = " \\(whole text: files/"


def new_nonce(key: str | None = None) -> str:
    """Return a random nonce, or one derived from `key` so that a retry is not a second message."""
    if key is None:
        return os.urandom(10).hex()
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:20]


def check_text(text: str, what: str = "message") -> None:
    """Refuse an empty text or one over 10 MB."""
    if len(text) > MOST_TEXT_BYTES or len(text.encode(errors="replace")) > MOST_TEXT_BYTES:
        raise Refusal("too_long", f"The {what} is over 10 MB. Nothing was sent. Put it in a file and name that.")
    if not text.strip():
        raise Refusal("empty_text", f"The {what} is empty. Nothing was sent.")


def mac(secret: str, room_id: str, at: str, nonce: str, nick: str, written: str) -> str:
    signed = "\n".join((room_id, at, nonce, nick, written)).encode()
    return hmac.new(secret.encode(), signed, "sha256").hexdigest()[:32]


def written_form(text: str) -> tuple[str, tuple[str, bytes] | None]:
    """Return the text as it is written in the line and, if it is too long, its file's name and content."""
    if len(text) <= SPILL_OVER_CHARACTERS:
        return escape(text), None
    whole = text.encode()
    name = hashlib.sha256(whole).hexdigest() + ".txt"
    return f"{escape(text[:EXCERPT_CHARACTERS])}{SPILL_MARK}{name})", (name, whole)


def stamped_line(secret: str, room_id: str, nick: str, written: str, nonce: str, epoch_seconds: float) -> bytes:
    at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch_seconds))
    stamp = f"<!-- v1 {at} {nonce} {mac(secret, room_id, at, nonce, nick, written)} -->"
    return f"{at[11:16]} < {nick}> {written} {stamp}\n".encode()
