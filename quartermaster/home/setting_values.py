"""List the keys of a settings file, and give each value in a form that is safe to keep for good. Pure."""

import json
import re
from collections.abc import Callable, Iterator, Mapping

from coop_substrate.formats.text import one_line
from quartermaster.home.secret_refs import label
from quartermaster.journal.events import WITHHELD

MOST_CHARACTERS, MOST_ITEMS = 200, 200

# The text of any other setting is withheld, so a new one is safe until it is listed here.
_PLAIN = {
    "": "owner timezone sweep tick_every gap_after keep_output quiet_hours",
    "brain": "kind model billing timeout",
    "notify": "urgent",
    "checks": "timeout",
    "audit": "timeout",
    "karma": "conflicts",
    "web": "host url type_into tmux_socket",
    "members": "runtime dir room role owns expect isolation sees heir model permission_mode prompts "
    "permission_timeout billing logs timeout tmux project",
    "projects": "path target check reviewer setup_timeout keep land",
    "sandbox": "image",
    "matrix": "url nick since",
    "agent-update": "url since",
}
_SHORT_FORMS = {"brain": (1, "kind"), "checks": (2, "command")}  # At that depth, text stands for a table with that key.
_RULE = r"(?s)([\w.*-]{1,80})(?:\((.*)\))?"
# A path, a domain or a program, and perhaps a subcommand. Flags, assignments and URLs are where secrets stand.
_START_OF_RULE = r"(?:domain:)?[\w./~*-]{1,80}(?: [a-z]{1,12})?(?:[: ]\*$)?(?= |$)"

Key = tuple[str, ...]


def dotted(*key: str) -> str:
    """Write a key as TOML does."""
    return ".".join(part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else json.dumps(part) for part in key)


def flattened(table: Mapping[str, object], under: Key = ()) -> Iterator[tuple[Key, object]]:
    """Yield each setting with its whole key. An agent or a project is also a setting itself, whose value is True."""
    for name, value in table.items():
        key = (*under, name)
        depth, meant = _SHORT_FORMS.get(key[0], (0, ""))
        if not isinstance(value, dict):
            yield (*key, meant) if len(key) == depth else key, value
            continue
        if under in (("members",), ("projects",)):
            yield key, True
        yield from flattened(value, key)


def recordable(key: Key, value: object, mask: Callable[[str], str]) -> object:
    """Return a setting's value as the journal may hold it: bounded, and without anything that may be a secret."""
    if isinstance(value, bool | int):
        return value
    if isinstance(value, float):
        return value if value < float("inf") else str(value)
    if not (safe_form := _safe_form_of(key)):
        return WITHHELD
    items = value if isinstance(value, list) else [value]
    shown = [one_line(safe_form(mask(str(item))), MOST_CHARACTERS) for item in items[:MOST_ITEMS]]
    shown += [f"({len(items) - MOST_ITEMS:,} more)"] if len(items) > MOST_ITEMS else []
    return shown if isinstance(value, list) else shown[0]


def _safe_form_of(key: Key) -> Callable[[str], str] | None:
    """Return the function that makes this setting's text safe to record, or None if none of it is."""
    section, name = key[0] if key[1:] else "", key[-1]
    if name in _PLAIN.get(section, "").split() or key[:2] in (("matrix", "members"), ("agent-update", "members")):
        return str
    match section, name:
        case ("notify", "urls") | ("brain", "api_key") | ("matrix" | "agent-update", "token"):
            return lambda reference: reference if reference == "login" else label(reference)
        case "audit", "timestamp_url":
            return label
        case "sandbox", "env":
            return lambda names: re.sub(r"(?s)=.*", "=…", names)
        case "members", "allowed_tools":
            return _start_of_rule
    return None


def _start_of_rule(rule: str) -> str:
    """Shorten an allow rule to its tool and the start of what it allows: `Bash(curl -u a:b URL)` to `Bash(curl …)`."""
    if not (parts := re.fullmatch(_RULE, rule)):
        return WITHHELD
    tool, allowed = parts.groups()
    if allowed is None:
        return rule
    kept = start[0] if (start := re.match(_START_OF_RULE, allowed)) else ""
    return rule if kept == allowed else f"{tool}({f'{kept} …'.strip()})"
