"""Where the web desk is, for whatever points the owner at it."""

from collections.abc import Iterator
from contextlib import contextmanager

from coop_substrate.files import read_note, remove, write_atomic
from quartermaster.home import Home
from quartermaster.overseer import Overseer


def _note(home: Home) -> str:
    return str(home.run / "web.url")


@contextmanager
def announced(home: Home, url: str | None) -> Iterator[None]:
    """For the holder of the `up` lock. None wipes out the address of a `qm up` that was killed."""
    write_atomic(_note(home), url or "", durable=False)
    try:
        yield
    finally:
        remove(_note(home))


def listening_at(home: Home) -> str | None:
    """The desk's address on this machine. None if nothing serves it just now."""
    return (read_note(_note(home)) or None) if home.up_holder() else None


def link_to(overseer: Overseer, item: str = "") -> str | None:
    """The page of an assignment, a question or an alert, or else Today. None if the desk has no known address."""
    base = overseer.config.web.url or listening_at(overseer.home)
    return f"{base}/#/{item}" if base else None
