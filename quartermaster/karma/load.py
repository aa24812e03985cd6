"""Load the karma book from the journal."""

from quartermaster.journal.events import KarmaMoved, KarmaNoted, Retired, RetirementAsked
from quartermaster.journal.store import Journal
from quartermaster.karma.book import Book, fold_book

KINDS = (KarmaMoved, KarmaNoted, RetirementAsked, Retired)


def read_book(journal: Journal) -> Book:
    with journal.reading():
        return fold_book(sorted(event for kind in KINDS for event in journal.home_events(kind)))
