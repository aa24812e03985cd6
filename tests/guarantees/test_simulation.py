"""Short runs of what `make soak` does at length, and proof that its checks can fail."""

import itertools
import shutil
import subprocess
import sys
from collections import Counter
from datetime import datetime

import pytest
from simulation import breaks, full_disk, kills, landing_kills
from simulation.fleet import PARTS, parts_of, simulate
from simulation.record import Broken
from support.world import REPO, needs

from coop_substrate.protocol import lifecycle
from coop_substrate.protocol.lifecycle import Role, State, Verb
from quartermaster.fold import Assignment
from quartermaster.ingest import interpret
from quartermaster.ingest.outcome import PendingEvent
from quartermaster.journal.events import Opened, Sent
from quartermaster.ledger import status_text
from quartermaster.tick import sweep, tick
from quartermaster.tools import delegate


def test_a_few_fleets_keep_the_seven_rules_through_every_fault():
    tally = sum((simulate(seed, parts=()) for seed in range(3)), Counter())
    faults = {"post dropped", "post delayed", "post doubled", "room vanished", "room re-made", "crash"}
    faults |= {"slow agent", "lying agent", "stopped agent", "clock set back", "clock set forward"}
    reached = {"brain's call refused", "event claimed", "event deferred", "event handed_over", "event closed"}
    assert not (faults | reached) - set(tally)


# For each part: what its fleets must come upon.
REACHED = {
    "gates": {"event question_answered", "event question_expired", "agent answers itself"},
    "chains": {"event deferred", "event dropped"},
    "schedules": {"event schedule_skipped", "event schedule_removed"},
    "heirs": {"event retired"},
    "karma": {"event karma_moved", "event karma_noted"},
    "checks": {"check passed", "check failed", "check not run"},
    "backups": {"backup restored"},
    "runners": {"job printed", "job failed", "job replied", "job interrupted", "both sides compared"},
    "movers": {"doctor asked", "event deferred"},
    "answers": {
        *(f"{what} races an answer" for what in ("a new question", "an amendment", "a reassignment")),
        *("words delivered", "words refused as out of date", "a reply answered its question"),
    },
    "reviews": {
        *(f"review ended with {ending}" for ending in ("approve", "reject", "no verdict")),
        *(f"owner's decision: {word}" for word in ("approve", "reject", "skip", "reviewer")),
        *(f"step started after {what}" for what in ("several", "a review", "a rework", "a skip")),
        *("work sent back", "last round rejected", "owner retried", "owner dropped what waited"),
        *("step started on the owner's word", "unaccepted work had its mover sought", "crash"),
    },
    "goals": {
        *("goal started", "goal done", "goal cancelled", "goal taken up after a restore", "goal's step cancelled"),
        *("goal's step passed to an heir", "goal's step asked by a restored journal"),
    },
    "shortcuts": {"shortcut taken", "skipped work looked up", "skipped jobs are lost"},
    "children": {
        "child asked",
        "grandchild asked",
        "child refused",
        "child reported",
        "child cancelled with its parent",
    },
}
ALONG_WITH = {"goals": ["heirs"]}


@pytest.mark.slow
@pytest.mark.parametrize("part", REACHED)
def test_fleets_with_one_part_reach_into_it_and_break_nothing(part):
    unreached = set(REACHED[part])
    for seed in range(20):
        if not (unreached := unreached - set(simulate(seed, parts=[part, *ALONG_WITH.get(part, ())]))):
            break
    assert unreached == set()


@pytest.mark.slow
@pytest.mark.parametrize("part", [part for part in PARTS if part not in REACHED])
@pytest.mark.lengthy
def test_several_fleets_survive_an_accident(part):
    for seed in range(6):
        simulate(seed, parts=[part])


def test_every_part_is_drawn_by_some_fleet():
    assert {part for seed in range(50) for part in parts_of(seed)} == set(PARTS)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [31, 147], ids=["a claim meets a reassignment", "a request arrives late"])
@pytest.mark.lengthy
def test_fleets_that_reach_rare_orders_of_events(seed):
    assert simulate(seed, parts=())["event reassign_ordered"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(207, id="an old order is read again"),
        pytest.param(323, id="a request to retire is lost"),
        pytest.param(567, id="a retirement is cut short, and its note is lost"),
        pytest.param(710, id="work is accepted between two retirements"),
    ],
)
@pytest.mark.lengthy
def test_fleets_that_reach_rare_accidents(seed):
    later = ("answers", "reviews", "goals", "children", "relapses", "shortcuts")
    parts = [part for part in parts_of(seed) if part not in later]
    assert simulate(seed, parts=parts)["fleet-days"] == 5


