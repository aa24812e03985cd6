"""Word a goal for the owner: the question that proposes it, and its graph with the critical path and an estimate."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from statistics import median
from typing import NamedTuple

from coop_substrate.formats.names import listed
from coop_substrate.formats.text import counted, one_line
from coop_substrate.formats.times import format_duration, iso
from quartermaster.fold import Assignment
from quartermaster.journal.events import Deferred, GoalProposed
from quartermaster.ledger.acceptance import Stage
from quartermaster.ledger.goal_status import FINISHED, GoalStatus, StepStatus
from quartermaster.ledger.goals import dollars
from quartermaster.ledger.normals import FEWEST_SAMPLES, MOST_SAMPLES
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.ledger.status_text import local_time
from quartermaster.plans.plan import in_running_order

MOST_DRAWN = 40
_MOST_QUESTION_CHARACTERS = 1_700  # With its ending and options, that fits in a question's wording.
_WIDEST_MARGIN = 18


class Outlook(NamedTuple):
    """What is left of a goal."""

    critical_path: list[str]  # The longest chain of unfinished steps: by time if every pace is known, else by count.
    finish_at: str | None
    without_pace: list[str]  # The agents and teams that have finished too little for a pace to be learned.


def describe_terms(snapshot: Snapshot, request: Deferred) -> list[str]:
    """List all that a step sets beyond its agent and its request."""
    due = request.due_at and local_time(request.due_at, snapshot.now(), snapshot.config.timezone)
    terms = {
        "after": request.forerunners and listed(request.forerunners, 4),
        "project": request.project,
        "reviewer": request.reviewer,
        "check": request.check,
        "priority": request.priority,
        "expect": request.expect_minutes and format_duration(timedelta(minutes=request.expect_minutes)),
        "due": due,
        "value": request.value,
    }
    return [f"{name} {value}" for name, value in terms.items() if value]


def question_text(snapshot: Snapshot, proposal: GoalProposed) -> str:
    """Word the question that proposes a goal, with as many of its steps as fit."""
    budget = f" and a budget of {dollars(proposal.budget)}" if proposal.budget else ""
    text = f'Start {proposal.id}, "{proposal.title}", with {counted(len(proposal.steps), "step")}{budget}?'
    for number, step in enumerate(proposal.steps):
        terms = "; ".join([step.party, *describe_terms(snapshot, step)])
        if len(text + (more := f' {step.step} ({terms}): "{_gist(step.request, 200)}".')) > _MOST_QUESTION_CHARACTERS:
            return f"{text} And {len(proposal.steps) - number:,} more: qm goal show {proposal.id} --all"
        text += more
    return text


def _gist(request: str, most: int) -> str:
    """Shorten a request to a line. One that quotes somebody, as an issue's does, is known by the first quoted line."""
    opening, _, quotation = request[:2_000].partition("\n\n> ")
    if quotation:
        first_lines = [text.partition("\n")[0] for text in (opening, quotation)]
        return one_line(" … > ".join(first_lines), most)
    return one_line(request, most)


def _agents_of(snapshot: Snapshot, party: str) -> list[str]:
    """Return the nicks behind an agent's name, or behind "team ROOM"."""
    room = party.partition(" ")[2]
    return snapshot.team_of(room) or [] if room else [snapshot.roster.current(party)]


def _pace(snapshot: Snapshot, agents: list[str]) -> float | None:
    """Return the median seconds of these agents' latest done work, counting only while it was their turn."""
    took = [
        sum((wait.until - wait.since).total_seconds() for wait in work.waits)
        for agent in agents
        for nick in (agent, *snapshot.forebears(agent))
        for work in snapshot.ledger.closed(agent=nick).load(MOST_SAMPLES)
        if work.closed and work.closed.outcome == "done"
    ]
    return median(took) if len(took) >= FEWEST_SAMPLES else None


def _remaining_work(snapshot: Snapshot, step: StepStatus) -> list[tuple[str, float]]:
    """Return who has yet to work on an unfinished step, each with the seconds that it has had so far."""
    acceptance = step.acceptance
    stage, work, review = (acceptance.stage, acceptance.work, acceptance.review) if acceptance else (None, None, None)

    def so_far(assignment: Assignment | None) -> float:
        return (snapshot.now() - assignment.opened_at).total_seconds() if assignment and not assignment.closed else 0

    is_written = stage in (Stage.NEEDS_REVIEW, Stage.IN_REVIEW, Stage.TO_LAND, Stage.PUSHED)
    author = [] if is_written else [(work.party if work else step.planned.party, so_far(work))]
    reviewer = review.party if review and not review.closed else step.planned.reviewer
    return author + ([(reviewer, so_far(review))] if reviewer else [])


def outlook(snapshot: Snapshot, status: GoalStatus) -> Outlook:
    """Find a goal's critical path, and estimate its finish. Call it inside a transaction.

    The estimate is the longer of that path and the busiest agent's share of what is left.
    """
    left = {step.name: step for step in status.steps if step.state not in FINISHED}
    if status.state == "cancelled" or not left:
        return Outlook([], None, [])
    work = {name: _remaining_work(snapshot, step) for name, step in left.items()}
    agents = {party: _agents_of(snapshot, party) for party in {party for parts in work.values() for party, _ in parts}}
    pace = {party: _pace(snapshot, nicks) for party, nicks in agents.items()}
    without_pace = sorted(party for party, seconds in pace.items() if seconds is None)
    ends: dict[str, tuple[float, int]] = {}  # The seconds and the steps up to the end of each.
    previous: dict[str, str | None] = {}
    load: dict[str, float] = {}
    for name in in_running_order({name: step.planned.forerunners for name, step in left.items()}):
        previous[name] = max(
            filter(ends.__contains__, left[name].planned.forerunners), key=ends.__getitem__, default=None
        )
        seconds, count = ends.get(previous[name] or "", (0.0, 0))
        for party, so_far in () if without_pace else work[name]:
            seconds += (needed := max(0, (pace[party] or 0) - so_far))
            load[party] = load.get(party, 0) + needed / len(agents[party])
        ends[name] = seconds, count + 1
    path = [max(left, key=ends.__getitem__)]
    while earlier := previous[path[-1]]:
        path.append(earlier)
    finish = snapshot.now() + timedelta(seconds=max([ends[path[0]][0], *load.values()]))
    return Outlook(path[::-1], None if without_pace else iso(finish), without_pace)


