"""The tables of the brakes' database, version by version. A released step is never edited."""

_SCHEMA_V2 = (
    """CREATE TABLE IF NOT EXISTS turns (
    id TEXT PRIMARY KEY, nick TEXT NOT NULL, kind TEXT NOT NULL, started REAL NOT NULL, ended REAL,
    depth INTEGER NOT NULL, origin TEXT NOT NULL, serving TEXT, cost REAL NOT NULL DEFAULT 0
) STRICT""",
    "CREATE INDEX IF NOT EXISTS turns_by_start ON turns (started)",
    "CREATE TABLE IF NOT EXISTS switches (nick TEXT PRIMARY KEY, paused INT NOT NULL, resumed REAL NOT NULL) STRICT",
    "CREATE TABLE IF NOT EXISTS trips (name TEXT PRIMARY KEY, teller TEXT, at REAL NOT NULL) STRICT",
    """CREATE TABLE IF NOT EXISTS exchanges (
    edge TEXT PRIMARY KEY, turns INTEGER NOT NULL, wrote TEXT NOT NULL, at REAL NOT NULL
) STRICT""",
)
_SCHEMA_V3 = (
    "ALTER TABLE turns ADD COLUMN workspace TEXT NOT NULL DEFAULT ''",  # The real path of its folder.
    "CREATE INDEX turns_by_agent ON turns (nick, started)",
    "CREATE INDEX turns_unended ON turns (ended, nick) WHERE ended IS NULL",
)
MIGRATIONS = ((), _SCHEMA_V2, _SCHEMA_V3)  # Version 1 had some of the tables of version 2.
