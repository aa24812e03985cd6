"""The owner's settings: `quartermaster.toml`."""

from dataclasses import dataclass, field
from datetime import UTC, timedelta, tzinfo

from coop_substrate import settings
from coop_substrate.errors import Refusal
from coop_substrate.names import check_new_name, nearest
from quartermaster.cron import Cron, parse_cron


@dataclass(frozen=True)
class Config:
    owner: str
    timezone: tzinfo = UTC
    sweep: Cron = field(default_factory=lambda: parse_cron("0 * * * *"))
    tick_every: timedelta = timedelta(seconds=30)
    gap_after: timedelta = timedelta(minutes=15)


def parse_timezone(name: str) -> tzinfo:
    if name.upper() == "UTC":
        return UTC
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        known = zoneinfo.available_timezones()
        cities = [zone for zone in known if zone.lower().endswith("/" + name.lower().replace(" ", "_"))]
        hint = f' Did you mean "{min(cities)}"?' if cities else nearest(name, known)
        raise Refusal(
            "bad_timezone", f'"{name[:60]}" is not a timezone.{hint or " Use a name such as Europe/Berlin."}'
        ) from None


_SETTINGS: dict[str, settings.Reader] = {
    "owner": lambda value: check_new_name(settings.text(value), "the owner"),
    "timezone": lambda value: parse_timezone(settings.text(value)),
    "sweep": lambda value: parse_cron(settings.text(value)),
    "tick_every": settings.duration,
    "gap_after": settings.duration,
}


def parse_config(path: str, source: str) -> Config:
    found = settings.read_table(path, "", settings.parse_toml(path, source), _SETTINGS)
    if "owner" not in found:
        raise Refusal("bad_config", f'{path} names no owner. Add a first line such as: owner = "owner"')
    config = Config(**found)
    if not timedelta(seconds=0.1) <= config.tick_every < config.gap_after:
        raise Refusal("bad_config", f"{path}: tick_every must be at least 0.1s, and shorter than gap_after.")
    return config
