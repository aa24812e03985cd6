"""Mask the secrets that this host knows of, in text that goes to a room, the journal or a screen."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress

from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.runtimes.program import secret_variables
from coop_substrate.system.files import decode, read_note
from coop_substrate.workspaces import records
from coop_substrate.workspaces.git import readable

_SECRET_NAME = r"(?i)(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)"
_SHORTEST_SECRET = 8  # Masking a shorter value would hide ordinary words.
_SHORTEST_LINE = 16  # Of a copied file. A shorter one is more likely to be syntax.
_MOST_COPIED_FILES, _MOST_COPIED_BYTES = 50, 32_000
_SETTING = r"""([\w.-]{1,100})["']?\s*[=:]\s*(?:"([^"]*)"|'([^']*)'|(\S+))"""
_URL_PASSWORD = r"://[^\s:/@]*:([^\s/@]+)@"


def masker(root: Root, nick: str, workspace: Workspace | None = None) -> Callable[[str], str]:
    """Return a function that replaces each known secret with its name.

    Known are the agent's own secret, the checkpoint key, the variables that settings refer to, and any that is named
    like a secret. In a workspace, so is what the files from `.worktreeinclude` hold.
    """
    referred_to = secret_variables(root)
    names = {value: name for name, value in os.environ.items() if name in referred_to or re.search(_SECRET_NAME, name)}
    names |= dict.fromkeys(root.secrets_for_checking(nick), f"{nick}'s secret")
    with suppress(OSError):  # An agent with no sandbox can read it.
        names |= dict.fromkeys(re.findall("[0-9a-f]{64}", read_note(root.checkpoint_key)), "the checkpoint key")
    if workspace:
        names = _in_copied_files(root, workspace) | names
    for value, name in list(names.items()):  # It may be shown a line at a time, indented, or inside JSON.
        forms = [*map(str.strip, value.splitlines()), json.dumps(value)[1:-1]]
        names = dict.fromkeys(forms, name) | names
    longest_first = sorted((value for value in names if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)

    def mask(text: str) -> str:
        for value in longest_first:
            text = text.replace(value, f"[masked: {names[value]}]")
        return text

    return mask


def _in_copied_files(root: Root, workspace: Workspace) -> dict[str, str]:
    """Return the secrets in the owner's files that a workspace has copies of, each with the name of its file.

    Those are whole lines, values that are named like a secret, and the passwords in URLs.
    """
    record = records.read(records.path(root, workspace, ".json"))
    nearest_first = sorted(record.copied if record else (), key=lambda path: path.count("/"))
    found: dict[str, str] = {}
    for path in nearest_first[:_MOST_COPIED_FILES]:
        original = os.path.join(workspace.project.repository(root), path)
        if not os.path.isfile(original):
            continue
        with suppress(OSError), open(original, "rb") as file:
            text = decode(file.read(_MOST_COPIED_BYTES))
            lines = [line for line in map(str.strip, text.splitlines()) if len(line) >= _SHORTEST_LINE]
            values = ["".join(forms) for name, *forms in re.findall(_SETTING, text) if re.search(_SECRET_NAME, name)]
            found |= dict.fromkeys([*lines, *values, *re.findall(_URL_PASSWORD, text)], f"from {readable(path)}")
    return found
