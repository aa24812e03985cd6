"""Work in folders that agents can write to, without following any symlink, even one planted meanwhile."""

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from coop_substrate.system.files import lock_or_refuse, open_plain, write_atomic

_DIRECTORY_FLAGS = os.O_RDONLY | os.O_DIRECTORY


class Folder:
    """An open directory, for use in a `with`.

    When running as root, what it creates is given to the directory's owner.
    """

    def __init__(self, path: str, fd: int) -> None:
        self.path = path
        self.fd = fd
        status = os.fstat(fd)
        self._owner = (status.st_uid, status.st_gid) if os.geteuid() == 0 != status.st_uid else None

    @classmethod
    def open(cls, trusted: str, *parts: str, make: bool = False, mode: int = 0o755) -> "Folder":
        """Open the folder `parts` under `trusted`, a path that no agent can alter.

        Raises OSError if one of `parts` is a symlink or, without `make`, is missing.
        """
        folder = cls(trusted, os.open(trusted, _DIRECTORY_FLAGS))
        for part in parts:
            with folder:
                folder = folder.below(part, make=make, mode=mode)
        return folder

    def below(self, name: str, *, make: bool = False, mode: int = 0o755) -> "Folder":
        """Open a subfolder. With `make`, create it if it is missing."""
        path = os.path.join(self.path, name)
        try:
            if made := make and not self.has(name):
                os.mkdir(name, mode, dir_fd=self.fd)
        except FileExistsError:
            made = False
        try:
            fd = os.open(name, _DIRECTORY_FLAGS | os.O_NOFOLLOW, dir_fd=self.fd)
        except OSError as error:
            odd = error.errno in (errno.ELOOP, errno.ENOTDIR)
            why = "it is a link or a file, not a folder" if odd else error.strerror
            raise OSError(error.errno, why, path) from None
        if made and self._owner:
            os.fchown(fd, *self._owner)
        return Folder(path, fd)

    def __enter__(self) -> "Folder":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)

    def lock(self, *, hurried: bool = False) -> None:
        """Lock the folder exclusively until it is closed. A `hurried` caller waits only briefly for that."""
        lock_or_refuse(self.fd, self.path, hurried=hurried)

    def status(self, name: str) -> os.stat_result:
        return os.stat(name, dir_fd=self.fd, follow_symlinks=False)

    def has(self, name: str) -> bool:
        try:
            self.status(name)
        except FileNotFoundError:
            return False
        return True

    def names(self, suffix: str = "") -> list[str]:
        """List the entries that end in `suffix`, sorted, without hidden ones."""
        return sorted(name for name in os.listdir(self.fd) if name.lower().endswith(suffix) and name[0] != ".")

    def free_name(self, name: str) -> str:
        """Return `name` if it is unused, and otherwise `name` with a number before its extension."""
        (stem, ending), number = os.path.splitext(name), 1
        while self.has(name):
            number += 1
            name = f"{stem}-{number}{ending}"
        return name

    def folders(self) -> list[str]:
        return [name for name in self.names() if stat.S_ISDIR(self.status(name).st_mode)]

    def plain_files(self, names: Iterable[str]) -> dict[str, os.stat_result]:
        """Return the status of each of these names that is a regular file here."""
        found = {}
        for name in names:
            with suppress(OSError):
                found[name] = self.status(name)
        return {name: status for name, status in found.items() if stat.S_ISREG(status.st_mode)}

    def read(self, name: str, most_bytes: int = 1 << 20) -> bytes:
        """Read a file. Raise OSError unless it is a regular file of at most `most_bytes`."""
        try:
            with open(open_plain(name, dir_fd=self.fd), "rb") as file:
                content = file.read(most_bytes + 1)
        except OSError as error:
            why = "it is a link, which is never followed" if error.errno == errno.ELOOP else error.strerror
            raise OSError(error.errno, why, os.path.join(self.path, name)) from None
        if len(content) > most_bytes:
            raise OSError(errno.EINVAL, f"it is over {most_bytes:,} bytes", os.path.join(self.path, name))
        return content

    def write(
        self, name: str, content: bytes | str, *, replace: bool = True, durable: bool = True, mode: int = 0o644
    ) -> None:
        try:
            write_atomic(name, content, mode=mode, durable=durable, dir_fd=self.fd, replace=replace, owner=self._owner)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.path.join(self.path, name)) from None

    def move(self, name: str, to: "Folder", new_name: str = "") -> None:
        """Move an entry to another folder. Raise FileExistsError rather than overwrite."""
        if to.has(new_name or name):
            raise FileExistsError(errno.EEXIST, "it exists already", os.path.join(to.path, new_name or name))
        os.rename(name, new_name or name, src_dir_fd=self.fd, dst_dir_fd=to.fd)
        os.fsync(to.fd)

    def remove(self, name: str) -> None:
        os.unlink(name, dir_fd=self.fd)
