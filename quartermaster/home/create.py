"""Create a home, or whatever is missing from one. Nothing that exists is overwritten."""

import getpass
from contextlib import closing, suppress
from pathlib import Path

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import check_new_name
from coop_substrate.membership.enrol import create_coop
from coop_substrate.roster.members import load_roster
from coop_substrate.roster.paths import NOT_FOR_GIT
from coop_substrate.system import clock, toml_file
from coop_substrate.system.files import write_atomic
from quartermaster.home.config import Config, parse_config, parse_timezone
from quartermaster.home.paths import Home
from quartermaster.home.settings_record import record_command
from quartermaster.journal.events import OwnerNamed
from quartermaster.journal.store import Journal

_CONFIG = """\
# Quartermaster's settings. The agents are in coop/coop.toml.

owner = "{owner}"
timezone = "{timezone}"

# When the sweep report is drawn up: a cron line, in the timezone above.
sweep = "0 * * * *"
"""

_NOT_FOR_GIT = ("journal.db*", "/run/", ".quartermaster.toml.lock", *(f"coop/{pattern}" for pattern in NOT_FOR_GIT))


def northstar_template() -> str:
    """Read the default `northstar.md`. It is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    places = (package / "northstar.md", package.parent / "northstar.md")
    return next(place for place in places if place.exists()).read_text(encoding="utf-8")


def default_owner() -> str:
    with suppress(Refusal, KeyError, OSError):
        if (login := getpass.getuser()) != "root":
            return check_new_name(login, "the owner")
    return "owner"


def default_timezone() -> str:
    import tzlocal

    with suppress(Refusal, LookupError, ValueError, OSError):
        name = tzlocal.get_localzone_name() or "UTC"
        parse_timezone(name)
        return name
    return "UTC"


def create_home(home: Home, owner: str | None = None, timezone: str | None = None) -> Config:
    """Create the home's missing files and return its settings.

    `owner` and `timezone`, if given, also change those of an existing home.
    """
    if owner is not None:
        check_new_name(owner, "the owner")
        if Path(home.coop.config).exists() and load_roster(home.coop).find(owner):
            raise Refusal("name_taken", f'"{owner}" is an agent here, so it cannot be the owner too.')
    if timezone is not None:
        parse_timezone(timezone)
    home.path.mkdir(parents=True, exist_ok=True)
    _ignore_secrets(home.path / ".gitignore")
    if not home.config.exists():
        chosen = _CONFIG.format(owner=owner or default_owner(), timezone=timezone or default_timezone())
        write_atomic(str(home.config), chosen)
    with toml_file.editing(str(home.config), parse_config) as document:
        document.update({key: value for key, value in (("owner", owner), ("timezone", timezone)) if value})
    config = home.load_config()
    if not home.northstar.exists():
        write_atomic(str(home.northstar), northstar_template())
    Journal.create(home.journal)
    with closing(home.open_journal()) as journal:
        create_coop(home.coop, config.owner)
        with journal.writing():
            named = journal.latest(OwnerNamed)
            if not named or named.data.owner != config.owner:
                keys = ["owner"] if named else None  # A journal's first event has all its first settings.
                record_command(home, journal, clock.now(), config.owner, OwnerNamed(owner=config.owner), keys)
    return config


def _ignore_secrets(path: Path) -> None:
    present = path.read_bytes() if path.exists() else b""
    if missing := [pattern for pattern in _NOT_FOR_GIT if pattern.encode() not in present.splitlines()]:
        addition = "\n".join(["# Quartermaster: secrets, the journal and running state", *missing, ""])
        write_atomic(str(path.resolve()), present + (b"\n" if present else b"") + addition.encode())
