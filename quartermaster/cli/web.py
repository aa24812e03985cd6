"""`qm web`: printing and rotating the web desk's tokens."""

from typing import Annotated

import typer

from quartermaster.cli.frame import Call, command, group, print_note

app = group("The web desk, which `qm up` serves.")


@command(app, "token", "qm web token --auditor --rotate")
def token(
    call: Call,
    auditor: Annotated[bool, typer.Option("--auditor", help="The token that only reads, not your own.")] = False,
    rotate: Annotated[
        bool, typer.Option("--rotate", help="Replace it, and sign out whoever used the old one.")
    ] = False,
) -> None:
    """Print a token for the web desk and its API, and a link that signs in with it."""
    from quartermaster.notify.web_url import current_url
    from quartermaster.web.tokens import Role, Tokens

    overseer = call.as_owner()
    tokens = Tokens(overseer.home)
    role: Role = "auditor" if auditor else "owner"
    secret = tokens.issue(role, afresh=rotate)
    url = overseer.config.web.url or current_url(overseer.home)
    link = tokens.link(url, role) if url else None
    call.answer({"ok": True, "role": role, "token": secret, "link": link, "rotated": rotate}, secret)
    if not call.as_json:
        if rotate:
            print_note(f"The {role}'s old token no longer works, and whoever used it is signed out.")
        print_note(f"Sign in as the {role}: {link}" if link else "The web desk is not being served. `qm up` serves it.")
