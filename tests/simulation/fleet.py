"""One seeded fleet: a real home, a fake clock, and steps drawn at random."""

import json
import os
import random
import tempfile
from collections import Counter, deque
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from unittest.mock import patch

import typer
from support import owner

from coop_substrate.formats.errors import Refusal
from coop_substrate.membership.enrol import add_member
from quartermaster.audit.verify import verify
from quartermaster.cli.frame import Call
from quartermaster.desk.full_tick import full_tick
from quartermaster.home.create import create_home
from quartermaster.home.paths import Home
from quartermaster.overseer import Overseer
from quartermaster.tick.sweep import sweep
from quartermaster.tools import registry
from simulation import accidents, cast, rules
from simulation.answers import Answers
from simulation.backups import Backups
from simulation.chains import Chains
from simulation.checks import Checks
from simulation.children import Children
from simulation.faulty_rooms import FaultyRooms
from simulation.gates import Gates
from simulation.goals import Goals
from simulation.heirs import Heirs
from simulation.karma import Karma
from simulation.movers import Movers
from simulation.record import HOME_ROOMS, OWNER, Record, require
from simulation.reviews import Relapses, Reviews
from simulation.runners import Runners
from simulation.schedules import Schedules
from simulation.shortcuts import Shortcuts

STEPS_A_DAY = 20
DAYS_A_FLEET = 5
_FEATURES = (Gates, Chains, Schedules, Heirs, Karma, Checks, Backups, Runners, Movers)
# They draw last, so that a seed keeps its earlier parts.
_LATER = (Answers, Reviews, Goals, Children, Relapses, Shortcuts)
PARTS = {part.__name__.lower(): part for part in (*_FEATURES, *accidents.Accident.__subclasses__(), *_LATER)}
_SCRATCH = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # Where fsync costs nothing.


class Crash(BaseException):
    """No handler of the product's catches it. Locks and open transactions end, as they would with the process."""


class _Overseer(Overseer):
    def __init__(self, fleet):
        self.rooms, self.far_agents = fleet.rooms, dict
        super().__init__(fleet.home, now=lambda: fleet.now)

    def _open_rooms(self):
        self.rooms.take_up(self.roster)


