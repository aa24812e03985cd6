"""Parse and validate the owner's settings in `quartermaster.toml`."""

import re
from dataclasses import dataclass, field
from datetime import UTC, timedelta, tzinfo

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import check_new_name, nearest
from coop_substrate.protocol.grammar import GATES
from coop_substrate.roster.members import MEMBER_SETTINGS
from coop_substrate.runtimes.large_outputs import KEEP_OUTPUT
from coop_substrate.system import toml_file
from quartermaster.home.cron import Cron, parse_cron
from quartermaster.home.quiet_hours import QuietHours
from quartermaster.home.web_config import WEB_SETTINGS, WebSettings

URGENT_KINDS = (
    *GATES,
    "question",
    "permission",
    "blocked",
    "stalled",
    "failed",
    "late",
    "past_due",
    "brake",
    "check_failed",
    "unclaimed",
)
_PROVIDERS = ("anthropic:", "openai:", "openai-chat:")


@dataclass(frozen=True)
class BrainSettings:
    kind: str = "rules"
    model: str = ""
    command: str = ""
    base_url: str = ""
    api_key: str = ""
    billing: str = ""
    steps: int = 12
    timeout: timedelta = timedelta(minutes=2)


@dataclass(frozen=True)
class NotifySettings:
    urls: tuple[str, ...] = ()
    urgent: tuple[str, ...] = ()


@dataclass(frozen=True)
class AuditSettings:
    command: str = ""
    timestamp_url: str = ""
    timeout: timedelta = timedelta(seconds=30)


@dataclass(frozen=True)
class Check:
    command: str
    timeout: timedelta = timedelta(minutes=10)


@dataclass(frozen=True)
class KarmaSettings:
    percent: int = 10
    joining_grant: int = 10
    conflicts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Config:
    owner: str
    timezone: tzinfo = UTC
    sweep: Cron = field(default_factory=lambda: parse_cron("0 * * * *"))
    tick_every: timedelta = timedelta(seconds=30)
    gap_after: timedelta = timedelta(minutes=15)
    keep_output: timedelta = KEEP_OUTPUT
    quiet_hours: QuietHours | None = None
    checks: dict[str, Check] = field(default_factory=dict)
    karma: KarmaSettings = KarmaSettings()
    brain: BrainSettings = BrainSettings()
    notify: NotifySettings = NotifySettings()
    audit: AuditSettings = AuditSettings()
    web: WebSettings = field(default_factory=WebSettings)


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


def read_urgent(value: object) -> tuple[str, ...]:
    return tuple(map(toml_file.one_of(*URGENT_KINDS), toml_file.terms(value)))


def _read_key_reference(value: object) -> str:
    if not (isinstance(value, str) and value.startswith(("env:", "file:"))):
        raise ValueError('it should be "env:NAME" or "file:PATH", not the key itself.')
    return value


def _read_urls(value: object) -> tuple[str, ...]:
    if not all(
        isinstance(url, str) and re.match(r"env:|file:|\w+://", url)
        for url in (value if isinstance(value, list) else [value])
    ):
        raise ValueError('each should be an Apprise URL in quotes, "env:NAME" or "file:PATH".')  # Never echo one.
    return tuple(dict.fromkeys(toml_file.texts(value)))


def _read_timestamp_url(value: object) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"(https?://\S+|(env|file):.+)?", value)):
        raise ValueError('it should be an http or https URL in quotes, "env:NAME" or "file:PATH".')  # Never echo it.
    return value


BRAIN_SETTINGS: dict[str, toml_file.Reader] = {
    "kind": toml_file.one_of("rules", "claude", "codex", "api"),
    "model": toml_file.text,
    "command": MEMBER_SETTINGS["command"],
    "base_url": toml_file.text,
    "api_key": _read_key_reference,
    "billing": MEMBER_SETTINGS["billing"],
    "steps": toml_file.count,
    "timeout": toml_file.duration,
}
NOTIFY_SETTINGS: dict[str, toml_file.Reader] = {"urls": _read_urls, "urgent": read_urgent}
AUDIT_SETTINGS: dict[str, toml_file.Reader] = {
    "command": MEMBER_SETTINGS["command"],
    "timestamp_url": _read_timestamp_url,
    "timeout": toml_file.duration,
}
CHECK_SETTINGS: dict[str, toml_file.Reader] = {"command": MEMBER_SETTINGS["command"], "timeout": toml_file.duration}


