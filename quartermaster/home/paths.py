"""Find a home, the folder that holds one owner's config, journal and coop, and name the paths in it."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.identity import find_upward
from coop_substrate.roster.paths import Root
from coop_substrate.system import toml_file
from coop_substrate.system.files import Lock
from quartermaster.home.config import Config, parse_config

if TYPE_CHECKING:
    from quartermaster.journal.store import Journal

CONFIG_NAME = "quartermaster.toml"
UP = "qm up"  # How the daemon names itself in its locks.
# This installation's `qm`. With -P, no module in the working folder can stand in for one of ours.
QM_PROGRAM = (sys.executable, "-P", "-m", "quartermaster")


class Home:
    """The paths of one home. Constructing it touches no file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.abspath(os.path.expanduser(path)))
        self.config = self.path / CONFIG_NAME
        self.northstar = self.path / "northstar.md"
        self.journal = self.path / "journal.db"
        self.checkpoints = self.path / "checkpoints"
        self.run = self.path / "run"
        self.up_log = self.run / "up.log"
        self.coop = Root(self.path / "coop")

    @classmethod
    def find(cls, path: str | os.PathLike[str] | None = None) -> "Home":
        """Find the home at `path`, else at QM_HOME, else in the nearest folder upward with a quartermaster.toml."""
        named = path or os.environ.get("QM_HOME") or find_upward(CONFIG_NAME)
        if not named:
            raise Refusal(
                "no_home",
                f"There is no {CONFIG_NAME} in this folder or above it. Run `qm init` to make a home here, "
                "or name one with --home or QM_HOME.",
            )
        home = cls(named)
        if not home.config.is_file():
            raise Refusal("no_home", f"There is no {CONFIG_NAME} in {home.path}. `qm init` makes a home there.")
        return home

    def load_config(self) -> Config:
        return parse_config(str(self.config), toml_file.read_edited(str(self.config)))

    def charter(self) -> str:
        """Read the owner's `northstar.md`."""
        return toml_file.read_edited(str(self.northstar))

    def lock(self, name: str) -> Lock:
        self.run.mkdir(exist_ok=True)
        return Lock(str(self.run / f"{name}.lock"))

    def up_holder(self) -> tuple[int, str] | None:
        """Return the process id and label of this home's running `qm up`, if there is one."""
        if holder := Lock(str(self.run / "up.lock")).holder():
            return holder
        with suppress(PermissionError):  # One whose `run/` was deleted has the coop's lock until it has stopped.
            holder = Lock(self.coop.host_lock).holder()
        return holder if holder and holder[1] == UP else None

    def open_journal(self, *, exclusive: bool = False) -> "Journal":
        from quartermaster.journal.store import Journal

        return Journal(self.journal, exclusive=exclusive, before_upgrade=self._prepare_upgrade)

    def _prepare_upgrade(self, journal: "Journal", old_format: int) -> None:
        """Back up the journal before it is migrated, and say where.

        Refuse while another `qm up` runs: it would go on writing the old format.
        """
        from logging import getLogger

        from quartermaster.journal.backup import backup_before_upgrade

        if (holder := self.up_holder()) and holder[0] != os.getpid():
            raise Refusal("busy", "An older qm up is still running. Run `qm down`, and then this again.")
        if journal.head().seq:  # A new file starts in format 1 too, and has nothing to keep.
            copy = backup_before_upgrade(journal, old_format)
            getLogger("coop").warning("Upgrading the journal from format %d. Its backup is %s", old_format, copy)
