"""Tables and progress: rich on a terminal, plain when piped. Cells are text, never markup."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from coop_substrate.formats.text import printable


class Cell(NamedTuple):
    """A table cell, with a rich style and optional secondary text."""

    text: str
    style: str = ""
    more: str = ""  # Set below the text on a terminal, and after it when piped.


def table(headings: Sequence[str], rows: Sequence[Sequence[str | Cell]], *, wide: int = -1) -> None:
    """Print a table in which only the column at index `wide` wraps.

    With no headings the rows are indented, as a section of a report.
    """
    cells = [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    if cells:
        (_rich_table if sys.stdout.isatty() else _plain_table)(headings, cells, wide % len(cells[0]))


def _plain_table(headings: Sequence[str], rows: list[list[Cell]], wide: int) -> None:
    lines = [
        [" ".join(printable(" | ".join(filter(None, [cell.text, *cell.more.split("\n")]))).split()) for cell in row]
        for row in rows
    ]
    lines = [list(headings), *lines] if headings else lines
    widths = [max(len(line[column]) for line in lines) for column in range(len(lines[0]))]
    for line in lines:
        print(("" if headings else "  ") + "  ".join(map(str.ljust, line, widths)).rstrip())


def _rich_table(headings: Sequence[str], rows: list[list[Cell]], wide: int) -> None:
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    def text(cell: Cell) -> Text:
        more = "\n" * bool(cell.text and cell.more) + printable(cell.more)
        return Text.assemble((printable(cell.text), cell.style), (more, "dim"))

    grid = Table(box=None, pad_edge=False, show_header=bool(headings), header_style="bold")
    for column in range(len(rows[0])):
        heading = headings[column] if headings else ""
        # Ids, nicks and citations get copied, so they are kept in one piece.
        width = max(len(heading), *(text(row[column]).cell_len for row in rows))
        grid.add_column(heading, overflow="fold", width=None if column == wide else min(width, 44))
    for row in rows:
        grid.add_row(*map(text, row))
    Console(highlight=False).print(Padding(grid, (0, 0, 0, 0 if headings else 2), expand=False))


def wrapped(text: str, prefix: str = "", indent: str = "") -> str:
    """Make text safe to print, with `prefix` before the first line and `indent` before the others.

    On a terminal, long lines break between words.
    """
    first, *later = printable(text).split("\n")
    lines = [prefix + first, *(indent + line for line in later)]
    if not sys.stdout.isatty():
        return "\n".join(lines)
    wrapper = textwrap.TextWrapper(
        max(40, shutil.get_terminal_size().columns),
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(map(wrapper.fill, lines))


def heading(text: str) -> None:
    print(f"\033[1m{printable(text)}\033[0m" if sys.stdout.isatty() else printable(text))


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that updates a progress bar on stderr, if that is a terminal.

    The bar appears at the first update, so quick work shows none.
    """
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    bars: list[Any] = []

    def update(done: int) -> None:
        if not bars:
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            bar = Progress(
                *Progress.get_default_columns(),
                MofNCompleteColumn(),
                console=Console(stderr=True),
                transient=True,
            )
            bars.append(bar)
            bar.add_task(label, total=total)
            bar.start()
        bars[0].update(bars[0].task_ids[0], completed=done)

    try:
        yield update
    finally:
        for bar in bars:
            bar.stop()