@pytest.mark.slow
@pytest.mark.lengthy
def test_a_seed_gives_the_same_run_again():
    parts = list(PARTS)
    assert simulate(7, days=2, parts=parts) == simulate(7, days=2, parts=parts)


def believe_a_forged_request(patch):
    real = interpret._from_unverified

    def unverified(snapshot, message, said):
        if said.verb == "request" and not snapshot.ledger.find(said.tag):
            opened = Opened(agent=said.mentions[0], room=message.room, request=said.body, message=message)
            return [PendingEvent(said.tag, message.nick, opened)]
        return real(snapshot, message, said)

    patch.setattr(interpret, "_from_unverified", unverified)


def close_on_any_word(patch):
    patch.setitem(lifecycle._NEXT, (State.WORKING, Role.ASSIGNEE, Verb.PROGRESS), State.CLOSED)


def let_our_own_posts_reset_silence(patch):
    def apply(self, event):
        real(self, event)
        if isinstance(event.data, Sent):
            self.heard_at = datetime.fromisoformat(event.at)

    real = Assignment.apply
    patch.setattr(Assignment, "apply", apply)


def pass_the_record_off_as_seen(patch):
    real = status_text.row
    patch.setattr(status_text, "row", lambda *given, observed: real(*given, observed=True))


def guess_at_names(patch):
    real = delegate.resolve_addressee
    patch.setattr(delegate, "resolve_addressee", lambda overseer, name: real(overseer, "bee" if "be" in name else name))


def tidy_an_agents_notes(patch):
    patch.setitem(tick._DUTIES, "(notes)", lambda overseer, _: (overseer.home.path / "work/notes.md").write_text(""))


def report_every_sweep(patch):
    numbers = itertools.count()
    patch.setattr(sweep, "_keys", lambda report: {str(next(numbers))})


BREAKS = {
    1: believe_a_forged_request,
    2: close_on_any_word,
    3: let_our_own_posts_reset_silence,
    4: pass_the_record_off_as_seen,
    5: guess_at_names,
    6: tidy_an_agents_notes,
    7: report_every_sweep,
}
FIRST_SEEDS = {1: 1, 7: 1}  # Earlier ones don't meet the break.


@pytest.mark.slow
@pytest.mark.parametrize("rule", BREAKS)
@pytest.mark.lengthy
def test_a_deliberate_break_is_caught_under_its_rule_with_its_seed(rule, monkeypatch):
    BREAKS[rule](monkeypatch)
    with pytest.raises(Broken) as caught:
        for seed in range(FIRST_SEEDS.get(rule, 0), 10):
            simulate(seed, parts=())
    assert caught.value.rule == rule and f"--seed {seed} " in caught.value.__notes__[-1]


@pytest.mark.slow
@pytest.mark.parametrize("damage", breaks.ALL, ids=lambda damage: damage.name)
@pytest.mark.lengthy
def test_a_deliberate_break_in_a_part_is_caught_by_that_parts_oracle(damage, monkeypatch):
    damage.do(monkeypatch)
    with pytest.raises(Broken, match=damage.complaint) as caught:
        for seed in range(damage.first_seed, damage.first_seed + 60):
            simulate(seed, parts=damage.parts or [damage.part])
    assert caught.value.rule == damage.part


@pytest.mark.slow
def test_sigkills_under_load_lose_and_double_nothing(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(REPO / "tests"))  # It forks, so it gets a process with no threads.
    ran = subprocess.run([sys.executable, "-m", kills.__name__, "--kills", "10"], capture_output=True, text=True)
    assert ran.returncode == 0 and " 2  kills of qm up" in ran.stdout, ran.stderr


@pytest.mark.slow
def test_sigkills_while_changes_are_made_and_landed_lose_and_double_nothing(tmp_path):
    assert landing_kills.survive(tmp_path, kills=2)["changes landed"]


@pytest.mark.slow
def test_a_full_disk_under_delegations_replies_and_ticks_loses_and_doubles_nothing(monkeypatch, tmp_path):
    probe = [*full_disk.ON_A_SMALL_DISK, tmp_path, "true"]
    needs(shutil.which("unshare") and subprocess.run(probe).returncode == 0, "a private tmpfs")
    monkeypatch.setenv("PYTHONPATH", str(REPO / "tests"))
    ran = subprocess.run([sys.executable, "-m", full_disk.__name__], capture_output=True, text=True)
    assert ran.returncode == 0 and " 60  closed" in ran.stdout, ran.stderr
