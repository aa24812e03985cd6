"""The steps from an empty file to today's inbox database. A released step is never edited; a change is a new step."""

from coop_substrate.rooms import bookmarks

_VERSION_2 = (
    *bookmarks.SCHEMA_V1,
    """CREATE TABLE IF NOT EXISTS lines (
    seq INTEGER PRIMARY KEY, room TEXT NOT NULL, line INTEGER NOT NULL, at TEXT NOT NULL, nick TEXT NOT NULL,
    tag TEXT NOT NULL, verb TEXT NOT NULL, body TEXT NOT NULL, mentions TEXT NOT NULL, whole INTEGER NOT NULL,
    waiting INTEGER NOT NULL
) STRICT""",
    "CREATE INDEX IF NOT EXISTS lines_by_tag ON lines (tag)",
    "CREATE INDEX IF NOT EXISTS lines_waiting ON lines (seq) WHERE waiting",
    "CREATE TABLE IF NOT EXISTS threads (tag TEXT PRIMARY KEY, room TEXT NOT NULL, ending TEXT) STRICT",
    "CREATE INDEX IF NOT EXISTS threads_open ON threads (ending) WHERE ending IS NULL",
    "CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT",
    """CREATE TABLE IF NOT EXISTS offers (
    seq INTEGER PRIMARY KEY, room TEXT NOT NULL, line INTEGER NOT NULL, key TEXT NOT NULL, tag TEXT NOT NULL,
    author TEXT NOT NULL, taker TEXT NOT NULL, declined TEXT NOT NULL, deferred_at REAL
) STRICT""",
    "CREATE INDEX IF NOT EXISTS offers_by_tag ON offers (tag)",
)
_VERSION_3 = (
    "ALTER TABLE threads ADD COLUMN state TEXT NOT NULL DEFAULT 'working'",
    "ALTER TABLE threads ADD COLUMN terms TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE threads ADD COLUMN latest_change TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE threads ADD COLUMN asked_at_line INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE offers ADD COLUMN terms TEXT NOT NULL DEFAULT ''",
    # Terms lines whose request has not been read yet, by that request's nonce.
    "CREATE TABLE early_terms (request TEXT PRIMARY KEY, line TEXT NOT NULL) STRICT",
    "UPDATE threads SET ending = 'hinted' WHERE ending = 'closed'",
    "UPDATE threads SET state = iif(ending = 'handover', 'unasked', 'closed') WHERE ending IS NOT NULL",
    """UPDATE threads SET state = coalesce((
    SELECT iif(verb IN ('queued', 'held', 'paused', 'blocked', 'stalled', 'idle'), verb, NULL) FROM lines
    WHERE tag = threads.tag AND verb NOT IN ('', 'chase') ORDER BY seq DESC LIMIT 1
), 'working') WHERE ending IS NULL""",
)
MIGRATIONS = ((), _VERSION_2, _VERSION_3)  # Version 1 had some of the tables of version 2.
