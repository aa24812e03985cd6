"""The data of the page's Team view: that of `qm stats`, `qm team` and `qm doctor`, and the overview of karma."""

import shutil
from typing import Literal, NotRequired, cast

from typing_extensions import TypedDict

from coop_substrate.formats.names import is_team_room
from coop_substrate.roster.runtime_kinds import CLI_KINDS, CLI_PROGRAMS
from coop_substrate.runner.brakes import FLEET, paused_nicks
from coop_substrate.runtimes.program import search_path
from quartermaster.ledger import status_text
from quartermaster.overseer import Overseer
from quartermaster.results import AgentRow, FleetResult, Unreachable
from quartermaster.tools import registry
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.views.doctor import examine_agent
from quartermaster.views.lineage import lineages
from quartermaster.views.patrons import patrons
from quartermaster.views.stats import stats
from quartermaster.views.team import team
from quartermaster.web.cards import Step, step_row

LATEST = 50


class AgentFilter(ToolArguments):
    agent: Text | None = None


class OneAgent(ToolArguments):
    agent: Text


class Replies(TypedDict):
    median: float
    p90: float
    seconds: list[float]


class Normal(TypedDict):
    expect_minutes: float | None
    wording: str


class Pace(TypedDict):
    counted: int
    outcomes: dict[str, int]
    replies: Replies | None
    normal: Normal


class TeamMember(AgentRow):
    pace: Pace
    usage_text: str | None
    spend_per_day: float | None
    turns_per_hour: int | None


class Agents(TypedDict):
    agents: list[TeamMember]
    is_paused: bool
    brain_usage: str | None
    unreachable: list[Unreachable]


def agents(overseer: Overseer, wanted: AgentFilter) -> Agents:
    """List every agent or just one, each with its `pace`: statistics over its latest assignments."""
    fleet: FleetResult = registry.read(overseer, "fleet")
    figures = stats(overseer, wanted.agent, LATEST)
    paces = {row["nick"]: row for row in figures["agents"]}
    return {
        "agents": [_member(overseer, row, paces[row["nick"]]) for row in fleet["agents"] if row["nick"] in paces],
        "is_paused": FLEET in paused_nicks(overseer.home.coop),
        "brain_usage": figures["brain_usage"] and status_text.describe_usage(figures["brain_usage"]),
        "unreachable": fleet["unreachable"],
    }


def _member(overseer: Overseer, row: AgentRow, pace: Pace) -> TeamMember:
    member = overseer.roster.agent(row["nick"])
    return {
        **row,
        "pace": pace,
        "usage_text": status_text.describe_usage(row["usage"]) if row["usage"] else None,
        "spend_per_day": member.spend_per_day,
        "turns_per_hour": member.turns_per_hour,
    }


class Preset(TypedDict):
    name: str
    title: str
    is_installed: bool


class Addressees(TypedDict):
    """What the fields of a request can name."""

    agents: list[AgentRow]
    teams: list[str]
    checks: list[str]
    projects: list[str]
    presets: list[Preset]
    config_file: str


def addressees(overseer: Overseer) -> Addressees:
    """List each agent, each team room that is not also an agent's name, and the checks, projects and presets."""
    fleet: FleetResult = registry.read(overseer, "fleet")
    roster = overseer.roster
    return {
        "agents": [agent for agent in fleet["agents"] if not agent["heir"]],
        "teams": [
            room["name"]
            for room in fleet["rooms"]
            if is_team_room(room["name"]) and not roster.find(room["name"]) and len(roster.among(room["members"])) > 1
        ],
        "checks": list(overseer.config.checks),
        "projects": [project.name for project in roster.projects.values()],
        "presets": [
            {"name": name, "title": CLI_KINDS[name].title, "is_installed": bool(shutil.which(name, path=search_path()))}
            for name in CLI_PROGRAMS
        ],
        "config_file": overseer.home.config.name,
    }


class Finding(TypedDict):
    level: Literal["ok", "note", "problem"]
    check: str
    text: str
    fix: str | None  # As a command.
    steps: list[Step]  # The same, where the page may have a button for it.


class Findings(TypedDict):
    findings: list[Finding]


def doctor(overseer: Overseer, wanted: OneAgent) -> Findings:
    """Return what `qm doctor` finds about an agent, but for its work and its logs, which the page shows already."""
    found = [*examine_agent(overseer, overseer.roster.agent(wanted.agent), with_work=False)]
    with overseer.ledger.reading():
        rows = [
            finding.as_json() | {"steps": [step_row(overseer, step) for step in finding.steps]}
            for finding in found
            if finding.check != "log"
        ]
    return {"findings": cast(list[Finding], rows)}


class Task(TypedDict):
    agent: str
    number: int | None
    title: str
    priority: str
    closed: str | None
    blocked_on: str | None
    assignment: str | None
    assignment_outcome: NotRequired[str | None]
    path: str
    trouble: str | None


class UnreadableQueue(TypedDict):
    agent: str
    reason: str


class Queues(TypedDict):
    urgent: list[Task]
    blocked: list[Task]
    open: list[Task]
    finished: list[Task]
    mail_in_transit: dict[str, int]
    unreadable: list[UnreadableQueue]
    note: NotRequired[str]


def queues(overseer: Overseer) -> Queues:
    return cast(Queues, team(overseer))


class Generation(TypedDict):
    nick: str
    state: str
    retired_at: str | None


class Lineage(TypedDict):
    name: str
    generations: list[Generation]


class Lineages(TypedDict):
    lineages: list[Lineage]


def lineage(overseer: Overseer) -> Lineages:
    return cast(Lineages, lineages(overseer))


class Contribution(TypedDict):
    at: str
    unit: str | None
    earned: int


class PatronPage(TypedDict):
    nick: str
    model: str | None
    lineage: list[str]
    balance: int
    lifetime_earnings: int
    contributions: list[Contribution]
    will: dict[str, int]
    will_locked: bool


Bequest = TypedDict("Bequest", {"at": str, "from": str, "to": str, "amount": int})


class Patrons(TypedDict):
    pages: list[PatronPage]
    bequests: list[Bequest]
    note: NotRequired[str]


def patron_pages(overseer: Overseer) -> Patrons:
    return cast(Patrons, patrons(overseer))
