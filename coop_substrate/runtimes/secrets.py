"""Mask the secrets that this host knows of, in text that goes to a room, the journal or a screen."""

import json
import os
import re
from collections.abc import Callable

from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.program import secret_variables

_SECRET_NAME = r"(?i)(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)"
_SHORTEST_SECRET = 8  # Masking a shorter value would hide ordinary words.


def masker(root: Root, nick: str) -> Callable[[str], str]:
    """Return a function that replaces each known secret with its name.

    Known are the agent's own secret, the variables that settings refer to, and any that is named like a secret.
    """
    referred_to = secret_variables(root)
    names = {value: name for name, value in os.environ.items() if name in referred_to or re.search(_SECRET_NAME, name)}
    names |= dict.fromkeys(root.secrets_for_checking(nick), f"{nick}'s secret")
    for value, name in list(names.items()):  # It may be shown a line at a time, indented, or inside JSON.
        forms = [*map(str.strip, value.splitlines()), json.dumps(value)[1:-1]]
        names = dict.fromkeys(forms, name) | names
    longest_first = sorted((value for value in names if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)

    def mask(text: str) -> str:
        for value in longest_first:
            text = text.replace(value, f"[masked: {names[value]}]")
        return text

    return mask
