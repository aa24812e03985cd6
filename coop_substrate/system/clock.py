"""The single source of the current time."""

from datetime import UTC, datetime, tzinfo


def now() -> datetime:
    return datetime.now(UTC)


def local_zone() -> tzinfo:
    """Return this host's timezone or, if that has no name, its present offset."""
    from tzlocal import get_localzone

    try:
        return get_localzone()
    except (LookupError, ValueError, OSError):
        return now().astimezone().tzinfo or UTC
