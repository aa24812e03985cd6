"""Keep the journal in step with the settings files, whoever has changed them.

The settings as last recorded are in the journal's marks, and change in the same transaction as the event that reports
them. So a change is recorded once, whichever process finds it, and one whose command crashed is found like a hand edit.
A value is compared by a keyed digest, so that the journal alone gives nobody a way to test guesses at a secret.
"""

import hmac
import json
import os
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.roster.members import parse_roster
from coop_substrate.system import toml_file
from coop_substrate.system.files import signature
from quartermaster.home.config import parse_config
from quartermaster.home.paths import Home
from quartermaster.journal.events import SettingChange, SettingsChanged, WithChanges
from quartermaster.journal.store import Journal

_SIGNATURES, _VALUES = "settings signatures", "settings values "


class _Difference(NamedTuple):
    changes: list[SettingChange]
    first_seen: list[SettingChange]  # The settings of the files that there was no record of.


def _files(home: Home) -> tuple[str, str, str]:
    return str(home.config), home.coop.config, home.coop.remotes


def _signatures(home: Home) -> str:
    return str([signature(path) for path in _files(home)])


def notice_edits(home: Home, journal: Journal, now: datetime) -> None:
    """Record how the settings differ from those on record. If no file has been touched, it reads none of them."""
    with journal.reading():
        if journal.mark(_SIGNATURES) == _signatures(home):
            return
    with journal.writing():
        record_edits(home, journal, now)


def record_edits(home: Home, journal: Journal, now: datetime) -> None:
    """Record edits to the settings, in the caller's write transaction. A command does so before it changes a file."""
    _record_found(journal, now, _take_difference(home, journal))


def record_command(
    home: Home, journal: Journal, now: datetime, actor: str, event: WithChanges, keys: Sequence[str] | None
) -> None:
    """Append the event of a command that has just changed the settings, with its changes, in the caller's transaction.

    `keys` are the dotted keys and tables that it wrote, or None for all. Any other change is recorded as found.
    """

    def is_its_own(change: SettingChange) -> bool:
        return keys is None or any(f"{change.key}.".startswith(f"{key}.") for key in keys)

    changes, first_seen = _take_difference(home, journal)
    if keys is None:
        changes, first_seen = changes + first_seen, []
    journal.append(now, None, actor, event.model_copy(update={"changes": tuple(filter(is_its_own, changes))}))
    _record_found(journal, now, _Difference([change for change in changes if not is_its_own(change)], first_seen))


def _record_found(journal: Journal, now: datetime, found: _Difference) -> None:
    for changes, first in ((found.first_seen, True), (found.changes, False)):
        if changes:
            journal.append(now, None, OVERSEER, SettingsChanged(changes=tuple(changes), first=first))


def _take_difference(home: Home, journal: Journal) -> _Difference:
    """Compare the files with the marks, and bring the marks up to date. The caller must record what it returns.

    A file that is broken is in force nowhere, so its mark stays until it is fixed.
    """
    found, signatures = _Difference([], []), _signatures(home)  # Before the files are read, so no later edit is missed.
    if journal.mark(_SIGNATURES) == signatures or not (secrets := home.coop.secrets_for_checking(OVERSEER)):
        return found

    def digest(value: object) -> str:
        return hmac.new(secrets[0].encode(), json.dumps(["setting", value], default=str).encode(), "sha256").hexdigest()

    for path in _files(home):
        try:
            present = _values_in(home, path, digest)
        except Refusal:
            continue
        name = os.path.relpath(path, home.path)
        key_id, known = json.loads(journal.mark(_VALUES + name) or '["", {}]')
        if is_first := key_id != digest(name):  # Digests under another key can't be compared.
            known = {}
        for key in dict.fromkeys([*known, *present]):
            (old_digest, old), (new_digest, new) = known.get(key, ("", None)), present.get(key, ("", None))
            if old_digest != new_digest:
                change = SettingChange(file=name, key=key, old=old, new=new)
                (found.first_seen if is_first else found.changes).append(change)
        journal.set_mark(_VALUES + name, json.dumps([digest(name), present]))
    journal.set_mark(_SIGNATURES, signatures)
    return found


def _values_in(home: Home, path: str, digest: Callable[[object], str]) -> dict[str, tuple[str, Any]]:
    """Return each setting's digest and recordable value, by its dotted key. Raises Refusal if the file is broken."""
    # A tick that finds no file touched starts sooner without these.
    from coop_substrate.runtimes.secrets import masker
    from quartermaster.home.setting_values import dotted, flattened, recordable

    parse: Callable[[str, str], object] = parse_roster if path == home.coop.config else parse_config
    if path == home.coop.remotes:
        if not os.path.exists(path):
            return {}
        from coop_substrate.remote.accounts import parse_accounts

        parse = parse_accounts
    parse(path, source := toml_file.read_edited(path))
    mask = masker(home.coop, OVERSEER)
    return {
        dotted(*key): (digest([key, value]), recordable(key, value, mask))
        for key, value in flattened(toml_file.parse_versioned(path, source))
    }
