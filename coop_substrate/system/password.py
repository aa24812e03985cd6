"""Read a password from a person or a pipe, so that it is never in a command's arguments."""

import getpass
import sys

from coop_substrate.formats.errors import Refusal

_MOST_CHARACTERS = 4096


def read_password(user: str) -> str:
    """Ask at the terminal without echo or, if stdin is no terminal, read its first line. Refuse an empty one."""
    try:
        if sys.stdin and sys.stdin.isatty():
            password = getpass.getpass(f"Password for {user}: ")
        else:
            password = sys.stdin.readline(_MOST_CHARACTERS).rstrip("\r\n") if sys.stdin else ""
        password.encode()
    except EOFError:
        password = ""
    except UnicodeError:
        raise Refusal("bad_argument", "The password is not UTF-8 text. Nothing was saved.") from None
    if not password:
        raise Refusal("bad_argument", "No password was given. Type it when asked, or pipe it to stdin.")
    return password
