"""Find what makes a sentence more than one plain request: further steps, a condition or a correction. No I/O.

None of these is acted on. The rules show what they would send, and wait for a yes.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from coop_substrate.formats.names import NAME
from quartermaster.desk.brains import phrases
from quartermaster.desk.brains.intents import named_agents
from quartermaster.desk.brains.time_clauses import later_start, repetition

_SEARCHED_CHARS = 4_000
_IS_DONE = (
    r"(?:(?:['\u2019]?s| is| are| has| have| has been| gets)? "
    r"(?:done|finished|finishes|complete|completed|completes|ready|closed|closes|lands|landed|passes|in|merged"
    r"|fixed|goes through(?: ok)?|works))"
)
_AFTER_THAT = rf"then|after that|afterwards|after which|(?:once|when|after) (?:that|it|this|they|she|he){_IS_DONE}"
_JOIN = re.compile(
    rf"(?i)(?:[,;.!]| -| (?=and |then |but |after|once |when |while )) ?(?:and |but )?(?:only )?"
    rf"(?:(?P<then>{_AFTER_THAT}),? )?(?:(?:also|meanwhile|while|please|can you),? )?"
)
_TO_AN_AGENT = re.compile(
    rf"(?i)(?P<verb>(?:ask|tell|get|have|let|should|can) )?(?P<at>@)?(?P<nick>{NAME})"
    r"(?:,? (?P<link>to|should|can|will|needs to)|(?P<pause>[,:]))? (?P<first>[\w'-]+)"
)
_COMMANDS = "cancel|drop|kill|scrap|accept|close|chase|nudge|pause|resume|unpause|reassign|give|move|redo|retry|amend"
_ON_AN_ITEM = rf"(?P<verb>{_COMMANDS}) @?(?P<name>{NAME})"
_A_LIST = re.compile(rf"(?i){_ON_AN_ITEM}(?:(?:,| and|, and) @?{NAME}){{1,8}}[.!]?\Z")


class Step(NamedTuple):
    text: str
    follows: bool  # It waits for the step before it.


def _is_an_item(name: str, nicks: Collection[str]) -> bool:
    return name.lower().rstrip(".") in nicks or bool(phrases.ASSIGNMENT_ID.match(name))


def _as_a_sentence(rest: str, nicks: Collection[str], *, follows: bool) -> str:
    """Return the rest of a sentence in a form that stands alone, or "" if it does not open a step of its own."""
    if (command := re.match(_ON_AN_ITEM, rest, re.IGNORECASE)) and _is_an_item(command["name"], nicks):
        return rest
    said = _TO_AN_AGENT.match(rest)
    if not (said and said["nick"].lower() in nicks):
        return ""
    if follows and not (said["verb"] or said["at"] or said["link"] or said["pause"]):  # "... then ann edits it"
        return (
            f"ask {said['nick']} to {rest[said.start('first') :]}"
            if said["first"].lower() in phrases.VERBS
            else f"ask {said['nick']} to {rest}"
        )
    is_addressed = said["verb"] or said["at"] or said["link"] or said["first"].lower() in phrases.VERBS | {"please"}
    return f"@{said['nick']} {rest[said.start('first') :]}" if is_addressed else ""


def _as_an_order(first: str, nicks: Collection[str]) -> str:
    """Reword "ann writes the parser", which "then" follows, as a request. Any other words are returned as they are."""
    said = re.match(rf"(?is)(?:first,? )?(?P<step>(?P<nick>{NAME}) (?P<verb>\w+s) .+)", first)
    if not (said and said["nick"].lower() in nicks):
        return first
    verb = said["verb"].lower()
    is_a_deed = verb != "has" and not phrases.VERBS.isdisjoint({verb[:-1], verb[:-2], f"{verb[:-3]}y"})
    return f"ask {said['nick']} to {said['step']}" if is_a_deed else first


def split_steps(text: str, nicks: Collection[str]) -> list[Step]:
    """Split a sentence wherever it turns to another agent or assignment. Most have just one step."""
    if (listed := _A_LIST.match(text[:400])) and len(text) <= 400:
        names = [name.rstrip(".") for name in re.findall(NAME, text[listed.start("name") :]) if name.lower() != "and"]
        if all(_is_an_item(name, nicks) for name in names):
            return [Step(f"{listed['verb']} {name}", False) for name in names]
    if both := re.match(
        rf"(?is)(?:(?:ask|tell|get|have) (?:both )?|@)({NAME})(?: and @?| @)({NAME}),? (?:both )?(?:to )?(.+)", text
    ):
        if both[1].lower() in nicks and both[2].lower() in nicks:
            return [Step(f"@{nick} {both[3]}", False) for nick in (both[1], both[2])]
    for join in _JOIN.finditer(text, 0, _SEARCHED_CHARS):
        if join.start() and (rest := _as_a_sentence(text[join.end() :], nicks, follows=bool(join["then"]))):
            (second, _), *others = split_steps(rest, nicks) if len(text) < _SEARCHED_CHARS else [Step(rest, False)]
            first = _as_an_order(text[: join.start()], nicks) if join["then"] else text[: join.start()]
            return [Step(first, False), Step(second, bool(join["then"])), *others]
    return [Step(text, False)]


_FORERUNNERS = re.compile(
    r"(?i),? ?\b(?:but )?(?:only )?(?:(?:once|when|after|as soon as|if) (?:both )?(?P<what>[^,.;:\n]{1,80}?)"
    rf"{_IS_DONE}(?: with (?P<with>[^,.;:\n]{{1,80}}))?(?=[,.;:!]|\Z| (?:ask|have|get|tell) | @)"
    r"|after (?P<ids>a-\d+(?:(?:,| and) a-\d+)*)(?: (?:is done|finishes))?"
    r"|(?:once|when|after|as soon as) (?P<deed>\S+ (?:has|have|finishes|is done with) [^,.;:\n]{1,80}))[,:]?"
)
_CONDITION = re.compile(
    r"(?i)\b(?:unless|until|till|as soon as|as long as|provided|assuming|in case|whenever|once(?! more| again|[,.!]|\Z)"
    r"|wait (?:for|on)|pending|subject to|(?<!look )(?<!ed )after|if|when"
    r"|before(?= (?:you|we|i|it|that|they|a-\d|\w+ing\b|.{1,60}\b(?:is|are|has|have|\w+ed)\b)))\b"
)
# "Check if it is up" and "when you get a minute" make nothing depend on anything.
_ASKS_INDIRECTLY = re.compile(
    r"(?i)\b(?:check|see|out|ask|know|tell me|confirm|verify|wonder|wondering|test|decide|about|of|at|since)\s\Z"
)
_ONLY_POLITE = re.compile(
    r"(?i)(?:if|when|whenever|as soon as) (?:possible|you can\b(?! \w)"
    r"|you (?:get|have) (?:a (?:minute|moment|chance|sec\w*)|time))"
)
_SEQUENCE = re.compile(rf"(?i)(?<!since )(?<!by )\b(?:{_AFTER_THAT})\b")
_CORRECTION = re.compile(
    r"(?i)\b(?:instead(?! of)|after all|i meant?|(?:on )?second thoughts?|(?:scratch|scrap|make|ignore|forget) that"
    r"|change of plan|correction|oops|or rather|never ?mind|no,? wait|wait,? no)\b|\bactually[.!]?\Z"
    # These count only where a clause opens.
    r"|(?:^|^@\S+ |[,.;:!?\u2026\u2013\u2014-] ?|\b(?:oh|er+m?|um+|hm+|ah|no) )"
    r"(?:actually|sorry(?! to)|hang on|hold on|wait(?! for| on| until)|no(?=[,.!]| make| not| sorry))\b"
)
_ADDITION = re.compile(
    r"(?i)^(?:(?:please|can you|could you|just|and|oh,?) )*(?:also|keep going|carry on|continue|go ahead|hurry"
    r"|try again|(?:only|use|skip|include|exclude)\b|[a-z]+ (?:it|that|them)\b|[a-z]+ this(?:[.!]|\Z))"
    r"|\b(?:too|as well)[.!]?\Z|while you['\u2019]re at it"
)


class Forerunners(NamedTuple):
    """A clause such as "once a-1 is done": its words, and what in it names the work."""

    clause: str
    named: str


def forerunners(text: str) -> Forerunners | None:
    """Find the clause that makes a request wait for other work."""
    match = _FORERUNNERS.search(text, 0, _SEARCHED_CHARS)
    if not match or re.search(r"(?i)\b(?:not|never|or|either)\b|n['\u2019]t", match[0]):
        return None
    if _ASKS_INDIRECTLY.search(text[: match.start()][-20:] + " "):
        return None
    return Forerunners(match[0], match["ids"] or match["deed"] or f"{match['what']} {match['with'] or ''}".strip())


def is_timed(sentence: str) -> bool:
    """Return whether a request waits for other work, or repeats."""
    return bool(forerunners(sentence) or repetition(sentence))


def has_a_condition(request: str) -> bool:
    """Return whether a request depends on something, as opposed to asking about it."""
    for word in _CONDITION.finditer(request, 0, _SEARCHED_CHARS):
        asks = not word.start() and "," not in request[:200] and word[0].lower() in ("if", "when")
        if not (
            asks or _ASKS_INDIRECTLY.search(request[: word.start()][-20:]) or _ONLY_POLITE.match(request, word.start())
        ):
            return True
    return False


def is_only_a_reason(words: str, nicks: Collection[str]) -> bool:
    """Return whether the words that follow a command just say why."""
    words = words[:400].replace("\u2019", "'")
    return bool(phrases.GIVES_A_REASON.match(words)) and not (phrases.HEDGES.search(words) or is_hedged(words, nicks))


def is_only_background(words: str, nicks: Collection[str]) -> bool:
    """Return whether the words before a request are a statement of their own, on which nothing depends."""
    stands_apart = words.endswith((",", ".", ";", "!", " -")) and len(words.split()) > 3
    is_in_doubt = phrases.NOT.search(words) or phrases.ASSIGNMENT_ID.search(words) or has_a_sequence(words)
    return stands_apart and not (is_in_doubt or is_hedged(words.rstrip(",.;!- "), nicks) or later_start(words))


def is_hedged(words: str, nicks: Collection[str]) -> bool:
    """Return whether the words that go with a command may change when, whether or by whom it is to be done."""
    return bool(
        has_a_condition(f". {words}")
        or is_a_correction(words)
        or later_start(f". {words}")
        or named_agents(words, nicks)
    )


def has_a_sequence(request: str) -> bool:
    return bool(_SEQUENCE.search(request, 0, _SEARCHED_CHARS))


def is_a_correction(sentence: str) -> bool:
    return bool(_CORRECTION.search(sentence, 0, _SEARCHED_CHARS))


def leans_on_earlier_work(request: str) -> bool:
    """Return whether a request makes sense only beside another, as "make it blue" and "add tests too" do."""
    return bool(_ADDITION.search(request, 0, _SEARCHED_CHARS))


def naming_words(text: str, nicks: Collection[str]) -> list[str]:
    """Return the words of a sentence that could tell which work it is about."""
    words = (re.sub(r"['\u2019]\w*", "", word) for word in re.findall(r"[\w'\u2019-]+", text[:400].lower()))
    return [word for word in dict.fromkeys(words) if word and word not in phrases.NAMES_NO_WORK and word not in nicks]
