"""SHA-256 and its HMAC for short texts, without `hashlib` and `hmac`: loading OpenSSL is a seventh of `coop say`."""

import importlib
import sys

try:
    _sha256 = importlib.import_module("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:  # A Python can be built without its own.
    _sha256 = importlib.import_module("hashlib").sha256

_BLOCK_BYTES = 64
_INNER_PAD, _OUTER_PAD = (bytes(byte ^ pad for byte in range(256)) for pad in (0x36, 0x5C))


def sha256(data: bytes) -> bytes:
    return bytes(_sha256(data).digest())


def hmac_sha256(key: bytes, data: bytes) -> bytes:
    """Return the HMAC of RFC 2104."""
    block = (sha256(key) if len(key) > _BLOCK_BYTES else key).ljust(_BLOCK_BYTES, b"\0")
    return sha256(block.translate(_OUTER_PAD) + sha256(block.translate(_INNER_PAD) + data))
