"""Escape, shorten and quote untrusted text, so that it can't act as control codes or pose as our own output."""

import re

# Control characters, Unicode line breaks, direction overrides, and halves of surrogate pairs.
_UNSAFE = (
    range(0x20),
    range(0x7F, 0xA0),
    range(0x2028, 0x202F),
    range(0x2066, 0x206A),
    range(0xD800, 0xE000),
)
# Unicode counts these as printable, but they draw nothing: fillers, variation selectors and the blank Braille cell.
_BLANK_LETTERS = r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"


class _EscapeTable(dict[int, str]):
    """A `str.translate` table that fills itself in, so that importing this module costs nothing."""

    def __missing__(self, code: int) -> str:
        spelled = f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"
        self[code] = spelled if any(code in codes for codes in _UNSAFE) else chr(code)
        return self[code]


_ESCAPED = _EscapeTable({ord("\\"): "\\\\", ord("\n"): "\\n", ord("\r"): "\\r", ord("\t"): "\\t"})
_PRINTABLE = _EscapeTable({ord("\n"): "\n", ord("\t"): "\t"})
_SHORT_FORMS = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t"}


def escape(text: str) -> str:
    """Escape `text` to one line in which no HTML comment can open. `unescape` restores it exactly."""
    return text.translate(_ESCAPED).replace("<!--", "\\x3c!--")


def unescape(line: str) -> str:
    def restore(match: re.Match[str]) -> str:
        return _SHORT_FORMS.get(match[1]) or chr(int(match[1][1:], 16))

    return re.sub(r"\\([\\nrt]|x[0-9a-f]{2}|u[0-9a-f]{4})", restore, line) if "\\" in line else line


def printable(text: str) -> str:
    """Make `text` safe for a terminal: keep line breaks and tabs, and spell out every other control character."""
    return text.replace("\r\n", "\n").translate(_PRINTABLE)


def spelled_out(text: str) -> str:
    """Spell out every character that can't be seen or told from a space, and keep line breaks.

    This is for a command that somebody must judge by reading it.
    """

    def spell(found: re.Match[str]) -> str:
        is_visible = found[0].isprintable() and not re.match(_BLANK_LETTERS, found[0])
        return found[0] if is_visible else f"<U+{ord(found[0]):04X}>"

    return re.sub(r"[^\n -~]", spell, text)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which stand for undecodable bytes in arguments and which UTF-8 can't store."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text


def one_line(text: str, most: int = 80) -> str:
    """Shorten `text` to one printable line, ending in "…" if there is more."""
    start = text[: most * 8]
    flat = printable(" ".join(start.split()))
    return flat if len(flat) <= most and len(start) == len(text) else flat[: most - 1].rstrip() + "…"


def excerpt(text: str, most: int = 500) -> str:
    """Cut `text` to `most` characters, with a note of how much was left out."""
    return text if len(text) <= most else f"{text[:most]}… [{len(text) - most:,} more characters]"


def excerpt_of_end(text: str, most: int = 500) -> str:
    """Keep the last `most` characters of `text`, with a note of how much was left out."""
    return text if len(text) <= most else f"[{len(text) - most:,} earlier characters] …{text[-most:]}"


def indented(text: str, prefix: str = "    ") -> str:
    """Make `text` printable and indent every line after the first, so that none can pose as our own output."""
    return printable(text).replace("\n", "\n" + prefix)


def quoted(text: str) -> str:
    """Prefix every line with "> ", to mark it in a prompt as somebody else's."""
    return "\n".join(f"> {line}" for line in text.splitlines() or [""])


def counted(number: int, noun: str, plural: str = "") -> str:
    """Format a count with its noun: "1 room", "2 rooms"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def format_size(size_bytes: int) -> str:
    """Format a size in decimal units, to three figures at most: "512 bytes", "1.5 MB", "150 MB"."""
    rounded = float(f"{size_bytes:.3g}")
    for unit, unit_bytes in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if rounded >= unit_bytes:
            return f"{rounded / unit_bytes:g} {unit}"
    return counted(size_bytes, "byte")
