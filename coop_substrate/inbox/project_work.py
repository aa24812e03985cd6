"""Tell which assignment in a project a line concerns, since such an assignment has its turns to itself."""

import re

from coop_substrate.formats.names import OVERSEER
from coop_substrate.inbox import Inbox, InboxLine, notes
from coop_substrate.protocol.grammar import TAG, replies_to


class ProjectWork:
    """An inbox's open assignments that are in a project, as they stand now."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._heads = {head.tag: head for head in inbox.open_in_projects()}

    def __contains__(self, tag: str) -> bool:
        return tag in self._heads

    def served_by(self, lines: list[InboxLine]) -> str:
        """Return the tag of the assignment whose turn takes these lines, or "" if that is a general turn."""
        return next(filter(None, map(self.concerned_by, lines)), "")

    def concerned_by(self, line: InboxLine) -> str:
        """Return the tag of the assignment that a line concerns, or "" if it is for the general conversation.

        A message concerns one that it names, or the one in whose turn the agent asked its sender something.
        """
        if line.tag or not self._heads:
            return line.tag if line.tag in self._heads else ""
        if not line.wants_reply or line.nick == OVERSEER:
            return ""
        named = [*re.findall(rf"\b{TAG}\b", line.body), self._asked_in(line)]
        heads = [head for id in named for head in self._heads.values() if id in (head.tag, head.terms.change)]
        return next((head.tag for head in heads if not (head.is_finished or head.terms.hold)), "")

    def _asked_in(self, line: InboxLine) -> str:
        """Return the tag of the work from which the agent asked what this line answers."""
        asked = self._inbox.note(notes.ASKED_IN) or {}
        if place := replies_to(line.body):
            return asked.get(place, "")
        latest = self._inbox.latest_mention_of(line.nick, before_seq=line.seq)
        return asked.get(latest.place, "") if latest else ""


def note_questions(inbox: Inbox, tag: str, after_seq: int) -> None:
    """Note the lines in which a turn on `tag` has mentioned somebody, so that the answers come back to that work."""
    still_open = set(inbox.open_tags())
    earlier = {place: work for place, work in (inbox.note(notes.ASKED_IN) or {}).items() if work in still_open}
    asking = [line for line in inbox.said_since(after_seq) if line.mentions and not replies_to(line.body)]
    inbox.set_note(notes.ASKED_IN, earlier | {line.place: tag for line in asking})
