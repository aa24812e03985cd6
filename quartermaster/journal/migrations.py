"""The migrations from an empty file to today's format. A released step is never edited; a change is a new step.

Steps create only the tables that store facts. Indexes and views follow from the events, so they are rebuilt afterwards.
"""

import sqlite3

from sqlite_utils import Database, Migrations

from coop_substrate.rooms import bookmarks
from quartermaster.journal import schema

_steps = Migrations("quartermaster")


@_steps()
def format_1(db: Database) -> None:
    db.create_table(
        "events",
        {"seq": int, "at": str, "kind": str, "stream": str, "actor": str, "data": str, "hash": str},
        pk="seq",
        not_null={"at", "kind", "actor", "data", "hash"},
        strict=True,
    )
    db.create_table("marks", {"name": str, "value": str}, pk="name", not_null={"value"}, strict=True)
    for statement in (
        "CREATE INDEX events_by_stream ON events (stream) WHERE stream IS NOT NULL",
        "CREATE INDEX home_events_by_kind ON events (kind) WHERE stream IS NULL",
        *map(schema.guard_sql, schema.GUARDS),
        *bookmarks.SCHEMA_V1,
        f"PRAGMA application_id = {schema.APPLICATION_ID}",
        "PRAGMA user_version = 1",
    ):
        db.execute(statement)


@_steps()
def format_4(db: Database) -> None:
    """Have each room that holds a judged close restated once, since those closes had no line of their own."""
    db.execute("INSERT OR REPLACE INTO marks SELECT 'announced_through', coalesce(max(seq), 0) FROM events")
    db.execute(
        """INSERT OR REPLACE INTO marks
        SELECT 'restate ' || lower(json_extract(data, '$.message.room')) || ' ', substr(hash, 1, 20) FROM events
        WHERE kind = 'closed' AND json_extract(data, '$.outcome') != 'cancelled'
            AND (json_extract(data, '$.judged_by') IS NOT NULL OR json_extract(data, '$.outcome') = 'declined')"""
    )


def migrate(connection: sqlite3.Connection) -> None:
    _steps.apply(Database(connection, execute_plugins=False))