def _read_percent(value: object) -> int:
    if toml_file.count(value) > 100:
        raise ValueError(f"{value} is over 100.")
    return toml_file.count(value)


KARMA_SETTINGS: dict[str, toml_file.Reader] = {
    "percent": _read_percent,
    "joining_grant": lambda value: 0 if value == 0 else toml_file.count(value),
    "conflicts": toml_file.terms,
}


def _read_checks(path: str, table: object) -> dict[str, Check]:
    checks = {}
    for name, given in toml_file.read_table(
        path, "checks", table, dict.fromkeys(table if isinstance(table, dict) else (), toml_file.as_is)
    ).items():
        found = toml_file.read_table(
            path, f"checks.{name}", given if isinstance(given, dict) else {"command": given}, CHECK_SETTINGS
        )
        if not found.get("command"):
            raise Refusal("bad_config", f"{path}: checks.{name} has no command.")
        checks[name] = Check(**found)
    return checks


def _read_brain(path: str, table: object) -> BrainSettings:
    brain = BrainSettings(
        **toml_file.read_table(path, "brain", {"kind": table} if isinstance(table, str) else table, BRAIN_SETTINGS)
    )
    if brain.kind == "api" and not (brain.model.startswith(_PROVIDERS) and (brain.api_key or brain.base_url)):
        raise Refusal(
            "bad_config",
            f"{path}: the api brain needs brain.model, starting with one of {', '.join(_PROVIDERS)} and brain.api_key "
            "or, for a local server, brain.base_url.",
        )
    return brain


_SETTINGS: dict[str, toml_file.Reader] = {
    "owner": lambda value: check_new_name(toml_file.text(value), "the owner"),
    "timezone": lambda value: parse_timezone(toml_file.text(value)),
    "sweep": lambda value: parse_cron(toml_file.text(value)),
    "tick_every": toml_file.duration,
    "gap_after": toml_file.duration,
    "keep_output": toml_file.duration,
    "quiet_hours": lambda value: QuietHours.parse(toml_file.text(value)) if value != "" else None,
    "checks": toml_file.as_is,
    "karma": toml_file.as_is,
    "brain": toml_file.as_is,
    "notify": toml_file.as_is,
    "audit": toml_file.as_is,
    "web": toml_file.as_is,
}


def parse_config(path: str, source: str) -> Config:
    found = toml_file.read_table(path, "", toml_file.parse_versioned(path, source), _SETTINGS)
    if "owner" not in found:
        raise Refusal("bad_config", f'{path} names no owner. Add a first line such as: owner = "owner"')
    for table in ("checks", "karma", "brain", "notify", "audit", "web"):
        if isinstance(found.get(table), dict) and "quiet_hours" in found[table]:
            raise Refusal("bad_config", f"{path}: quiet_hours belongs at the top, above [{table}].")
    found["checks"] = _read_checks(path, found.get("checks", {}))
    found["karma"] = KarmaSettings(**toml_file.read_table(path, "karma", found.get("karma", {}), KARMA_SETTINGS))
    found["brain"] = _read_brain(path, found.get("brain", {}))
    found["notify"] = NotifySettings(**toml_file.read_table(path, "notify", found.get("notify", {}), NOTIFY_SETTINGS))
    found["audit"] = AuditSettings(**toml_file.read_table(path, "audit", found.get("audit", {}), AUDIT_SETTINGS))
    found["web"] = WebSettings(**toml_file.read_table(path, "web", found.get("web", {}), WEB_SETTINGS))
    config = Config(**found)
    if not timedelta(seconds=0.1) <= config.tick_every < config.gap_after:
        raise Refusal("bad_config", f"{path}: tick_every must be at least 0.1s, and shorter than gap_after.")
    return config
