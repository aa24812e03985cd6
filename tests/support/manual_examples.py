"""The manual, for the tests that run its examples."""

import re

from support.world import REPO

PAGES = [REPO / "README.md", *sorted(REPO.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"(?ms)^```\w*\n(.*?)^```", page.read_text())


def example(page, start):
    """The one fenced block on that page that starts so. Give both as plain literals: test_docs.py looks for them."""
    (found,) = (block for path in PAGES if path.stem == page for block in blocks(path) if block.startswith(start))
    return found