def _as_a_tree(steps: list[StepStatus]) -> Iterator[tuple[str, str, StepStatus]]:
    """Yield each step below the last to run of those that it waits for, with the lines to draw before and under it."""
    after = {step.name: step.planned.forerunners for step in steps}
    depth: dict[str, int] = {}
    above: dict[str, str | None] = {}
    for name in in_running_order(after):
        above[name] = max((earlier for earlier in after[name] if earlier in after), key=depth.__getitem__, default=None)
        depth[name] = depth.get(above[name] or "", 0) + 1
    below: dict[str | None, list[StepStatus]] = defaultdict(list)
    for step in steps:
        below[above[step.name]].append(step)
    stack = [("", "", step) for step in reversed(below[None])]
    while stack:
        yield (entry := stack.pop())
        _, margin, step = entry
        for position, later in enumerate(reversed(below[step.name])):
            indent = margin if len(margin) >= _WIDEST_MARGIN else margin + ("│  " if position else "   ")
            stack.append((margin + ("├─ " if position else "└─ "), indent, later))


def draw(snapshot: Snapshot, status: GoalStatus, ahead: Outlook, *, whole: bool = False) -> str:
    """Draw a goal's graph, with each step's state. With `whole`, draw every step and its whole request."""
    goal, steps, critical = status.goal, status.steps, set(ahead.critical_path)
    # Of a large goal, those that are moving or stuck are shown first, then the next to come.
    telling = sorted(steps, key=lambda step: 2 if step.state in FINISHED else step.state in ("waiting", "proposed"))
    chosen = {step.name for step in (steps if whole else telling[:MOST_DRAWN])}
    shared = _shared_terms(snapshot, steps)
    lines = [f'{goal.id} "{goal.title}": {status.state.replace("_", " ")}. {_summary(status)}']
    lines += [f"Every step: {'; '.join(shared)}.", ""] if shared else [""]
    for branch, margin, step in _as_a_tree([step for step in steps if step.name in chosen]):
        lines.append(f"{'*' if step.name in critical else ' '} {branch}{_describe_step(snapshot, step, shared)}")
        if status.state == "proposed" or whole:
            text = step.planned.request.splitlines() if whole else [_gist(step.planned.request, 110)]
            lines += [f"  {margin}  : {line}" for line in text]
    if hidden := len(steps) - len(chosen):
        lines.append(f"  ... and {hidden:,} more: qm goal show {goal.id} --all")
    return "\n".join([*lines, "", *_footer(snapshot, status, ahead)]).rstrip()


def _shared_terms(snapshot: Snapshot, steps: list[StepStatus]) -> list[str]:
    """List the terms that several steps all have, which are said once."""
    first, *others = (describe_terms(snapshot, step.planned) for step in steps)
    return [term for term in first if others and all(term in terms for terms in others)]


def _describe_step(snapshot: Snapshot, step: StepStatus, shared: list[str]) -> str:
    work = step.acceptance.work if step.acceptance else None
    ids = " -> ".join(dict.fromkeys(filter(None, [step.id, step.acceptance and step.acceptance.id])))
    who = ", ".join(filter(None, [ids, work.party if work else step.planned.party]))
    terms = [term for term in describe_terms(snapshot, step.planned) if term not in shared]
    if step.state != "proposed":
        terms.insert(0, step.state.replace("_", " "))
    elif not step.planned.forerunners:
        terms.insert(0, "starts at once")
    return f"{step.name} ({who}): {'; '.join(terms)}".removesuffix(": ")


def _summary(status: GoalStatus) -> str:
    goal, states = status.goal, Counter(step.state.replace("_", " ") for step in status.steps)
    counts = "" if goal.is_proposed else ": " + ", ".join(f"{count:,} {state}" for state, count in states.items())
    spent = "" if goal.spent is None else f" Spent {dollars(goal.spent)}."
    return f"{counted(goal.steps, 'step')}{counts}.{spent}" + (
        f" Budget {dollars(goal.budget)}." if goal.budget else ""
    )


def _footer(snapshot: Snapshot, status: GoalStatus, ahead: Outlook) -> list[str]:
    lines, path = [], ahead.critical_path
    if path:
        names = path if len(path) <= 8 else [*path[:4], f"... {len(path) - 6:,} more ...", *path[-2:]]
        lines.append(f"Critical path (*): {' > '.join(names)}")
    if ahead.finish_at:
        at = local_time(ahead.finish_at, snapshot.now(), snapshot.config.timezone)
        condition = {"proposed": ", if it starts now", "needs_owner": ", if you answer now"}.get(status.state, "")
        lines.append(f"At its agents' usual pace it finishes at about {at}{condition}.")
    elif ahead.without_pace:
        lines.append(f"No finish estimate yet: too little past work by {listed(ahead.without_pace)}.")
    needs = [] if status.goal.is_proposed else status.needs
    lines += [f"Needs you: {need.id}, {one_line(need.text, 300)} -> {need.command}" for need in needs[:5]]
    return lines + ([f"And {len(needs) - 5:,} more: qm inbox"] if needs[5:] else [])
