"""The projections for goals. Like the others, they are derived from the events alone."""

import sqlite3

from quartermaster.journal import events
from quartermaster.journal.events import Event

TABLES = ("goals", "goal_steps")

SCHEMA = (
    # phase: proposed, approved, started or cancelled. live: the tick has yet to record that it has ended.
    # endings: how often it has. told: the key of the latest notice. spent: the reported cost of its work.
    """CREATE TABLE goals (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, title TEXT NOT NULL, digest TEXT NOT NULL, nonce TEXT NOT NULL,
    question TEXT, steps INTEGER NOT NULL, budget REAL, spent REAL, phase TEXT NOT NULL DEFAULT 'proposed',
    cancel_seq INTEGER, live INTEGER NOT NULL DEFAULT 1, endings INTEGER NOT NULL DEFAULT 0, told TEXT
) STRICT""",
    "CREATE INDEX goals_live ON goals (live) WHERE live = 1",
    "CREATE INDEX goals_by_digest ON goals (digest)",
    "CREATE INDEX goals_by_question ON goals (question)",
    # id: its assignment's, once the goal has started.
    """CREATE TABLE goal_steps (
    goal TEXT NOT NULL, position INTEGER NOT NULL, key TEXT, id TEXT, PRIMARY KEY (goal, position)
) STRICT, WITHOUT ROWID""",
    "CREATE INDEX goal_steps_by_key ON goal_steps (key) WHERE key NOTNULL",
)


def add(db: sqlite3.Connection, event: Event) -> None:
    """Apply one event to the goals' projections, in the caller's transaction."""

    def update(id: str, changes: str, *values: object) -> None:
        db.execute(f"UPDATE goals SET {changes} WHERE id = ?", (*values, id))

    def settle_question(id: str, state: str) -> None:
        db.execute("UPDATE questions SET state = ? WHERE about = ? AND state = 'open'", (state, id))

    match data := event.data:
        case events.Opened(goal=str(id)) | events.Deferred(goal=str(id)):  # Late work reopens its goal.
            db.execute("UPDATE goals SET live = 1 WHERE id = ? AND NOT live", (id,))
        case events.Closed(outcome="done", judged_by=None):  # The owner hears of the goal, and not of each step.
            db.execute(
                "UPDATE assignment_index SET owed = 0 WHERE id = ?1 AND goal NOTNULL "
                "AND NOT EXISTS (SELECT 1 FROM questions WHERE about = ?1 AND state IN ('open', 'expired'))",
                (event.stream,),
            )
        case events.UsageReported(cost_usd=float(cost)):
            db.executemany(
                "UPDATE goals SET spent = coalesce(spent, 0) + ? "
                "WHERE id = (SELECT goal FROM assignment_index WHERE id = ?)",
                [(cost / len(data.assignments), id) for id in data.assignments],
            )
        case events.GoalProposed():
            db.execute(
                "INSERT INTO goals (seq, id, title, digest, nonce, question, steps, budget) VALUES (?,?,?,?,?,?,?,?)",
                (event.seq, data.id, data.title, data.digest, data.nonce, data.question, len(data.steps), data.budget),
            )
            steps = [(data.id, position, key) for position, key in enumerate(data.keys)]
            db.executemany("INSERT INTO goal_steps VALUES (?, ?, ?, NULL)", steps)
        case events.QuestionAnswered():
            phase = "approved" if data.option == 1 else "cancelled"
            db.execute("UPDATE goals SET phase = ? WHERE question = ? AND phase = 'proposed'", (phase, data.id))
        case events.GoalStarted():
            update(data.id, "phase = 'started'")
            ids = [(id, data.id, position) for position, id in enumerate(data.ids)]
            db.executemany("UPDATE goal_steps SET id = ? WHERE goal = ? AND position = ?", ids)
            settle_question(data.id, "answered")
        case events.GoalBudgetSet():
            update(data.id, "budget = ?", data.budget)
        case events.GoalCancelled():
            update(data.id, "phase = 'cancelled', cancel_seq = coalesce(cancel_seq, ?)", event.seq)
            settle_question(data.id, "void")
        case events.GoalReplaced():
            update(data.id, "phase = 'cancelled'")
            settle_question(data.id, "void")
        case events.GoalEnded():
            update(data.id, "live = 0, endings = endings + 1")
        case events.OwnerTold(about="goal"):
            update(data.key.partition(" ")[0], "told = ?", data.key)
