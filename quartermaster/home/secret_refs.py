"""Resolve settings that may be secret: `env:NAME` and `file:PATH` refer to a value kept elsewhere."""

import hashlib
import os
import re

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.toml_file import read_edited
from quartermaster.home.paths import Home


def reveal(home: Home, reference: str) -> str:
    """Return the value that a reference points to, or a literal value as it is.

    Raises Refusal, which names the reference and never the value.
    """
    kind, _, name = reference.partition(":")
    if _hides_a_url(reference):
        raise Refusal("no_secret", f'{home.config} has a URL after "{kind}:", where a name belongs. Remove "{kind}:".')
    if kind == "env":
        value = os.environ.get(name, "")
    elif kind == "file":
        path = home.path / os.path.expanduser(name)
        value = read_edited(str(path)) if path.exists() else ""
    else:
        return reference
    if not value.strip():
        raise Refusal("no_secret", f'{home.config} refers to "{reference}", which is missing or empty.')
    return value.strip()


def label(reference: str) -> str:
    """Return a name for the setting that is safe to write in the journal and in logs."""
    kind = reference.partition(":")[0]
    if kind in ("env", "file") and not _hides_a_url(reference):
        return reference
    return f"{kind[:12]}#{hashlib.sha256(reference.encode()).hexdigest()[:6]}"


def _hides_a_url(reference: str) -> bool:
    """Return whether a URL was written by mistake in place of a variable's name or a file's path."""
    return re.match(r"(?:env|file):.*://", reference) is not None
