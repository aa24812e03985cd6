"""Have a file time-stamped by an RFC 3161 authority.

The reply is checked to be a stamp for this request. Its signature is not: whom to trust is the auditor's choice.
"""

import hashlib
import secrets
import time
from datetime import timedelta

import httpx2
from asn1crypto import cms, core, tsp

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import format_duration

MOST_REPLY_BYTES = 100_000


class _Reply(core.Sequence):  # type: ignore[misc]
    """A TimeStampResp. The library's own wants a token even in a refusal, which has none."""

    _fields = [("status", tsp.PKIStatusInfo), ("token", cms.ContentInfo, {"optional": True})]


def _failure(what: str, *, hung: bool = False) -> Refusal:
    return Refusal("publish_failed", f"The time-stamp authority {what}.", hung=hung)


def request_stamp(url: str, content: bytes, limit: timedelta) -> bytes:
    """Return the authority's raw reply for the SHA-256 of `content`. Raises Refusal, which never holds the URL."""
    digest, nonce = hashlib.sha256(content).digest(), secrets.randbits(63)
    imprint = {"hash_algorithm": {"algorithm": "sha256"}, "hashed_message": digest}
    query = tsp.TimeStampReq({"version": "v1", "message_imprint": imprint, "nonce": nonce, "cert_req": True})
    reply = _post(url, query.dump(), limit)
    check_reply(reply, digest, nonce)
    return reply


def _post(url: str, query: bytes, limit: timedelta) -> bytes:
    seconds, reply = limit.total_seconds(), bytearray()
    deadline, too_slow = time.monotonic() + seconds, _failure(f"took over {format_duration(limit)}", hung=True)
    headers = {"Content-Type": "application/timestamp-query", "Accept-Encoding": "identity"}
    try:
        with httpx2.stream("POST", url, content=query, headers=headers, timeout=seconds) as response:
            if not response.is_success:
                raise _failure(f"answered {response.status_code} {one_line(response.reason_phrase)}")
            for chunk in response.iter_raw():
                reply += chunk
                if len(reply) > MOST_REPLY_BYTES:
                    raise _failure(f"sent over {MOST_REPLY_BYTES:,} bytes")
                if time.monotonic() > deadline:
                    raise too_slow
    except httpx2.TimeoutException:
        raise too_slow from None
    except httpx2.TransportError as error:
        raise _failure(f"can't be reached: {one_line(str(error), 200).rstrip('.')}") from None
    except (httpx2.InvalidURL, ImportError, ValueError, OSError):  # Their text may hold a password.
        raise _failure("can't be asked: its URL, a *_PROXY variable or SSL_CERT_FILE can't be used") from None
    return bytes(reply)


def check_reply(reply: bytes, digest: bytes, nonce: int) -> None:
    """Raise Refusal unless `reply` grants a time-stamp for this SHA-256 digest and this nonce."""
    try:
        parsed = _Reply.load(reply, strict=True)
        status = parsed["status"].native
        if status["status"] not in ("granted", "granted_with_mods"):
            why = [status["status"], *sorted(map(str, status["fail_info"] or ())), *(status["status_string"] or ())]
            raise _failure(f"refused ({one_line('; '.join(why), 200)})")
        stamp = parsed["token"]["content"]["encap_content_info"]["content"].parsed
        imprint = stamp["message_imprint"].native
        stamped = imprint["hash_algorithm"]["algorithm"], imprint["hashed_message"], stamp["nonce"].native
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise _failure("sent something that is not an RFC 3161 reply") from None
    if stamped != ("sha256", digest, nonce):
        raise _failure("sent a time-stamp for another request")
