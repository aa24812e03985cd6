"""The hash chain. docs/journal.md gives the same recipe for those who write their own verifier."""

import hashlib
import re
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal


def event_hash(previous_hash: str, seq: int, at: str, kind: str, stream: str | None, actor: str, data: str) -> str:
    """Compute an event's hash from its fields and the previous event's hash."""
    joined = f"{previous_hash}\n{seq}\n{at}\n{kind}\n{stream or ''}\n{actor}\n{data}"
    return hashlib.sha256(joined.encode(errors="surrogateescape")).hexdigest()


class Anchor(NamedTuple):
    """An event's seq and hash. A copy kept elsewhere vouches for every event up to it."""

    seq: int = 0
    hash: str = ""

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"

    @classmethod
    def parse(cls, text: str) -> "Anchor":
        match = re.fullmatch(r"([1-9][0-9]{0,17}):([0-9a-f]{64})", text.strip().lower())
        if not match:
            raise Refusal("bad_anchor", f'"{text[:90]}" is not an anchor. `qm journal anchor` prints one, as SEQ:HASH.')
        return cls(int(match[1]), match[2])
