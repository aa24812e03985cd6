"""Format and parse `/command` lines, by which an agent or its runner asks or informs the host. No I/O."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import timedelta
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import well_formed
from coop_substrate.formats.times import parse_duration
from coop_substrate.protocol.grammar import GATES, TAG

USUAL_TICK = "5m"
SHORTEST_TICK = timedelta(seconds=1)


@dataclass(frozen=True)
class TurnUsage:
    """The tokens and cost of one turn. None stands for a figure that the CLI did not report."""

    input_tokens: int = 0  # Includes the cached tokens.
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    context_tokens: int | None = None
    context_window: int | None = None


def usage_line(usage: TurnUsage, tags: list[str]) -> str:
    figures = [
        f"{name}={value:.6f}" if name == "cost_usd" else f"{name}={value}"
        for name, value in asdict(usage).items()
        if value is not None
    ]
    return " ".join(["/usage", *tags, *figures])


def read_usage(arguments: str) -> tuple[TurnUsage, list[str]]:
    """Parse the arguments of `/usage` into the figures and the assignments that the turn served.

    Unknown figures, as from a later release, are ignored.
    """
    known, figures, tags = {field.name for field in fields(TurnUsage)}, {}, []
    for token in arguments.split():
        if figure := re.fullmatch(r"([a-z_]+)=([0-9]{1,12}(?:\.[0-9]{1,9})?)", token):
            if figure[1] in known:
                figures[figure[1]] = float(figure[2]) if figure[1] == "cost_usd" else int(float(figure[2]))
        elif re.fullmatch(TAG, token):
            tags.append(token)
        else:
            raise Refusal("bad_argument", f'"{token[:40]}" is neither an id nor NAME=NUMBER')
    return TurnUsage(**figures), list(dict.fromkeys(tags))  # type: ignore[arg-type]


class TurnSummary(NamedTuple):
    """What a turn ran, with known secrets masked. A runner posts one for each turn that called a tool."""

    turn: str = ""
    about: tuple[str, ...] = ()  # The assignments that it served.
    calls: tuple[str, ...] = ()  # The first and the latest, each as "TOOL DETAIL (ok|failed|no result)", shortened.
    total_calls: int = 0
    active_at: str = ""  # Its last tool activity.
    steered: tuple[str, ...] = ()  # ROOM:LINE of each message that the CLI took in while the turn ran.

    def line(self) -> str:
        return f"/turn {json.dumps(self._asdict())}"


def details_line(tag: str, text: str) -> str:
    """Format a `/details` line: the final message of the turn in which the agent gave its last word on `tag`."""
    return f"/details {tag} {text}"


def alert_line(about: str, text: str, scope: str = "") -> str:
    """Format an `/alert` line. A brake's `scope` says whom to resume: `agent` or `fleet`."""
    return f"/alert {about}: {text}" + (f" (scope={scope})" if scope else "")


def read_alert(arguments: str) -> tuple[str, str, str | None]:
    """Parse the arguments of `/alert` into the topic, the text and the scope, if it has one."""
    scope = next((name for name in ("agent", "fleet") if arguments.endswith(f" (scope={name})")), None)
    if match := re.fullmatch(r"(?s)([a-z]{1,20}): (.*\S.*)", arguments.removesuffix(f" (scope={scope})")[:2_000]):
        return match[1], match[2], scope
    raise Refusal("bad_argument", "an alert reads /alert TOPIC: text")


@dataclass(frozen=True)
class Ask:
    """A decision that an agent puts to the owner. `about` is the assignment that waits for it."""

    text: str
    options: Sequence[str] = ()
    gate: str | None = None
    urgent: bool = False
    about: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.text, str) and 0 < len(self.text.strip()) <= 2_000):
            raise Refusal("bad_argument", "A question needs a text, of up to 2,000 characters.")
        options = self.options if isinstance(self.options, list | tuple) else [None]
        if len(options) > 6 or not all(isinstance(option, str) and 0 < len(option.strip()) <= 80 for option in options):
            raise Refusal("bad_argument", "A question takes up to 6 options, each of up to 80 characters.")
        if len({option.strip().casefold() for option in self.options}) < len(options):
            raise Refusal("bad_argument", "Two of the options are the same.")
        if (
            self.gate not in (None, *GATES)
            or not isinstance(self.urgent, bool)
            or not isinstance(self.about, str | None)
        ):
            raise Refusal("bad_argument", f"A gate is one of: {', '.join(GATES)}.")

    def line(self) -> str:
        return "/ask " + json.dumps({name: value for name, value in asdict(self).items() if value}, ensure_ascii=False)


def read_ask(arguments: str) -> Ask:
    try:
        given = json.loads(well_formed(json.dumps(json.loads(arguments[:20_000]), ensure_ascii=False)))
        return Ask(**{field.name: given[field.name] for field in fields(Ask) if field.name in given})
    except (ValueError, TypeError, RecursionError):
        raise Refusal("bad_argument", "/ask takes a JSON object with a text; `coop ask` writes one.") from None


def read_tick(arguments: str) -> timedelta | None:
    """Parse the arguments of `/tick`: return the interval for `start [DURATION]`, or None for `stop`."""
    action, _, every = arguments.strip().lower().partition(" ")
    if action == "stop" and not every:
        return None
    if action != "start":
        raise Refusal("bad_argument", "a standing tick takes start [DURATION], or stop")
    if (span := parse_duration(every or USUAL_TICK)) < SHORTEST_TICK:
        raise Refusal("bad_duration", "A standing tick can't come more than once a second.")
    return span
