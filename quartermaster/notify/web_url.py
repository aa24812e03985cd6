"""Recording the web desk's URL, and building links to its pages."""

from collections.abc import Iterator
from contextlib import contextmanager

from coop_substrate.system.files import read_note, remove, write_atomic
from quartermaster.home.paths import Home
from quartermaster.overseer import Overseer


def _url_file(home: Home) -> str:
    return str(home.run / "web.url")


@contextmanager
def publish_url(home: Home, url: str | None) -> Iterator[None]:
    """Publish the web desk's URL in run/web.url for the length of a `with` block.

    Only the owner of the `up` lock may call it. None erases the URL left by a `qm up` that was killed.
    """
    write_atomic(_url_file(home), url or "", durable=False)
    try:
        yield
    finally:
        remove(_url_file(home))


def current_url(home: Home) -> str | None:
    """Return the web desk's URL on this machine, or None if it is not being served."""
    return (read_note(_url_file(home)) or None) if home.up_holder() else None


def link_to(overseer: Overseer, item: str = "") -> str | None:
    """Return the URL of an assignment's, change's, question's or alert's page, or else of Today.

    Returns None if the web desk has no known address.
    """
    base = overseer.config.web.url or current_url(overseer.home)
    return f"{base}/#/{item}" if base else None