class Fleet:
    JOURNALLED = ("_checked_seq",)

    def __init__(self, seed, folder, parts):
        self.random, self.record, self.home = random.Random(seed), Record(), Home(folder)
        self.now = datetime(2026, 3, 2, 9, tzinfo=UTC)
        self.steps, self.tally, self.trail = 0, Counter(), deque(maxlen=60)
        self.owner_is_acting, self.owner_has_acted, self.tempers = False, False, {}
        self.may_change = set()  # Agents' files that a retirement in this step has a right to.
        self._fuse, self._checked_seq, self._news_when_last_read = None, 0, None
        self.chosen = {*parts, *(needed for name in parts for needed in PARTS[name].NEEDS)}
        self._found()
        self.rooms = FaultyRooms(self)
        self.parts = [part(self) for part in sorted(PARTS.values(), key=lambda part: not part.JUDGES_FIRST)]
        self._weights = {partial(step, self): weight for step, weight in _STEPS.items()}
        for part in self.parts:
            steps = part.STEPS if part.is_on else {}
            self._weights |= {partial(getattr(type(part), name), part): weight for name, weight in steps.items()}
        self.start()

    def part(self, name):
        return next(part for part in self.parts if part.name == name)

    def close(self):
        for part in self.parts:
            part.close()
        self.overseer.close()

    def _found(self):
        create_home(self.home, OWNER, "UTC")
        with self.home.config.open("a") as config:
            config.write('\n[brain]\nkind = "api"\nmodel = "openai:stand-in"\napi_key = "env:NEVER_READ"\n')
            config.write('\n[checks]\ntests = "false"\n')
        (self.home.path / "work").mkdir()
        (self.home.path / "work/notes.md").write_text("bee's own\n")
        program = {"runtime": "command", "command": "touch ran", "dir": "work"}
        own = {"bee": program, "ant": {"expect": "45m", **(program if "runners" in self.chosen else {})}}
        for nick, room in HOME_ROOMS.items():
            add_member(self.home.coop, nick, {"room": room, **own.get(nick, {})})
        self._watch_agents_files()

    def _watch_agents_files(self):
        patterns = ("work", "work/*", "coop/coop.toml", "coop/mail", "coop/homes/**/*")
        self._agents_files = [str(path) for pattern in patterns for path in self.home.path.glob(pattern)]
        for path in self._agents_files:
            os.utime(path, (0, 0))  # Any write, and any new file in a folder, now shows.

    def start(self):
        self.overseer = _Overseer(self)
        journal = self.overseer.journal
        writing = journal.writing

        @contextmanager
        def writing_that_may_crash():
            with writing():
                yield
                self.may_crash()
            self.may_crash()

        journal.writing = writing_that_may_crash

    def note(self, what):
        self.tally[what] += 1
        self.trail.append(f"step {self.steps}, {self.now:%d %H:%M:%S}: {what}")
        return what

    def may_crash(self):
        """Called before each read, and on both sides of each post and each commit."""
        if self._fuse is not None:
            self._fuse -= 1
            if self._fuse < 0:
                raise Crash

    def act(self, action, *, as_owner=False):
        """Run the product, perhaps into a crash. A refusal or a crash is a result that is not ok."""
        self.record.news += 1
        self.owner_is_acting = self.owner_has_acted = as_owner
        self._fuse = self.random.randrange(22) if not self.rooms.calm and self.random.random() < 0.25 else None
        try:
            return action(self.overseer)
        except Refusal as refusal:
            assert not refusal.code.startswith("journal_"), refusal.reason
            self.trail.append(f"  refused: {refusal.reason}")
            return refusal.as_result()
        except Crash:
            self.note("crash")
            self.overseer.close()
            self.start()
            return {"ok": False}
        finally:
            self._fuse, self.owner_is_acting = None, False

    def run_command(self, command, *arguments, may_crash=True):
        """Run one of `qm`'s commands as the owner, and return its result."""

        def run(overseer):
            results = []
            call = Call(None, as_json=True, opened=None)
            call.overseer, call.answer = lambda: overseer, lambda result, _: results.append(result)
            with suppress(typer.Exit):
                command(call, *arguments)
            return results[0]

        with patch.object(self.rooms, "calm", self.rooms.calm or not may_crash):
            return self.act(run)

    def live_a_day(self):
        self.tempers = {nick: self.random.choice(cast.TEMPERS) for nick in self.record.home_rooms}
        # Steps come in bursts, so that there are both races and gaps.
        shares = [self.random.random() ** 4 for _ in range(STEPS_A_DAY)]
        for share in shares:
            self.steps += 1
            self.now += timedelta(seconds=round(86_400 * share / sum(shares)))
            self.rooms.posts.clear()
            self.rooms.land_what_is_due()
            step = self.random.choices(list(self._weights), list(self._weights.values()))[0]
            self.note(step.func.__name__.replace("_", " "))
            step()
            self._check()
        self.tally["fleet-days"] += 1

    def tick(self):
        for part in self.parts:
            part.ticking()
        result = self.act(full_tick)
        self.judge_events()
        for part in self.parts:
            part.ticked(result)

    def owner_does(self, action, **given):
        self.act(lambda overseer: owner.does(overseer, action, **given), as_owner=True)
        self.judge_events()

    def follow_up(self, id, text, amend=False):
        self.record.follow_ups[id] = text
        self.act(lambda overseer: owner.does(overseer, "follow_up", id=id, text=text, amend=amend))

    def sweep(self):
        self.act(sweep)

    def room_fails(self):
        room, rooms = self.random.choice([room for room in self.record.makings if room != "elders"]), self.rooms
        harms = {
            "room vanished": rooms.vanish,
            "room re-made": rooms.remake,
            "room unreadable": rooms.unreadable.add,
            "line replayed": rooms.copy_a_line,
        }
        harms[self.note(self.random.choice(list(harms)))](room)
        self.record.news += 1

    def rooms_return(self):
        for room in self.record.makings:
            self.rooms.mend(room)
        self.record.news += 1

    def clock_jumps(self):
        way = self.note(self.random.choice(["clock set back", "clock set forward"]))
        self.now += timedelta(minutes=self.random.choice([1, 60, 600, 2_000])) * (-1 if "back" in way else 1)

    def lull(self):
        """Once the tick has nothing left to do, more ticks and sweeps leave no trace."""
        self.rooms.calm = True
        for _ in range(12):
            before = self._footprint()
            self.tick()
            self.part("runners").agents_catch_up()
            self.sweep()
            if self._footprint() == before:
                break
        self.judge_events()
        for part in self.parts:
            part.at_rest()
        if not self.record.open_work() and not any(part.has_a_timer() for part in self.parts):
            self.now += timedelta(hours=self.random.randint(1, 5))
            self.tick()
            self.sweep()
        require(7, self._footprint() == before, "ticks and sweeps go on costing with no news", self.rooms.posts[-3:])
        self.rooms.calm = False

    def come_to_rest(self):
        """A last step, so that whatever was left undone shows."""
        self.steps += 1
        self.rooms_return()
        self.lull()
        self._check()

    def _footprint(self):
        return len(self.record.lines), self.record.model_calls, self.overseer.journal.head().seq

    def judge_post(self, line):
        self.judge_events()
        self.trail.append(f"  posts in {line.room}: {line.text[:90]!r}")
        rules.check_post(line)
        for part in self.parts:
            part.post(line)

    def judge_events(self):
        query = "SELECT seq, kind, stream, data FROM events WHERE seq > ? ORDER BY seq"
        for seq, kind, id, data in self.overseer.journal.db.execute(query, (self._checked_seq,)).fetchall():
            self._checked_seq = seq
            self.tally[f"event {kind}"] += 1
            data = json.loads(data)
            message = data.get("message") or {}
            self.trail.append(f"  {id or ''} {kind} {message.get('citation', '')} {message.get('text', '')[:60]!r}")
            rules.check_event(self.record, kind, id, data)
            for part in self.parts:
                part.event(kind, id, data)

    def _check(self):
        record, rooms = self.record, self.rooms
        # Looking catches up. Some looks find the rooms out of reach, so that unread lines meet the next step.
        rooms.blind = self.random.random() < 0.4
        rooms.read_to_end.clear()
        rooms.refused.clear()
        before = self._footprint()
        bound = self.random.choice([{}, {}, {}, {"limit": 2}, {"window": 12}])
        listing = registry.read(self.overseer, "assignments", **bound)
        after, had_news = self._footprint(), record.news != self._news_when_last_read
        self.judge_events()
        require(7, after[:2] == before[:2] and (had_news or after == before), "a look cost something", before, after)
        if not rooms.blind:
            self._news_when_last_read = record.news
        rooms.blind = False
        rules.check_nothing_is_missed(record, rooms.read_to_end)
        rules.check_listing(record, listing, self.now, rooms)
        touched = [path for path in self._agents_files if not os.path.exists(path) or os.stat(path).st_mtime]
        for path in touched:
            place = "/".join(os.path.relpath(path, self.home.path).split("/")[:3])
            require(6, place in self.may_change, "an agent's files were changed", path)
        if self.may_change:
            self.may_change.clear()
            self._watch_agents_files()
            self.overseer.refresh()
        for part in self.parts:
            part.stepped()


