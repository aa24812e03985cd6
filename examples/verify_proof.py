"""Check a proof without Quartermaster, from docs/proofs.md alone: python verify_proof.py proof.json KEY

It needs `pip install cryptography`.
"""

import json
import re
import sys
from base64 import b64decode, b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

HASHED = ("previous", "seq", "at", "kind", "stream", "actor", "data")


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(dict(pairs)) == len(pairs), "a key is repeated")
    return dict(pairs)


def open_checkpoint(note: str, key: str) -> tuple[int, bytes]:
    """Return the size and the root that the key has signed."""
    name, _, encoded = key.strip().split("+", 2)
    typed_key = b64decode(encoded)
    key_id = sha256(name.encode() + b"\n" + typed_key).digest()[:4]
    body = note.partition("\n\n")[0] + "\n"
    signature = b64decode(note.rpartition(" ")[2])[4:]
    require(
        note == f"{body}\n— {name} {b64encode(key_id + signature).decode()}\n", "it is not signed by this key alone"
    )
    Ed25519PublicKey.from_public_bytes(typed_key[1:]).verify(signature, body.encode())
    origin, size, root = body.split("\n")[:3]
    require(f"{origin}/".startswith(f"{name}/"), "its origin is not the key's journal")
    return int(size), b64decode(root)


def root_from(node: bytes, index: int, size: int, path: list[str]) -> bytes:
    """Compute the root of an RFC 6962 tree from one leaf's hash and its path."""
    if size == 1:
        require(path == [], "a path is too long")
        return node
    require(path and re.fullmatch("[0-9a-f]{64}", path[-1]), "a path is too short or damaged")
    left, sibling = 1 << (size - 1).bit_length() - 1, bytes.fromhex(path[-1])
    if index < left:
        return sha256(b"\1" + root_from(node, index, left, path[:-1]) + sibling).digest()
    return sha256(b"\1" + sibling + root_from(node, index - left, size - left, path[:-1])).digest()


def check_event(event: dict[str, Any], size: int, root: bytes) -> None:
    require(event.keys() == {*HASHED, "path"} and type(event["seq"]) is int, "an event has the wrong fields")
    require(event["stream"] != "" and 1 <= event["seq"] <= size, "an event has a wrong stream or seq")
    texts = event | {"seq": str(event["seq"]), "stream": "" if event["stream"] is None else event["stream"]}
    fields = [texts[name] for name in HASHED]
    require("\n" not in "".join(fields[:-1]), "a field has a line break")
    leaf = sha256(b"\0" + sha256("\n".join(fields).encode()).digest()).digest()
    require(root_from(leaf, event["seq"] - 1, size, event["path"]) == root, f"event {event['seq']} was altered")


def check_subject(subject: str, events: list[dict[str, Any]]) -> None:
    rows = [(event["kind"], event["stream"], json.loads(event["data"])) for event in events]
    requests = [(stream, data) for kind, stream, data in rows if kind in ("intended", "deferred", "opened")]
    plans = [data["id"] for kind, _, data in rows if kind == "goal_proposed"]
    require(subject in plans or subject in dict(requests), "its subject's request or plan is missing")
    work = {subject} | {stream for stream, data in requests if subject in (data.get("change"), data.get("goal"))}
    ids = work | {data["id"] for kind, _, data in rows if kind == "question_asked" and data.get("about") in work}
    ids |= {data["id"] for kind, _, data in rows if kind == "permission_asked" and work >= set(data.get("about", [""]))}
    require(all((stream or data.get("id")) in ids for _, stream, data in rows), "an event is of other work")


def verify(content: bytes, key: str) -> dict[str, Any]:
    proof: dict[str, Any] = json.loads(content, object_pairs_hook=without_repeats)
    require(proof.keys() == {"format", "subject", "checkpoint", "events"}, "it has the wrong fields")
    require(proof["format"] == "quartermaster-proof/1", "it is in another format")
    size, root = open_checkpoint(proof["checkpoint"], key)
    for event in proof["events"]:
        check_event(event, size, root)
    seqs = [event["seq"] for event in proof["events"]]
    require(seqs == sorted(set(seqs)), "its events are repeated or out of order")
    check_subject(proof["subject"], proof["events"])
    return proof


if __name__ == "__main__":
    try:
        proved = verify(Path(sys.argv[1]).read_bytes(), sys.argv[2])
    except (InvalidSignature, ValueError, TypeError, LookupError, AttributeError, RecursionError, OSError) as error:
        sys.exit(f"The proof does not verify: {error!a}")
    print(f"{len(proved['events'])} events of {proved['subject']!a} verify. Others may have been left out.")
