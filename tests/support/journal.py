"""A journal with some history in it, and ways to damage it."""

import hashlib

import pytest

from quartermaster.journal import schema


@pytest.fixture
def history(world):
    """Events: 1 owner_named, 2 intended, 3 opened, 4 intended, 5 opened, 6 heard, 7 closed."""
    world.ask("file the amber-fox receipts")
    world.ask("=SUM(A1)")
    world.wait(minutes=10)
    world.say("bee", "[a-2] progress: é")
    world.say("bee", "[a-1] done: 14 filed")
    world.row()
    return world


def tamper(world, statement, rechain=False):
    for name in schema.GUARDS:
        world.sql(f"DROP TRIGGER {name}")
    world.sql(statement)
    previous = ""
    for row in world.sql("SELECT seq, at, kind, coalesce(stream, ''), actor, data FROM events") if rechain else []:
        previous = hashlib.sha256("\n".join(map(str, [previous, *row])).encode()).hexdigest()
        world.sql("UPDATE events SET hash = ? WHERE seq = ?", previous, row[0])
    for name in schema.GUARDS:
        world.sql(schema.guard_sql(name))


def fault(world, *arguments):
    result = world.json("journal", "verify", *arguments, status=1)
    return result["code"], result["seq"]