_STEPS = {
    cast.agent_acts: 36,
    cast.owner_delegates: 13,
    cast.owner_follows_up: 5,
    cast.owner_closes: 4,
    cast.owner_reassigns: 4,
    cast.owner_talks: 2,
    Fleet.tick: 16,
    Fleet.sweep: 2,
    Fleet.lull: 1,
    Fleet.room_fails: 5,
    Fleet.rooms_return: 9,
    Fleet.clock_jumps: 3,
}


def parts_of(seed):
    """About a third of them, on dice of their own."""
    dice = random.Random(f"parts {seed}")
    return [name for name in PARTS if dice.random() < 0.35]


def simulate(seed, days=DAYS_A_FLEET, parts=None):
    """How often each thing happened. Whatever goes wrong is raised with the seed and the last steps."""
    parts = parts_of(seed) if parts is None else parts
    with ExitStack() as stack:
        fleet = Fleet(seed, stack.enter_context(tempfile.TemporaryDirectory(dir=_SCRATCH)), parts)
        stack.callback(fleet.close)
        brain = partial(cast.hostile_brain, fleet)
        stack.enter_context(patch("quartermaster.desk.brains.model._model", lambda kind: brain))
        for part in fleet.parts:
            for name, stand_in in part.stand_ins().items():
                stack.enter_context(patch(name, stand_in))
        try:
            for _ in range(days):
                fleet.live_a_day()
            if parts:
                fleet.come_to_rest()
            verdict = verify(fleet.overseer.journal)
            assert verdict["ok"], verdict
        except Exception as error:
            again = " ".join([f"--seed {seed} --days {days} --parts", *parts])
            error.add_note("\n".join(fleet.trail))
            error.add_note(f"Seed {seed}. To run it again: python -m simulation {again}")
            raise
        return fleet.tally + Counter(steps=fleet.steps)
