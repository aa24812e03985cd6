"""The owner's action on the web desk's tokens: show one, or replace it."""

from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from quartermaster.home.web_tokens import TokenRole, Tokens
from quartermaster.notify.web_url import current_url
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import ToolArguments
from quartermaster.tools.principal import Via


class Arguments(ToolArguments):
    auditor: bool = Field(False, description="The token that only reads.")
    rotate: bool = Field(False, description="Replace it, and sign out whoever used the old one.")


class TokenResult(TypedDict):
    ok: Literal[True]
    role: TokenRole
    token: str
    link: str | None
    rotated: bool


def _describe(context: Context, arguments: Arguments, result: TokenResult) -> str:
    """Say what became of the token, without the token: these words may end up in a log."""
    return f"The {result['role']}'s token {'was replaced' if arguments.rotate else 'is ready'}."


# In chat the reply would put the token in the journal. Over HTTP a thief could rotate it, and shut the owner out.
@action(_describe, via=frozenset({Via.HOST}))
def web_token(context: Context, arguments: Arguments) -> TokenResult:
    """Return a token for the web desk and its API, and a link that signs in with it."""
    overseer = context.overseer
    tokens = Tokens(overseer.home)
    role: TokenRole = "auditor" if arguments.auditor else "owner"
    secret = tokens.issue(role, afresh=arguments.rotate)
    url = overseer.config.web.url or current_url(overseer.home)
    link = tokens.link(url, role) if url else None
    return {"ok": True, "role": role, "token": secret, "link": link, "rotated": arguments.rotate}
