"""Read the marks with which a message says what it is for: `re ROOM:LINE:` and `if_version=VERSION`."""

import re

from coop_substrate.protocol.grammar import replies_to


def without_reply_mark(text: str) -> str:
    return text.replace(f"re {place}: ", "", 1) if (place := replies_to(text)) else text


def split_version(text: str) -> tuple[str | None, str]:
    """Split an answer's text into the version that it opens with, or None, and the rest."""
    match = re.match(r"if_version=(\S+) ", text)
    return (match[1], text[match.end() :]) if match else (None, text)


def with_version(version: str, text: str) -> str:
    return f"if_version={version} {text}"
