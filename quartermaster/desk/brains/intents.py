"""Parsing everyday sentences into intents, with no model and no I/O.

Delegating the wrong thing is the costly mistake, so every other reading is tried first. A sentence counts as work
only if it is addressed and is no statement, or is plainly an order.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import zip_longest

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import parse_duration
from quartermaster.desk.brains import phrases

# Phrases are sought only this far from either end of a text, which keeps the time linear in its length.
_START_CHARS = 400
_DEADLINE_CHARS = 80
_NOT_NOUNS = phrases.DETERMINERS | phrases.PARTICLES


@dataclass(frozen=True)
class Intent:
    """What a sentence asks for.

    `kind` is work, remark, reply, amend, chase, cancel, accept, redo, reassign, status, late, inbox, finished,
    fleet, greeting, thanks, help, negation or question. A remark may or may not be a request.
    """

    kind: str
    agent: str = ""  # As the owner spelled it. It may name nobody.
    id: str = ""
    text: str = ""
    due: str = ""


def parse_intent(text: str, nicks: Collection[str]) -> Intent:
    """Parse a sentence into an intent. `nicks` are in lower case. Any text has one, so nothing is raised."""
    text = _without_pleasantry(_without_opening(phrases.CALLS_THE_OVERSEER, text.strip()))
    if phrases.HELP.match(_normalised(text)):
        return Intent("help")
    if first := phrases.DEADLINE_FIRST.match(text[:_DEADLINE_CHARS]):
        rest = _addressed(text[first.end() :], nicks)
        if rest and rest.kind == "work" and not rest.due and (due := _due(first)):
            return replace(rest, due=due)
    return _small_talk(text) or _about_an_id(text) or _addressed(text, nicks) or _unaddressed(text, nicks)


def is_an_order(text: str) -> bool:
    """Return whether the text is an imperative.

    It must open with a known verb, or with an unknown word in a verb's place: "frobnicate the logs".
    """
    gist = _gist(text)
    words = _words(gist)
    if len(words) < 2 or _is_a_statement(gist):
        return False
    return words[0] in phrases.VERBS or (words[1] in phrases.DETERMINERS and not words[0].endswith(("ing", "s", "ly")))


def asks_to_cancel(text: str) -> bool:
    """Return whether a clause says to stop something, and neither negates nor questions it."""
    text = text.replace("\u2019", "'").strip()
    if reasoned := phrases.CANCEL_WITH_A_REASON.match(text):  # The "not" of "cancel a-7, it's not needed" is harmless.
        return not phrases.ASSIGNMENT_ID.search(text, reasoned.end())
    wonders = "?" in text and not phrases.ASKS_POLITELY.match(text)
    return bool(phrases.STOP.search(text)) and not phrases.NOT.search(text) and not wonders


def _small_talk(text: str) -> Intent | None:
    bare = _normalised(text)
    if phrases.YES_OR_NO.match(bare):
        return Intent("reply", text=text)
    if not re.search(r"\w", bare) or phrases.GREETING.match(bare):
        return Intent("greeting")
    return Intent("thanks") if phrases.THANKS.match(bare) else None


def _about_an_id(text: str) -> Intent | None:
    """Parse a sentence that acts on an assignment or question by its id, or return None."""
    text = _without_courtesy(text)
    for kind, pattern in phrases.ID_ALONE.items():
        if match := pattern.match(_normalised(text)):
            return Intent(kind, id=match["id"].lower())
    if match := phrases.FOR_A_TERMINAL.match(text):
        return Intent(match["command"].lower(), id=match["id"].lower())
    for kind, pattern in phrases.ID_WITH_WORDS:
        if match := pattern.match(text):
            return Intent(kind, id=match["id"].lower(), text=match["words"])
    if not (match := phrases.ID_AS_LABEL.match(text)):
        return None
    reply, bare = Intent("reply", id=match["id"].lower(), text=match["words"]), _normalised(match["words"])
    if reply.id.startswith("a-") and phrases.ASKS_FOR_NEWS.match(bare):
        return replace(reply, kind="chase")
    if reply.id.startswith("a-") and phrases.STOP_IT.match(bare):
        return replace(reply, kind="cancel")
    return reply


def _addressed(text: str, nicks: Collection[str]) -> Intent | None:
    """Parse a sentence that is addressed to an agent, or return None.

    `@nick ...` and "ask nick to ..." name an agent even if there is none such. Looser forms need a real nick.
    """
    text = _without_courtesy(text)
    for pattern in (phrases.AT_NICK, phrases.ASK_NICK_TO, phrases.TELL_NICK, *phrases.NICK_FIRST):
        if not (match := pattern.match(text)):
            continue
        nick = match["nick"] if match["nick"].lower() in nicks else match["nick"].rstrip(".")
        surely_a_name = pattern in (phrases.AT_NICK, phrases.ASK_NICK_TO) and nick.lower() not in phrases.NOT_NICKS
        if nick.lower() in nicks or surely_a_name:
            intent = _said_to_an_agent(match["words"] or "")
            if intent.kind == "work" and pattern is phrases.TELL_NICK:  # With no "to", it is passing on news.
                intent = replace(intent, kind="remark")
            return replace(intent, agent=nick)
    return None


def _said_to_an_agent(text: str) -> Intent:
    """Parse the part of an addressed sentence that follows the nick."""
    text = _without_pleasantry(text)
    if small_talk := _small_talk(text):
        return small_talk
    gist = _gist(text)
    if phrases.STOP_IT.match(gist):
        return Intent("cancel")
    if about := _about_an_id(text):
        return replace(about, kind="chase") if about.kind == "status" else about
    if _asks_about_progress(text):
        return Intent("chase", id=_named_id(gist))
    if phrases.OPENS_WITH_AN_ANSWER.match(gist) or phrases.CHOICE.match(gist):
        return Intent("reply", text=text)
    if _is_a_negation(gist):
        return Intent("negation", text=text)
    request, due = _split_deadline(text)
    return Intent("work" if _asks_something_of_an_agent(request) else "remark", text=request, due=due)


def _asks_something_of_an_agent(text: str) -> bool:
    gist = _gist(text)
    if phrases.QUESTION.match(gist) or phrases.WANTED.match(gist) or not _is_a_statement(gist):
        return True
    later = phrases.LATER_REQUEST.search(gist)  # "The site is down, please fix it."
    rest = _gist(gist[later.end() :]) if later else ""
    return is_an_order(rest) and not _is_a_negation(rest) and not phrases.ASIDE.match(gist)


def _unaddressed(text: str, nicks: Collection[str]) -> Intent:
    """Parse a sentence that is addressed to no agent."""
    gist = _gist(text)
    named = _named_agents(gist, nicks)
    agent, id = named[0] if len(named) == 1 else "", _named_id(gist)
    stops_an_agent = phrases.STOP_AN_AGENT.match(gist)
    if phrases.STOP_IT.match(gist) or (stops_an_agent and stops_an_agent["nick"].lower() == agent):
        return Intent("cancel", agent)
    if _is_a_negation(gist):
        return Intent("negation", text=text)
    if phrases.CHASE.match(gist) and (agent or id or len(gist.split()) < 4):
        return Intent("chase", agent, id)
    if enquiry := _enquiry(text, agent, id):
        return enquiry
    request, due = _split_deadline(text)
    return Intent("work" if _is_plainly_new_work(request) and not (id or named) else "remark", text=request, due=due)


def _is_plainly_new_work(text: str) -> bool:
    """Return whether an unaddressed sentence is clearly a new request.

    Nobody was named, so an unknown verb counts only with a "please".
    """
    gist = _gist(text)
    if any(doubt.search(gist) for doubt in (phrases.NOT, phrases.STOP, phrases.EXISTING_WORK)):
        return False
    if phrases.WANTED.match(gist):
        return True
    return is_an_order(gist) and (_words(gist)[0] in phrases.VERBS or bool(phrases.PLEASE.match(text)))


def _is_a_negation(gist: str) -> bool:
    return bool(phrases.NEGATION.match(gist) or phrases.TAKEN_BACK.search(gist))


def _enquiry(text: str, agent: str, id: str) -> Intent | None:
    """Parse a request for information, or return None."""
    gist = _gist(text)
    looks_up = phrases.LOOKS_UP.match(gist) or _asks_about_progress(text)
    asks = phrases.QUESTION.match(gist) or _has_a_real_question_mark(text)
    if not (looks_up or asks or len(gist.split()) == 1):
        return None
    for kind, topic in phrases.TOPICS.items():
        if not id and topic.search(gist):
            return Intent(kind, agent)
    if looks_up or id or agent or phrases.OPEN_WORK.search(gist):
        return Intent("status", agent, id, text)
    return Intent("question", text=text) if asks else None


def _asks_about_progress(text: str) -> bool:
    gist = _gist(text)
    if phrases.ASKS_FOR_NEWS.match(gist) or phrases.ASKS_WHAT_YOU_DID.match(gist):
        return True
    return bool(
        _has_a_real_question_mark(text) and phrases.ASKS_IF_DONE.match(gist) and not phrases.QUESTION.match(gist)
    )


def _has_a_real_question_mark(text: str) -> bool:
    """Return whether the text ends in a question mark and is not a request like "can you file these?"."""
    courtesies = text[: len(text) - len(_without_courtesy(text))]
    is_request = phrases.ASKS_POLITELY.search(courtesies) or phrases.WANTED.match(_gist(text))
    return "?" in text[-3:] and not is_request


def _is_a_statement(gist: str) -> bool:
    """Return whether it opens with a subject, or its first clause has a verb that no order would have."""
    words = _words(gist)
    if not words or phrases.ASIDE.match(gist):
        return True
    first = words[0].partition("'")[0]
    if first in phrases.NOT_VERBS or _is_past_tense(first):
        return True
    if len(words) > 1 and words[1] in _NOT_NOUNS and first in phrases.VERBS:
        return False
    clause = _words(phrases.CLAUSE_END.split(gist, maxsplit=1)[0])[1:]
    if not phrases.FINITE_VERBS.isdisjoint(clause):
        return True
    if first in phrases.VERBS - phrases.ALSO_NOUNS:
        return False
    # "Order confirmed with Acme" reports something, and "file scanned receipts" does not.
    return any(
        _is_past_tense(word) and (not following or following in _NOT_NOUNS)
        for word, following in zip_longest(clause[:2], clause[1:3], fillvalue="")
    )


def _is_past_tense(word: str) -> bool:
    return len(word) > 4 and word.endswith("ed") and not word.endswith(("eed", "embed", "shred"))


def _named_agents(gist: str, nicks: Collection[str]) -> list[str]:
    words = {word.rstrip(".").removesuffix("'s") for word in re.findall(r"[\w.'-]+", gist.lower())}
    return [word for word in words if word in nicks]


def _named_id(gist: str) -> str:
    """Return the assignment id in the text, or "" unless there is exactly one."""
    ids = set(phrases.ASSIGNMENT_ID.findall(gist.lower()))
    return ids.pop() if len(ids) == 1 else ""


def _split_deadline(text: str) -> tuple[str, str]:
    """Split a text into the request and its deadline, which is "" if there is none.

    A deadline counts only at either end: in the middle, "within 2 days" is likelier to be part of the work.
    """
    last = phrases.DEADLINE_LAST.search(text, max(0, len(text) - _DEADLINE_CHARS))
    if not (match := last or phrases.DEADLINE_FIRST.match(text[:_DEADLINE_CHARS])):
        return text, ""
    request = (text[: match.start()] + text[match.end() :]).strip()
    names_a_day = match["day_first"] or (match["day"] or "today").lower() != "today"
    if last and names_a_day:  # That is often part of the work, so its words stay.
        gist = _gist(request)
        is_about_a_date = phrases.DATES_A_THING.search(request[-_DEADLINE_CHARS:]) and not phrases.WANTS_IT_DONE.match(
            gist
        )
        return text, "" if is_about_a_date or phrases.QUESTION.match(gist) else _due(match)
    stands_apart = last or match["pause"] or not phrases.VERBS.isdisjoint(_words(_gist(request))[:1])
    return (request, due) if request and stands_apart and (due := _due(match)) else (text, "")


def _due(deadline: re.Match[str]) -> str:
    """Convert a matched deadline to the form that `parse_moment` reads, or "" if it names no time."""
    if deadline["span"]:
        return _duration(deadline["span"].lower())
    clock, day = deadline["clock"] or deadline["clock_last"], (deadline["day"] or deadline["day_first"] or "").lower()
    if not clock:
        return day
    at = _time_of_day(clock.lower())
    return at if day in ("", "today") or not at else f"{day} {at}"


def _time_of_day(clock: str) -> str:
    """Convert a clock time to HH:MM, or "" if there is no such time."""
    hours, _, minutes = clock.replace("noon", "12").rstrip("apm ").partition(":")
    hour, minute = int(hours), int(minutes or 0)
    if clock.endswith("m") and hour <= 12:
        hour = hour % 12 + (12 if clock.endswith("pm") else 0)
    return f"{hour:02}:{minute:02}" if hour < 24 and minute < 60 else ""


def _duration(span: str) -> str:
    """Convert a span to the form that `parse_duration` reads, or "" for "10 miles" or a number with no unit."""
    count, space, unit = {"half an hour": "30m", "hour": "1 hour"}.get(span, span).partition(" ")
    span = f"{phrases.NUMBERS.get(count, count)}{space}{unit}"
    try:
        parse_duration(span)
    except Refusal:
        return ""
    return span if re.search("[a-z]", span) else ""


def _normalised(text: str) -> str:
    """Return the start of a text, with single spaces and straight quotes, and no final stop or "please"."""
    start = " ".join(text[:_START_CHARS].replace("\u2019", "'").split())
    return phrases.FINAL_PLEASE.sub("", start.rstrip("?!. "))


def _gist(text: str) -> str:
    """Return the normalised start of a text without its courtesies: the part that decides its kind."""
    return _without_courtesy(_normalised(text))


def _words(gist: str) -> list[str]:
    return re.findall(r"[\w'-]+", gist.lower())


def _without_courtesy(text: str) -> str:
    start = 0
    while match := phrases.COURTESY.match(text, start, _START_CHARS):
        start = match.end()
    return text[start:]


def _without_pleasantry(text: str) -> str:
    """Drop the "thanks" of "thanks, now file them", unless nothing is asked after it."""
    rest = _without_opening(phrases.PLEASANTRY, text)
    return text if _small_talk(text) and _is_a_statement(_gist(rest)) and "@" not in rest else rest


def _without_opening(opening: re.Pattern[str], text: str) -> str:
    """Remove `opening` from the start of the text, if it matches there."""
    match = opening.match(text[:_START_CHARS])
    return text[match.end() :] if match else text
