"""Rooms' shortcuts, made every few lines: an inbox that has skipped a finished job never runs it again."""

from unittest.mock import patch

from coop_substrate.inbox import finished_work, shortcut
from simulation import cast
from simulation.part import Part
from simulation.record import TEAM, require


class Shortcuts(Part):
    STEPS = {"jobs_are_finished": 6, "skipped_jobs_are_lost": 3}
    NEEDS = ("runners", "wipes", "backups")

    @property
    def runners(self):
        return self.fleet.part("runners")

    def stand_ins(self):
        smaller = {
            "quartermaster.ingest.catch_up.SHORTCUT_EVERY_LINES": 3,
            "coop_substrate.inbox.shortcut._RECENT": 1,
            "coop_substrate.inbox.shortcut.read": self._counted(shortcut.read, "shortcut taken"),
            "coop_substrate.inbox.finished_work.find_places": self._counted(
                finished_work.find_places, "skipped work looked up"
            ),
        }
        return smaller if self.is_on else {}

    def _counted(self, real, what):
        def counted(*given):
            if found := real(*given):
                self.fleet.note(what)
            return found

        return counted

    def jobs_are_finished(self):
        self._finish(self._ask())

    def _ask(self):
        """Give a few jobs to one launched agent or to the team, and return those that were opened."""
        name, before = self.random.choice([*self.runners.launched(), TEAM]), set(self.record.work)
        for _ in range(4):
            cast.owner_delegates(self.fleet, name=name)
        self.fleet.judge_events()
        return [work for work in self.record.open_work() if work.id not in before]

    def _finish(self, asked):
        """Let a few jobs run to their end, and return the ids of those of `asked` that are done."""
        for _ in range(6):
            for job in self.runners.side.running_jobs().values():
                job.exit(0, stdout="paid\n")
            self.runners.agents_catch_up()
        self.fleet.tick()
        return {work.id for work in asked if self.record.outcome_of(work.id) == "done"}

    def skipped_jobs_are_lost(self):
        """The inboxes are rebuilt, and then both the room and the journal lose the ends of some jobs."""
        self.runners.both_sides_catch_up()
        with patch.object(self.rooms, "calm", True):
            if not (self.rooms.are_healthy() and (asked := self._ask())):
                return
            self.fleet.part("backups").owner_backs_up()
            copy = self.rooms.copy_log(asked[0].room)
            done = self._finish(self.record.open_work())
            self.fleet.part("wipes").run_folder_is_deleted()
            self.runners.agents_catch_up()
            if self.random.random() < 0.5:
                self.rooms.remake(copy.room)
            else:
                self.rooms.rewind(copy, in_place=self.random.random() < 0.5)
            self.fleet.part("backups").owner_restores()
            agents, lines_then = set(self.record.home_rooms), len(self.record.lines)
            self._finish(asked), self._finish(asked)
            if agents == set(self.record.home_rooms):  # An heir's inbox is newer than the loss.
                again = sorted(done & self.runners.started_since(lines_then))
                require("shortcuts", not again, f"{again} ran again, though the inboxes were older than the loss")
            # Only the inboxes know that these ran, and a later step may delete them.
            self.runners.allow_again({id for id in done if not self.record.outcome_of(id)})
