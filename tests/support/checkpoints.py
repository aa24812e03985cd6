"""What the tests of checkpoints share: an auditor's check, and a journal's tree computed without the index."""

from quartermaster.checkpoints import merkle
from quartermaster.checkpoints.signing import public_key
from quartermaster.journal.events import GapNoticed


def audit(world, *more, against=None, key=None, status=0):
    """Run `qm journal verify`, by default against the home's own checkpoints and its latest key."""
    key = key or public_key(world.overseer)
    against = against or world.home.checkpoints
    return world.json("journal", "verify", "--checkpoint", str(against), "--key", str(key), *more, status=status)


def leaves(world):
    return [bytes.fromhex(digest) for (digest,) in world.sql("SELECT hash FROM events ORDER BY seq")]


def true_root(world):
    return merkle.root(leaves(world))


def add_events(world, count=1):
    """Append events of which no two are alike."""
    with world.overseer.ledger.writing():
        for _ in range(count):
            world.wait(seconds=1)
            world.overseer.ledger.record(None, "quartermaster", GapNoticed(since="2026-01-01T09:00:00.000Z"))


def back_up(world, name="backup.db"):
    return world.qm.as_owner("journal_backup", file=str(world.path.parent / name))["file"]
