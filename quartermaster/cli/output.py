"""Tables and progress: rich on a terminal, plain when piped. Cells are text, never markup."""

import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import chain, islice
from typing import Any, NamedTuple

from coop_substrate.formats.text import printable

ROWS_AT_ONCE = 500  # On a terminal. rich needs kilobytes for each row of a table.


class Cell(NamedTuple):
    """A table cell, with a rich style and optional secondary text."""

    text: str
    style: str = ""
    more: str = ""  # Set below the text on a terminal, and after it when piped.


def table(headings: Sequence[str], rows: Sequence[Sequence[str | Cell]], *, wide: int = -1) -> None:
    """Print a table in which only the column at index `wide` wraps.

    With no headings the rows are indented, as a section of a report.
    """
    long_table(headings, lambda: rows, wide=wide)


def long_table(headings: Sequence[str], rows: Callable[[], Iterable[Sequence[str | Cell]]], *, wide: int = -1) -> None:
    """Print a `table` without holding it in memory. `rows` is called once to measure them, and again to print."""

    def cells() -> Iterator[list[Cell]]:
        return ([Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows())

    if first := next(cells(), None):
        (_rich_table if sys.stdout.isatty() else _plain_table)(headings, cells, wide % len(first))


def _widest(rows: Iterable[Iterable[int]]) -> list[int]:
    return reduce(lambda widest, row: list(map(max, widest, row)), map(list, rows))


def _plain_table(headings: Sequence[str], rows: Callable[[], Iterator[list[Cell]]], wide: int) -> None:
    def text(cell: Cell) -> str:
        return " ".join(printable(" | ".join(filter(None, [cell.text, *cell.more.split("\n")]))).split())

    def lines() -> Iterator[Iterable[str]]:
        return chain([headings] if headings else [], (map(text, row) for row in rows()))

    widths = _widest(map(len, line) for line in lines())
    for line in lines():
        print(("" if headings else "  ") + "  ".join(map(str.ljust, line, widths)).rstrip())


def _rich_table(headings: Sequence[str], rows: Callable[[], Iterator[list[Cell]]], wide: int) -> None:
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    def text(cell: Cell) -> Text:
        more = "\n" * bool(cell.text and cell.more) + printable(cell.more)
        return Text.assemble((printable(cell.text), cell.style), (more, "dim"))

    widths, rest, show_header = _widest((text(cell).cell_len for cell in row) for row in rows()), rows(), bool(headings)
    while batch := list(islice(rest, ROWS_AT_ONCE)):
        grid = Table(box=None, pad_edge=False, show_header=show_header, header_style="bold")
        for column, width in enumerate(widths):
            heading = headings[column] if headings else ""
            # Ids, nicks and citations get copied, so they are kept in one piece.
            fixed = None if column == wide else min(max(len(heading), width), 44)
            grid.add_column(heading, overflow="fold", width=fixed)
        for row in batch:
            grid.add_row(*map(text, row))
        Console(highlight=False).print(Padding(grid, (0, 0, 0, 0 if headings else 2), expand=False))
        show_header = False


def print_json(result: Mapping[str, object]) -> None:
    """Print an object as `json.dumps` would. A value that is an iterator is printed as a list, an item at a time."""
    write = sys.stdout.write
    write("{")
    for position, (key, value) in enumerate(result.items()):
        write(f"{', ' * bool(position)}{json.dumps(key)}: ")
        if isinstance(value, Iterator):
            write("[")
            sys.stdout.writelines(", " * bool(number) + json.dumps(item) for number, item in enumerate(value))
            write("]")
        else:
            write(json.dumps(value))
    write("}\n")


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
