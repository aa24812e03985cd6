"""Recognise this machine under a name that it no longer has. A Mac's host name can change with the network.

agent-chat's locks and session records have room only for a host's name. So each machine keeps a random id of its own,
and `.hosts/` in the conversations folder has, for each name, the id of the last machine that wrote under it.
"""

import hashlib
import os
import socket
from contextlib import suppress

from coop_substrate.system.files import read_note, write_atomic

# Not in a home or under ~, since either may be shared with other machines or copied to one.
_ID_FILE = f"/var/tmp/coop-host-id-{os.geteuid()}"


def _host_id() -> str:
    """Return this machine's id, making it on first use. Raise OSError if it can't be stored, or is another user's."""
    if not os.path.lexists(_ID_FILE):
        with suppress(FileExistsError):
            write_atomic(_ID_FILE, os.urandom(16).hex(), mode=0o600, replace=False)
    if os.lstat(_ID_FILE).st_uid != os.geteuid() or not (found := read_note(_ID_FILE)):
        raise OSError(f"{_ID_FILE} has no id of ours")
    return found


def _name_file(conversations: str, name: str) -> str:
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()  # A recorded name may be any text.
    return os.path.join(conversations, ".hosts", digest[:32])


def claim_name(conversations: str) -> None:
    """Record that what is written under this machine's present name is this machine's. With no id, do nothing."""
    path = _name_file(conversations, socket.gethostname())
    with suppress(OSError):
        if read_note(path) != (host_id := _host_id()):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            write_atomic(path, host_id)


def present_name(conversations: str, recorded: str) -> str:
    """Return this machine's name if `recorded` is one that it had earlier. Otherwise return `recorded`."""
    with suppress(OSError):
        if recorded != (name := socket.gethostname()) and read_note(_name_file(conversations, recorded)) == _host_id():
            return name
    return recorded
