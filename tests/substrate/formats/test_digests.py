import hashlib
import hmac
import runpy
import sys

import pytest

from coop_substrate.formats import digests


@pytest.mark.parametrize("key_bytes", [0, 1, 63, 64, 65, 200])
@pytest.mark.parametrize("data", [b"", bytes(range(256))])
def test_the_hmac_is_the_standard_librarys(key_bytes, data):
    key = bytes(range(255, 255 - key_bytes, -1))
    assert digests.hmac_sha256(key, data) == hmac.digest(key, data, "sha256")


def test_a_python_without_its_own_sha256_uses_hashlibs(monkeypatch):
    for name in ("_sha2", "_sha256"):
        monkeypatch.setitem(sys.modules, name, None)
    assert runpy.run_path(digests.__file__)["sha256"](b"text") == hashlib.sha256(b"text").digest()
