"""The action that sums up a period: what finished, what failed, what waits for the owner, and the cost."""

from typing import Annotated

from pydantic import Field

from coop_substrate.formats.times import parse_since
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import InLine, Text, ToolArguments
from quartermaster.tools.principal import READERS
from quartermaster.views import digest_text
from quartermaster.views.digest import Digest, gather


class Arguments(ToolArguments):
    since: Annotated[Text, InLine.REST] = Field("12h", description="How far back, or from when: 2d, or yesterday 6pm.")
    all: bool = Field(False, description="Cut no list of the text short.")


def _describe(context: Context, arguments: Arguments, result: Digest) -> str:
    return digest_text.describe(result, context.overseer.config.timezone, whole=arguments.all)


@action(_describe, who=READERS, reads_only=True)
def digest(context: Context, arguments: Arguments) -> Digest:
    """Say what finished, what failed and what waits for the owner, by goal, and what it cost."""
    overseer = context.overseer
    since = parse_since(arguments.since, overseer.now(), overseer.config.timezone)
    observation = context.catch_up()
    with overseer.ledger.reading():
        return gather(overseer, observation, since)
