"""Find the earlier work that a sentence may be a change to, so that it is not sent as new work unasked."""

from collections import Counter

from quartermaster.desk.brains import clauses, finding, phrases
from quartermaster.desk.brains.intents import Intent
from quartermaster.fold import Assignment
from quartermaster.journal.text_match import TextIndex
from quartermaster.overseer import Overseer

_MOST_CLOSED = 20
_SAME_WORK_WORDS = 2


def it_may_change(
    overseer: Overseer, sentence: str, intent: Intent, open_work: list[Assignment], any_blocked: bool
) -> list[Assignment]:
    """List the work that the sentence may amend, the likeliest first. `open_work` is its agent's, or else all."""
    if named := _named(overseer, sentence, intent, open_work):
        return named
    matching = finding.by_words(overseer, intent.text, intent.agent, finding.is_open).assignments
    if (matching and phrases.STOPS_SOMETHING.match(intent.text)) if intent.agent else intent.kind == "negation":
        return matching
    is_no_answer = intent.verb == "ask" and any_blocked and not phrases.AGAIN.search(intent.text[:400])
    if not (clauses.is_timed(sentence) or is_no_answer) and (same_work := _with_its_words(overseer, intent, open_work)):
        return same_work
    leans = clauses.leans_on_earlier_work(intent.text) and not intent.aside
    adds = (intent.agent and intent.kind != "work") or leans or clauses.is_a_correction(sentence)
    return (matching or open_work[::-1]) if adds else []


def _named(overseer: Overseer, sentence: str, intent: Intent, open_work: list[Assignment]) -> list[Assignment]:
    """List the work that the sentence replies to or names by its id, other than as something to wait for."""
    waits_for = clauses.forerunners(sentence)
    rest = sentence.replace(waits_for.clause, " ") if waits_for else sentence
    ids = list(dict.fromkeys(phrases.ASSIGNMENT_ID.findall(rest[:4_000].lower())))
    with overseer.ledger.reading():
        if replied_to := overseer.ledger.find(intent.id):
            return [replied_to]
        if intent.agent:  # Closed work does not count then: "@rev check a-3" is new work.
            return [work for work in open_work if work.id in ids]
        return list(filter(None, map(overseer.ledger.find, ids)))


def _with_its_words(overseer: Overseer, intent: Intent, open_work: list[Assignment]) -> list[Assignment]:
    """List the work whose words a request repeats. Finished work counts only if it asks for something again."""
    again = phrases.AGAIN.search(intent.text[:400])
    with overseer.ledger.reading():
        closed = overseer.ledger.closed(agent=intent.agent or None).load(_MOST_CLOSED) if again else []
    finished = [work for work in closed if work.closed and work.closed.outcome != "cancelled"]
    candidates = [*open_work[::-1], *finished]

    def words_of(work: Assignment) -> str:
        asked = work.hold.texts if work.hold and work.phase == "blocked" and intent.verb != "ask" else []
        return " ".join([work.terms.request[:400], *asked])

    with TextIndex.of(map(words_of, candidates)) as index:
        shared = Counter(at for word in clauses.naming_words(intent.text, ()) for at in index.containing(word))
    same_work = [candidates[at] for at, count in shared.most_common() if count >= (1 if again else _SAME_WORK_WORDS)]
    return same_work or (finished[:1] if intent.agent else [])
