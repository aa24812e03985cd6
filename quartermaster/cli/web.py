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
    result = call.run("web_token", auditor=auditor, rotate=rotate)
    role, link = result["role"], result["link"]
    call.answer(result, result["token"])
    if not call.as_json:
        if rotate:
            print_note(f"The {role}'s old token no longer works, and whoever used it is signed out.")
        print_note(f"Sign in as the {role}: {link}" if link else "The web desk is not being served. `qm up` serves it.")
