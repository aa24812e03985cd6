"""The owner's and the auditor's tokens, and the sessions that a browser gets for one.

A session is signed with its token and kept nowhere, so it outlives a restart and ends with a rotation.
"""

import hashlib
import hmac
import re
import secrets
import time
from typing import Literal

from coop_substrate.system.files import read_note, write_atomic
from quartermaster.home.paths import Home

TokenRole = Literal["owner", "auditor"]
ROLES: tuple[TokenRole, ...] = ("owner", "auditor")
SESSION_SECONDS = 30 * 86400


def _equal(given: str, expected: str) -> bool:
    return bool(expected) and hmac.compare_digest(given.encode(errors="replace"), expected.encode())


class Tokens:
    """The store of a home's web tokens. Each check rereads the files, so a rotation takes effect at once."""

    def __init__(self, home: Home) -> None:
        self._home = home
        # Browsers keep cookies by host and not by port, and one machine may serve several homes.
        self.cookie = "qm-" + hashlib.sha256(bytes(home.path)).hexdigest()[:8]

    def issue(self, role: TokenRole, *, afresh: bool = False) -> str:
        """Return the role's token, creating it first if there is none or `afresh` is set."""
        with self._home.lock("tokens"):
            if afresh or not self._stored(role):
                write_atomic(self._file(role), f"qm_{secrets.token_hex(24)}\n", mode=0o600)
            return self._stored(role)

    def link(self, url: str, role: TokenRole) -> str:
        """Return a sign-in link for the role.

        The token is in the fragment, which a browser sends to no server and so to no proxy's log.
        """
        return f"{url}/signin#token={self.issue(role)}"

    def invitation(self, url: str, *, on_terminal: bool) -> str:
        """Return a line that tells the owner where the web desk is.

        It includes the token only on a terminal, since any other output may be a log.
        """
        if on_terminal:
            return f"Web desk: {self.link(url, 'owner')}"
        return f"Web desk: {url} (`qm web token` prints a link that signs you in)"

    def role_of_token(self, token: str) -> TokenRole | None:
        return next((role for role in ROLES if _equal(token, self._stored(role))), None)

    def new_session(self, role: TokenRole) -> str:
        """Create a session cookie's value: an expiry time and a nonce, signed with the role's token."""
        claim = f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(8)}"
        return f"{claim}.{self._signed(role, f'session {claim}')}"

    def role_of_session(self, session: str) -> TokenRole | None:
        parts = re.fullmatch(r"(([0-9]{1,12})\.[0-9a-f]+)\.([0-9a-f]+)", session)
        if not parts or int(parts[2]) < time.time():
            return None
        return next((role for role in ROLES if _equal(parts[3], self._signed(role, f"session {parts[1]}"))), None)

    def proof(self, role: TokenRole, session: str) -> str:
        """Return the CSRF proof that the page must send with its cookie to change anything.

        A cookie also goes to whatever listens on another port of the same host, such as an agent's test server. The
        page keeps the proof where only its own origin can read it.
        """
        return self._signed(role, f"proof {session}")

    def proves(self, role: TokenRole, session: str, proof: str) -> bool:
        return _equal(proof, self.proof(role, session))

    def _file(self, role: TokenRole) -> str:
        return str(self._home.run / f"web-{role}.token")

    def _stored(self, role: TokenRole) -> str:
        """Read the role's token. Return "", which nothing matches, if it is missing or too short to be a secret."""
        return token if len(token := read_note(self._file(role))) >= 32 else ""

    def _signed(self, role: TokenRole, text: str) -> str:
        token = self._stored(role)
        return hmac.new(token.encode(), text.encode(), "sha256").hexdigest() if token else ""
