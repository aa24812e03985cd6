"""Read a table of expected results that is laid out as text, so that it can be checked by eye."""


def read_grid(text):
    """Return the cells by row name, then by column name. The first line names the columns."""
    (_, *columns), *rows = (line.split() for line in text.strip().splitlines())
    return {name: dict(zip(columns, cells, strict=True)) for name, *cells in rows}
