"""The `Plan` type, and the checks on a plan that need no home: its size, its names and its order."""

import hashlib
import json
import re
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, nearest
from coop_substrate.formats.text import one_line, well_formed
from coop_substrate.protocol.priority import Priority

MOST_STEPS = 5_000
MOST_BYTES = 5_000_000
MOST_NAME_CHARACTERS = 60
MOST_DOLLARS = 10**9
ASSIGNMENT_ID = r"(?i)a-[0-9]{1,18}"

_Text = Annotated[str, BeforeValidator(lambda value: well_formed(value) if isinstance(value, str) else value)]
_Texts = Annotated[tuple[_Text, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class Step(_Part):
    """One request of a plan, with the options of `qm delegate`."""

    name: _Text
    request: _Text
    agent: _Text | None = None  # None is the plan's default agent.
    after: _Texts = ()  # Each is a step's name or an assignment's id.
    reviewer: _Text | None = None
    priority: Priority = "normal"
    check: _Text | None = None
    project: _Text | None = None
    expect: _Text | None = None
    due: _Text | None = None
    value: int | None = Field(default=None, ge=1, le=10**12, strict=True)
    file: _Texts = ()
    key: _Text | None = Field(
        default=None, min_length=1, max_length=500
    )  # A step whose key is in a goal is not added again.


class Plan(_Part):
    """The steps of a goal that has yet to be proposed."""

    title: _Text = ""
    steps: tuple[Step, ...]
    budget: float | None = Field(default=None, gt=0, le=MOST_DOLLARS, strict=True)  # In US dollars.
    skipped: tuple[str, ...] = ()  # What its file has that is no step, and why.
    skipped_keys: tuple[str, ...] = ()  # Of its ticked items. A list that is all ticked is known by these.


def mistake(where: str, what: str, code: str = "bad_plan") -> Refusal:
    """Build the refusal of a whole plan."""
    return Refusal(code, f"{where}: {what} No goal was added.")


def step_mistake(name: str, what: str, code: str = "bad_plan", command_hint: str = "") -> Refusal:
    reason = mistake(f'Step "{one_line(name, MOST_NAME_CHARACTERS)}"', what).reason
    return Refusal(code, reason, command_hint=command_hint, step=name[:200])


def too_large(what: str) -> Refusal:
    return Refusal("too_long", f"The plan has more than {what}. No goal was added. Split it.")


def check_step_count(count: int) -> None:
    if count > MOST_STEPS:
        raise too_large(f"{MOST_STEPS:,} steps")


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def check_graph(plan: Plan) -> None:
    """Refuse a plan that is too large, or has a bad or repeated name, a wait for no step, or a cycle."""
    check_step_count(len(plan.steps))
    after: dict[str, tuple[str, ...]] = {}
    keys: set[str | None] = set()
    for step in plan.steps:
        if not step.name.strip() or step.name != one_line(step.name, MOST_NAME_CHARACTERS):
            raise step_mistake(step.name, f"a name is one line of 1 to {MOST_NAME_CHARACTERS} characters.")
        if re.fullmatch(ASSIGNMENT_ID, step.name):
            raise step_mistake(step.name, "that name would be taken for an assignment's id.")
        if step.name in after or (step.key and step.key in keys):
            raise step_mistake(step.name, f"another step has the same {'name' if step.name in after else 'key'}.")
        after[step.name] = step.after
        keys.add(step.key)
    for step in plan.steps:
        for name in step.after:
            if name not in after and not re.fullmatch(ASSIGNMENT_ID, name):
                hint = nearest(name, after) or f" The steps: {listed(after)}."
                raise step_mistake(step.name, f'it waits for "{one_line(name)}", which is no step.{hint}')
    try:
        in_running_order(after)
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = cycle if len(cycle) <= 8 else [*cycle[:4], "...", *cycle[-3:]]
        raise step_mistake(cycle[0], f"it waits for itself, in a cycle: {' after '.join(shown)}.") from None


def in_running_order(after: Mapping[str, tuple[str, ...]]) -> list[str]:
    """Order steps so that each comes after all that it waits for. Raises CycleError."""
    return [name for name in TopologicalSorter(after).static_order() if name in after]
