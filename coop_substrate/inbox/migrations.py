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
_VERSION_4 = (
    # A waiting line that asks for work has the rank of its thread's priority. Any other has none.
    "ALTER TABLE lines ADD COLUMN rank INTEGER",
    "ALTER TABLE threads ADD COLUMN rank INTEGER NOT NULL DEFAULT 2",
    *(
        f"""UPDATE threads SET rank = {rank} WHERE instr(replace(terms, ' ', ''), '"priority":"{priority}"')"""
        for priority, rank in (("urgent", 0), ("high", 1), ("low", 3))
    ),
    """UPDATE lines SET rank = coalesce((SELECT rank FROM threads WHERE tag = lines.tag), 2)
WHERE waiting AND tag != '' AND verb IN ('request', 'amend', 'answer', 'child')""",
    "CREATE INDEX lines_by_rank ON lines (waiting, rank) WHERE waiting",
    "DROP INDEX lines_by_tag",
    "CREATE INDEX lines_by_tag ON lines (tag, waiting)",
    "CREATE INDEX threads_not_queued ON threads (ending) WHERE ending IS NULL AND state != 'queued'",
    """CREATE INDEX threads_held ON threads (ending) WHERE ending IS NULL AND instr(terms, '"hold"')""",
    """CREATE INDEX threads_in_projects ON threads (ending) WHERE ending IS NULL AND instr(terms, '"project"')""",
)
MIGRATIONS = ((), _VERSION_2, _VERSION_3, _VERSION_4)  # Version 1 had some of the tables of version 2.
