"""Read the marks with which a message says what it is for: `re ROOM:LINE:` and `if_version=VERSION`."""

import re

from coop_substrate.protocol.grammar import replies_to
from quartermaster.fold import body_of
from quartermaster.journal.events import StoredMessage

# Opens the note to an agent that follows the owner's question back.
NOT_AN_ANSWER = "\n(This is not an answer to "


def without_reply_mark(text: str) -> str:
    return text.replace(f"re {place}: ", "", 1) if (place := replies_to(text)) else text


def split_version(text: str) -> tuple[str | None, str]:
    """Split an answer's text into the version that it opens with, or None, and the rest."""
    match = re.match(r"if_version=(\S+) ", text)
    return (match[1], text[match.end() :]) if match else (None, text)


def with_version(version: str, text: str) -> str:
    return f"if_version={version} {text}"


def discussed_words(message: StoredMessage) -> str:
    """Return what the speaker of a line about a question said, without the marks and the note that we added."""
    return without_reply_mark(body_of(message)).partition(NOT_AN_ANSWER)[0]
