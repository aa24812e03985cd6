"""The journal file's format: its version, the guards on its events, and the views for auditors."""

FORMAT_VERSION = 6
APPLICATION_ID = 0x514D4A4C  # "QMJL"

# Marks that a migration sets too.
ANNOUNCED_THROUGH = "announced_through"  # No close up to this seq gets a `closed` line of its own.
RESTATE_MARK = "restate "  # Then a room in lower case, a space, and an id or nothing.

# Refusing any seq but the next is what stops INSERT OR REPLACE, which skips DELETE triggers.
GUARDS = {
    "events_are_never_changed": "BEFORE UPDATE ON events",
    "events_are_never_deleted": "BEFORE DELETE ON events",
    "events_go_at_the_end": "BEFORE INSERT ON events WHEN NEW.seq != (SELECT coalesce(max(seq), 0) + 1 FROM events)",
}


def guard_sql(name: str) -> str:
    return f"CREATE TRIGGER {name} {GUARDS[name]} BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END"


# The views read `events` alone, so they are right whatever state the indexes are in.
VIEWS = {
    "messages": """
SELECT seq, stream AS assignment, kind,
    json_extract(data, '$.message.at') AS said_at,
    json_extract(data, '$.message.nick') AS nick,
    json_extract(data, '$.message.trust') AS trust,
    json_extract(data, '$.message.text') AS text,
    json_extract(data, '$.message.citation') AS citation
FROM events WHERE json_extract(data, '$.message.citation') IS NOT NULL""",
    "assignments": """
SELECT opened.stream AS id,
    coalesce((SELECT iif(kind = 'claimed', json_extract(data, '$.message.nick'), json_extract(data, '$.agent'))
        FROM events WHERE stream = opened.stream AND (kind IN ('opened', 'claimed', 'handed_over')
            OR (kind = 'released' AND json_extract(data, '$.was_taker')))
        ORDER BY seq DESC LIMIT 1),
        iif(json_extract(closed.data, '$.outcome') != 'cancelled', json_extract(closed.data, '$.message.nick'), NULL)
    ) AS agent,
    json_extract(opened.data, '$.request') AS request,
    json_extract(opened.data, '$.message.at') AS opened_at,
    opened.actor AS asked_by,
    (SELECT json_extract(iif(kind = 'handed_over' AND json_extract(opened.data, '$.expect_source') IS NOT 'delegation'
            OR kind = 'claimed' AND json_extract(opened.data, '$.expect_minutes') IS NULL, data, opened.data),
            '$.expect_minutes')
        FROM events WHERE stream = opened.stream AND (kind IN ('opened', 'claimed')
            OR (kind = 'handed_over' AND json_extract(data, '$.why') != 'retirement')
            OR (kind = 'released' AND json_extract(data, '$.was_taker')))
        ORDER BY seq DESC LIMIT 1) AS expect_minutes,
    json_extract(opened.data, '$.due_at') AS due_at,
    (SELECT max(json_extract(data, '$.message.at')) FROM events
        WHERE stream = opened.stream AND seq <= coalesce(closed.seq, seq)
            AND (kind = 'heard' OR (kind = 'closed' AND json_extract(data, '$.outcome') != 'cancelled'))) AS heard_at,
    (SELECT count(*) FROM events
        WHERE stream = opened.stream AND seq <= coalesce(closed.seq, seq) AND kind = 'chased') AS chases,
    closed.at AS closed_at,
    json_extract(closed.data, '$.outcome') AS outcome,
    json_extract(closed.data, '$.message.nick') AS closed_on_word_of,
    json_extract(closed.data, '$.message.text') AS closing_words,
    json_extract(closed.data, '$.message.citation') AS evidence,
    json_extract(closed.data, '$.judged_by') AS judged_by,
    iif(json_extract(closed.data, '$.checked'), json_extract(opened.data, '$.check'), NULL) AS passed_check
FROM events AS opened
LEFT JOIN events AS closed ON closed.stream = opened.stream AND closed.kind = 'closed'
WHERE opened.kind = 'opened'""",
    "open_assignments": """
SELECT id, agent, request, opened_at, asked_by, expect_minutes, due_at, heard_at, chases
FROM assignments WHERE outcome IS NULL""",
}
