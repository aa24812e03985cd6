"""Log in to Matrix with a password, renew the tokens as they expire, and log out.

A refresh token works until the tokens that replace it are first used. So a renewal is made under a lock, and saved
before it is used: two processes never both spend one refresh token, and a crash at any point leaves one that works.
No clock is trusted. A token is renewed when the server refuses it.
"""

import re
from contextlib import closing, suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.remote.accounts import TOKEN_PATTERN, Account
from coop_substrate.remote.http import HttpClient
from coop_substrate.remote.matrix.content import field
from coop_substrate.remote.matrix.timeline import API
from coop_substrate.remote.saved_login import SavedLogin, Tokens

_REFUSED = ("token_refused", "remote_refused")


def _tokens_in(caller: HttpClient, answer: object, earlier_refresh_token: str = "") -> Tokens:
    access_token = field(answer, "access_token", str)
    if not re.fullmatch(TOKEN_PATTERN, access_token):
        raise caller.garbled()
    return Tokens(access_token, field(answer, "refresh_token", str) or earlier_refresh_token)


def log_in(account: Account, user: str, password: str) -> Tokens:
    """Log in as a new device, and return its tokens. Raise Refusal if the server does not take the password."""
    asked = {
        "type": "m.login.password",
        "identifier": {"type": "m.id.user", "user": user},
        "password": password,
        "refresh_token": True,
        "initial_device_display_name": f"Quartermaster ({account.nick})",
    }
    where = f"{account.title} at {account.url}"
    with closing(HttpClient(account, "")) as caller:
        flows = field(caller.json("GET", f"{API}/login"), "flows", list)
        if "m.login.password" not in (field(flow, "type", str) for flow in flows):
            raise Refusal("token_refused", f"{where} takes no passwords. Get a token there, and give --token-file.")
        caller.hide(password)
        try:
            return _tokens_in(caller, caller.json("POST", f"{API}/login", json=asked))
        except Refusal as refusal:
            if refusal.details.get("status") != 403:
                raise
    raise Refusal("token_refused", f'{where} refused the password of "{user[:80]}". Check both, and try again.')


def renew(account: Account, saved: SavedLogin, refused_token: str) -> str:
    """Return an access token to replace one that was refused, or "" if the login has ended.

    If another process has replaced it already, that one's token is returned.
    """
    with saved.lock():
        tokens = saved.read()
        if tokens and tokens.access_token != refused_token:
            return tokens.access_token
        if not (tokens and tokens.refresh_token):
            return ""
        with closing(HttpClient(account, "")) as caller:
            caller.hide(tokens.refresh_token)
            try:
                answer = caller.json("POST", f"{API}/refresh", json={"refresh_token": tokens.refresh_token})
            except Refusal as refusal:
                if refusal.code in _REFUSED:
                    return ""
                for detail in ("hung", "server_error"):  # They would blame the room of the call that needs the token.
                    refusal.details.pop(detail, None)
                raise
            tokens = _tokens_in(caller, answer, tokens.refresh_token)
        saved.write(tokens)
        return tokens.access_token


def log_out(account: Account, tokens: Tokens) -> bool:
    """End a login on the server, and return whether the server said that it had."""
    with suppress(Refusal), closing(HttpClient(account, tokens.access_token)) as caller:
        caller.json("POST", f"{API}/logout", json={})
        return True
    return False
