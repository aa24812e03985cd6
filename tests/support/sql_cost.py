"""A measure of work that no clock affects."""


def sql_steps(db, action):
    """Return how many instructions SQLite runs on this connection during an action."""
    steps = []
    db.set_progress_handler(lambda: steps.append(1), 1)
    try:
        action()
    finally:
        db.set_progress_handler(None, 1)
    return len(steps)
