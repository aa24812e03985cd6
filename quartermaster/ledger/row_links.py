"""Fill in the keys that open, closed and waiting rows share. Pure."""

from quartermaster.journal.events import Closed, Terms
from quartermaster.results import RowLinks


def row_links(terms: Terms, reviewer: str | None, closed: Closed | None = None) -> RowLinks:
    """Return the keys as one assignment's own events give them. What its review says is added in `rows.py`."""
    verdict, is_done = closed.verdict if closed else None, closed is not None and closed.outcome == "done"
    is_plain = not (reviewer or verdict == "reject" or (closed and closed.has_changes))
    return {
        "goal": terms.goal,
        "parent": terms.parent,
        "requester": terms.requester,
        "reviewer": reviewer,
        "review_of": terms.review_of,
        "verdict": verdict,
        "accepted": verdict == "approve" if terms.review_of else is_done and is_plain,
        "project": terms.project or None,
        "change": terms.change,
        "commit": (closed and closed.commit) or terms.commit,
    }
