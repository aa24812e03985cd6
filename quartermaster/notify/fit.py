"""Shorten a notice or a digest to what a target takes. Pure.

What goes first is the middle of a long text. The id at its start, how to answer, and the link go last.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from coop_substrate.formats.text import counted, one_line

Fits = Callable[[str], bool]

_OPTION_WIDTHS = (80, 24, 0)
_LEAST_KEPT = 40
_DIGEST_WIDTHS = (400, 240, 160)


@dataclass(frozen=True)
class Draft:
    """A notice's text, and the parts of it that must survive a cut."""

    text: str
    id: str = ""
    options: Sequence[str] = ()
    how: str = ""  # How to answer it.
    link: str = ""
    command: str = "qm chat"  # What shows all of it.

    @property
    def whole(self) -> str:
        return f"{self.text}\n{self.link}" if self.link else self.text

    def _ending(self, option_width: int) -> str:
        options = self.options if option_width else ()
        listed = "".join(f" ({number}) {one_line(option, option_width)}" for number, option in enumerate(options, 1))
        return listed + (f" -> {self.how}" if self.how else "")

    def cut(self, width: int, option_width: int = _OPTION_WIDTHS[0]) -> str:
        """Keep `width` characters of the text, then count the rest, and end with the options and how to answer."""
        ending = self._ending(_OPTION_WIDTHS[0])
        start, _, after = self.text.rpartition(ending) if ending and ending in self.text else (self.text, "", "")
        if len(start) > width:
            start = f"{start[:width].rstrip()}… [{len(start) - width:,} more characters]"
        return start + self._ending(option_width) + (after if option_width else "")

    def pointer(self) -> "Draft":
        """Return a notice that quotes nobody and says where to read this one, for a target that refuses its text."""
        text = f"{self.id or 'A notice'}: this service refused the text ({self.command} has it)"
        return Draft(text + self._ending(0), self.id, (), self.how, self.link, self.command)


def fit_notice(draft: Draft, fits: Fits) -> str:
    """Return as much of a notice as fits. If nothing does, return its id and how to answer it."""
    if fits(draft.whole):
        return draft.whole
    for option_width in _OPTION_WIDTHS:
        for rest in dict.fromkeys((draft.link or draft.command, draft.command)):

            def shortened(width: int, option_width: int = option_width, rest: str = rest) -> str:
                return f"{draft.cut(width, option_width)}\nIn full: {rest}"

            if (width := _most(range(_LEAST_KEPT, max(len(draft.text), _LEAST_KEPT) + 1), shortened, fits)) is not None:
                return shortened(width)
    return f"{draft.id or 'Quartermaster'} -> {draft.how or draft.command}"


def fit_digest(drafts: Sequence[Draft], finished: int, link: str, fits: Fits) -> tuple[str, int]:
    """Return a digest with a line for each notice and a count of `finished` work, and how many notices it shows.

    Long lines are shortened first. If that is not enough, the last notices are only counted.
    """

    def digest(lines: list[str]) -> str:
        left_out = len(drafts) - len(lines)
        more = f"{counted(left_out, 'more notice' if lines else 'notice')}: qm inbox, or qm chat" if left_out else ""
        done = f"{counted(finished, 'assignment')} finished: qm assignments --all" if finished else ""
        return "\n".join(filter(None, [*lines, more, done, link]))

    lines = [draft.text for draft in drafts]
    for width in _DIGEST_WIDTHS:
        if fits(digest(lines)):
            break
        lines = [min(draft.text, draft.cut(width), key=len) for draft in drafts]
    if fits(digest(lines)):
        return digest(lines), len(lines)
    shown = _most(range(len(lines)), lambda count: digest(lines[:count]), fits)
    if shown is None and link:
        return fit_digest(drafts, finished, "", fits)
    return digest(lines[: shown or 0]), shown or 0


def _most(amounts: range, render: Callable[[int], str], fits: Fits) -> int | None:
    """Return the largest amount whose rendering fits, or None if not even the smallest does."""
    index = bisect_left(amounts, True, key=lambda amount: not fits(render(amount)))
    return amounts[index - 1] if index else None
