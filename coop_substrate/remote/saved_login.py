"""The file that holds the tokens of this host's login. It lies with the keys, which git and sandboxes never see."""

import os
from typing import NamedTuple

from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock, remove
from coop_substrate.system.state_file import StateFormat

_FORMAT = StateFormat(
    required={"access_token": str, "refresh_token": str}, remedy="Log in again with `remote add` and `--user`."
)


class Tokens(NamedTuple):
    """What a login gives. A server whose tokens never expire may give no refresh token."""

    access_token: str
    refresh_token: str = ""

    def __repr__(self) -> str:
        return "Tokens(...)"


class SavedLogin:
    """One service's saved tokens. Any process may read them; one that changes them holds `lock`."""

    def __init__(self, root: Root, service: str) -> None:
        self.path = os.path.join(root.keys, f".login-{service}")

    def lock(self) -> Lock:
        os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
        return Lock(f"{self.path}.lock")

    def read(self) -> Tokens | None:
        fields = _FORMAT.read(self.path)
        return Tokens(**fields) if fields else None

    def write(self, tokens: Tokens | None) -> None:
        """Replace the tokens durably, or delete them with None."""
        if tokens:
            _FORMAT.write(self.path, tokens._asdict(), mode=0o600)
        else:
            remove(self.path)
