"""Store the files of an agent's reply in a room's `files/`, each under its digest, and read them back checked."""

import errno
import hashlib
import os
from collections.abc import Sequence

from coop_substrate.formats.errors import Refusal
from coop_substrate.protocol.result_files import MOST_BYTES, MOST_FILES, ResultFile, is_file_name
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import read_plain
from coop_substrate.system.nofollow import Folder


def read_files(paths: Sequence[str]) -> dict[ResultFile, bytes]:
    """Read the files that a reply names. Raises Refusal if one can't be read, or they are over a limit."""
    if len(paths) > MOST_FILES:
        raise Refusal("too_long", f"A reply takes up to {MOST_FILES} files. Nothing was sent. Put them in an archive.")
    found: dict[ResultFile, bytes] = {}
    for path in dict.fromkeys(paths):
        name, bytes_left = os.path.basename(path), MOST_BYTES - sum(file.bytes for file in found)
        try:
            content = read_plain(os.path.realpath(path), bytes_left + 1)
        except OSError as error:
            raise Refusal("bad_file", f"Could not read --file {path}: {error.strerror}. Nothing was sent.") from None
        if len(content) > bytes_left:
            limit = f"A reply's files may come to {MOST_BYTES // 10**6} MB, and {path} takes them over that."
            raise Refusal("too_long", f"{limit} Nothing was sent. Give its path in the text instead.")
        if not is_file_name(name):
            raise Refusal("bad_file", f"The name {name!r} has a character that can't be shown. Nothing was sent.")
        if any(file.name == name for file in found):
            raise Refusal("bad_file", f"Two of the files are called {name}. Nothing was sent. Rename one.")
        found[ResultFile(name, hashlib.sha256(content).hexdigest(), len(content))] = content
    return found


def store(root: Root, room: RoomFolder, files: dict[ResultFile, bytes]) -> None:
    """Store files in a room. One that is there already, perhaps under another agent's account, is left as it is."""
    for file, content in files.items():
        try:
            load(root, room.name, file)
        except Refusal:
            room.keep(file.sha256, content)


def load(root: Root, room: str, file: ResultFile) -> bytes:
    """Return a stored file's content. Raises Refusal, as `file_missing` or `file_altered`."""
    try:
        with Folder.open(root.rooms, room, "files") as folder:
            content = folder.read(file.sha256, file.bytes)
        if hashlib.sha256(content).hexdigest() == file.sha256:
            return content
    except FileNotFoundError:
        raise Refusal("file_missing", f"{file.name} is missing from the room {room}.") from None
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ELOOP):  # It has grown, or is no longer a plain file.
            raise Refusal("file_missing", f"{file.name} can't be read in the room {room}: {error.strerror}.") from None
    raise Refusal("file_altered", f"{file.name} has been altered: it no longer has the digest that its agent gave.")
