"""Restored backups: no id is reused, and what the rooms still hold comes back."""

import os
import shutil
from copy import deepcopy

from quartermaster.journal.backup import backup
from simulation import cast
from simulation.part import Part
from simulation.record import require


class Backups(Part):
    STEPS = {"owner_backs_up": 3, "owner_restores": 3}

    def __init__(self, fleet):
        super().__init__(fleet)
        self._file, self._saved = fleet.home.path / "backup.db", None
        self._given_to = {}  # By id, the request. This alone does not go back.
        self._ended = {}  # By id, the tagged last word that closed it.

    def _mirrors(self):
        return [(one, name) for one in (self.fleet, self.record, *self.fleet.parts) for name in one.JOURNALLED]

    def owner_backs_up(self):
        self._file.unlink(missing_ok=True)
        backup(self.fleet.overseer.journal, self._file)
        self._saved = self._copied([getattr(one, name) for one, name in self._mirrors()])

    def _copied(self, mirrors):
        return deepcopy(mirrors, {id(line): line for line in self.record.lines})

    def owner_restores(self):
        """As the manual says to."""
        if not self._saved:
            self.owner_backs_up()
            return
        self.fleet.note("backup restored")
        self.fleet.overseer.close()
        for name in (f"{self.fleet.home.journal}-{ending}" for ending in ("wal", "shm")):
            if os.path.exists(name):
                os.remove(name)
        shutil.copyfile(self._file, self.fleet.home.journal)
        for (one, name), saved in zip(self._mirrors(), self._copied(self._saved), strict=True):
            setattr(one, name, saved)
        self.record.restores += 1
        self.record.news += 1
        self.fleet.start()
        for part in self.fleet.parts:
            part.restored()
        if self.random.random() < 0.6:  # Before a look has caught up.
            cast.owner_delegates(self.fleet)

    def _give(self, id, request):
        wish = self.record.wish_of(id, request)
        first = self._given_to.setdefault(id, wish)
        is_tried_again = wish.occasion and wish.occasion == first.occasion
        require("backups", first is wish or is_tried_again, f"{id} was given out again", request)

    def event(self, kind, id, data):
        if kind in ("deferred", "intended", "opened"):
            self._give(id, data["request"])
        elif kind == "closed" and data["outcome"] in ("done", "failed"):
            line, work = self.record.copies_of(data["message"])[0], self.record.work[id]
            if line.verb and not (work.has_check or (work.wish.review_of and line.verb == "done")):
                self._ended[id] = line

    def stepped(self):
        for id, line in self._ended.items() if self.record.restores else ():
            asked = self.record.requests[id]
            if len(asked) == 1 and asked[0].to == line.nick and all(map(self.record.still_stands, (asked[0], line))):
                if line.room in self.rooms.read_to_end and not getattr(self.record.work.get(id), "changes", 0):
                    require("backups", self.record.outcome_of(id), f"{id} is open again, after its last word", line)
