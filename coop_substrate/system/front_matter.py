"""Read and edit Markdown front matter: hand-written `key: value` lines between two `---`. No I/O.

An edit touches only its own line, so comments, lists and unknown keys stay as they were.
"""

import re

from coop_substrate.system.files import decode

_KEY = re.compile(r"([A-Za-z_][\w-]*)[ \t]*:(.*)")


class Document:
    """A Markdown file, split into its front matter and its `body`."""

    def __init__(self, text: str = "") -> None:
        lines = text.lstrip("\ufeff").replace("\r\n", "\n").lstrip("\n").split("\n")
        fences = [number for number, line in enumerate(lines[:500]) if line.rstrip() == "---"][:2]
        end = fences[1] if len(fences) == 2 and fences[0] == 0 else -1
        self._head = lines[1:end] if end > 0 else []
        self.body = "\n".join(lines[end + 1 :]).strip("\n")

    @classmethod
    def decode(cls, content: bytes, *, exact: bool = False) -> "Document":
        """Parse a file's bytes. With `exact`, keep invalid UTF-8, to be written back with `surrogateescape`."""
        return cls(decode(content, "surrogateescape" if exact else "replace"))

    def _find(self, key: str) -> int | None:
        for number, line in enumerate(self._head):
            if (entry := _KEY.match(line)) and entry[1].lower() == key:
                return number
        return None

    def get(self, key: str) -> str:
        """Return a key's value, or "" if it is missing. A value may be quoted, or continue over indented lines."""
        if (number := self._find(key)) is None:
            return ""
        value = self._head[number].partition(":")[2].strip()
        more = [line.strip() for line in self._head[number + 1 : self._end_of(number)]]
        value = " ".join(more if value.rstrip("-+") in (">", "|") else [value, *more]).strip()
        return value[1:-1] if len(value) > 1 and value[0] == value[-1] in "\"'" else value

    def _end_of(self, number: int) -> int:
        end = number + 1
        while end < len(self._head) and self._head[end].startswith((" ", "\t", "- ")):
            end += 1
        return end

    def set(self, key: str, value: str | None) -> None:
        """Set a key, on one line and unquoted so that grep finds it. None removes the key."""
        line = [] if value is None else [" ".join([f"{key}:", *value.split()])]
        number = self._find(key)
        span = slice(len(self._head), None) if number is None else slice(number, self._end_of(number))
        self._head[span] = line

    def title(self) -> str:
        """Return the first heading, or "" if there is none."""
        return next((line.lstrip("#").strip() for line in self.body.split("\n") if line.startswith("#")), "")

    def add_section(self, heading: str, text: str) -> None:
        self.body = "\n\n".join(filter(None, [self.body, f"## {heading}", text.strip()]))

    def __str__(self) -> str:
        return "\n".join(["---", *self._head, "---", "", self.body, ""])


def slug(text: str, fallback: str) -> str:
    """Make a slug from up to six words of `text`, in lower case, joined by dashes."""
    import unicodedata

    plain = unicodedata.normalize("NFKD", text[:500]).encode("ascii", "ignore").decode().lower().replace("'", "")
    return "-".join(re.findall(r"[a-z0-9]+", plain)[:6])[:60].rstrip("-") or fallback
