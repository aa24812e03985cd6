"""Tell when `qm up` runs other code than is now installed.

The source is compared, and not the version number, since two installs from git can have the same number.
"""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path

import coop_substrate
from coop_substrate.system.files import read_note, signature, write_atomic
from quartermaster.home.paths import Home

log = logging.getLogger("coop")

_PACKAGES = (Path(__file__).parent.parent, Path(coop_substrate.__file__).parent)
_WATCHED_FILE = __file__

REPLACED = "Another version of Quartermaster has been installed since qm up started."
RESTART_ADVICE = f"{REPLACED} Restart it: qm down && qm up --detach"


def _source_digest() -> str:
    """Hash the Python source of both packages, as it is on disk now."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        for folder, _, names in sorted(os.walk(package)):
            for name in sorted(name for name in names if name.endswith(".py")):
                with suppress(OSError):  # An installer may be removing it.
                    digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()


def _digest_file(home: Home) -> str:
    """Return the file in which `qm up` writes its process id and the digest of the source that it started with."""
    return str(home.run / "up.code")


def up_needs_restart(home: Home) -> bool:
    """Return whether `qm up` is running, and started with other source than this installation has now."""
    if not (holder := home.up_holder()):
        return False
    pid, _, digest = read_note(_digest_file(home)).partition(" ")
    return pid == str(holder[0]) and digest != _source_digest()


class RunningCode:
    """The source that this `qm up` started with. Creating it records that for `up_needs_restart`."""

    def __init__(self, home: Home) -> None:
        self._signature = signature(_WATCHED_FILE)
        self._digest = _source_digest()
        self._has_warned = False
        write_atomic(_digest_file(home), f"{os.getpid()} {self._digest}", durable=False)

    def warn_if_replaced(self) -> None:
        """Log, once, that another version has been installed.

        An installer rewrites every file, so one is watched. The source is read only when that one has changed.
        """
        if self._has_warned or (found := signature(_WATCHED_FILE)) == self._signature:
            return
        self._signature = found
        if _source_digest() != self._digest:
            self._has_warned = True
            log.warning("%s", RESTART_ADVICE)
