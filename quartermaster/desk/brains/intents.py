"""Parsing everyday sentences into intents, with no model and no I/O.

Delegating the wrong thing is the costly mistake, so every other reading is tried first. A sentence counts as work
only if it is addressed and is no statement, or is plainly an order.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

from quartermaster.desk.brains import grammar, phrases, time_clauses

# Phrases are sought only this far from either end of a text, which keeps the time linear in its length.
_START_CHARS = 400
_NOT_NOUNS = phrases.DETERMINERS | phrases.PARTICLES


@dataclass(frozen=True)
class Intent:
    """What a sentence asks for.

    `kind` is work, remark (which may or may not be a request), negation, question, greeting, thanks or help; one of
    `phrases.TOPICS`; or one that `grammar.FORMS` gives. An option of the rules' own question is stored as an intent,
    and may also be delegate, routed, ask_back, calls or nothing.
    """

    kind: str
    agent: str = ""  # As the owner spelled it. It may name nobody.
    id: str = ""
    text: str = ""
    due: str = ""
    doubt: str = ""  # Why words that look like a deadline were not taken for one.
    about: str = ""  # The words that name the work, where no id does.
    aside: str = ""  # What the sentence says besides, before or after its request or command.
    verb: str = ""  # "ask" or "tell", where the sentence has the form "ask NICK to ...".
    sentence: str = ""  # All that the owner said, in an option that gives a request to an agent.
    version: str = ""  # Of the item that the owner was looking at.
    calls: list[dict[str, Any]] = field(default_factory=list)  # Each has an `action` and its `arguments`.

    @property
    def explicit(self) -> bool:
        """Whether the sentence says in so many words that it is a request, and so is no answer."""
        return bool(self.verb)


def parse_intent(text: str, nicks: Collection[str]) -> Intent:
    """Parse a sentence into an intent. `nicks` are in lower case. Any text has one, so nothing is raised."""
    text = bare_sentence(text)
    if phrases.HELP.match(_normalised(text)):
        return Intent("help")
    if first := time_clauses.deadline_first(text):
        rest = _addressed(first.request, nicks)
        if rest and rest.kind == "work" and not rest.due:
            return replace(rest, due=first.due)
    return _small_talk(text) or _command(text, nicks) or _addressed(text, nicks) or _unaddressed(text, nicks)


def bare_sentence(text: str) -> str:
    """Return a sentence without the "hi" or "@quartermaster" that opens it."""
    return _without_pleasantry(_without_opening(phrases.CALLS_THE_OVERSEER, text.strip()))


def yes_or_no(text: str) -> str:
    """Return "yes" or "no" if that is all that the text says, in whatever words, and else ""."""
    bare = _normalised(text) if len(text) < _START_CHARS and "?" not in text else ""
    if phrases.AGREES.match(bare) and bare.lower() != "thanks":
        return "yes"
    return "no" if phrases.DECLINES.match(bare) else ""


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
        return Intent("question" if "?" in text else "reply", text=text)
    if not re.search(r"\w", bare) or phrases.GREETING.match(bare):
        return Intent("greeting")
    return Intent("thanks") if phrases.THANKS.match(bare) else None


def _command(text: str, nicks: Collection[str], *, by_words: bool = True) -> Intent | None:
    """Parse a sentence that names an action, or opens with an id. Return None for any other."""
    asks = _has_a_real_question_mark(text)
    text = _without_courtesy(text)
    read = grammar.read(text, nicks, by_words=by_words)
    if not read and (read := grammar.read(text.rstrip("?"), nicks, by_words=by_words)) and asks and read[0] != "status":
        return Intent("status", id=read[1].get("id", "").lower(), text=text)  # "cancel a-7?" only wonders.
    if read:
        kind, slots = read
        id, agent = slots.get("id", "").lower(), slots.get("nick") or slots.get("agent", "")
        if kind in ("yes", "no"):
            return Intent("reply", id=id, text=kind)
        words, aside = slots.get("text", ""), slots.get("aside", "")
        if kind == "pause" and words:
            words, aside = "", f"{'for' if ' for ' in text.lower() else 'until'} {words}"
        elif kind in ("redo", "amend"):
            words, aside = words or aside, ""
        elif kind == "retry" or (kind == "chase" and aside):
            words, aside = text, ""
        return Intent(kind, agent, id, words, about=slots.get("about") or slots.get("amount", ""), aside=aside)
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
    for pattern in (phrases.AT_NICK, phrases.ASK_NICK_TO, phrases.TELL_NICK, phrases.HAVE_NICK, *phrases.NICK_FIRST):
        if not (match := pattern.match(text)):
            continue
        nick = match["nick"] if match["nick"].lower() in nicks else match["nick"].rstrip(".")
        surely_a_name = pattern in (phrases.AT_NICK, phrases.ASK_NICK_TO) and nick.lower() not in phrases.NOT_NICKS
        if nick.lower() in nicks or surely_a_name:
            intent = _said_to_an_agent(match["words"] or "")
            if intent.kind == "chase" and not match[0].lower().startswith(("@", nick.lower())):
                intent = replace(intent, text=text)  # "for an update" would not stand alone.
            if pattern is phrases.ASK_NICK_TO:
                verb = "tell" if match["verb"].lower() in ("tell", "remind") else "ask"
                kind = {"remark": "work", "reply": "remark", "thanks": "remark", "greeting": "remark"}.get(
                    intent.kind, intent.kind
                )
                intent = replace(intent, kind=kind, verb=verb, text=intent.text or match["words"].strip())
                if not intent.text:
                    return None
            if pattern is phrases.TELL_NICK and re.match(r"(?i)remind \S+ (?:about|of) ", text):
                intent = Intent("chase", id=_named_id(text), text=text, about=text)
            if intent.kind in ("work", "remark") and pattern is phrases.HAVE_NICK and "?" not in intent.text[-1:]:
                intent = replace(intent, kind="work", verb="ask")
            if intent.kind == "work" and pattern is phrases.TELL_NICK and is_an_order(intent.text):
                intent = replace(intent, verb="tell", aside=text)  # It may be an order, so it is no answer.
            elif intent.kind == "work" and pattern is phrases.TELL_NICK:  # With no "to", it is passing on news.
                intent = replace(intent, kind="remark")
            return replace(intent, agent=intent.agent or nick)
    nick, _, words = text.partition(" ")
    # "Coder fix the footer" is an order, and "ops deploy failed" is not.
    if nick.lower() in nicks and is_an_order(words) and not _may_open_with_a_noun(words):
        return replace(_said_to_an_agent(words), agent=nick)
    return None


def _may_open_with_a_noun(text: str) -> bool:
    first, second, *_ = _words(_gist(text))
    return first in phrases.ALSO_NOUNS and second not in _NOT_NOUNS


def _said_to_an_agent(text: str) -> Intent:
    """Parse the part of an addressed sentence that follows the nick."""
    text = _without_pleasantry(text)
    if small_talk := _small_talk(text):
        return small_talk
    gist = _gist(text)
    if phrases.STOP_IT.match(gist):
        return Intent("cancel")
    if about := _command(text, (), by_words=False):
        return replace(about, kind="chase", text=text) if about.kind == "status" else about
    if _asks_about_progress(text):
        return Intent("chase", id=_named_id(gist), text=text)
    if phrases.OPENS_WITH_AN_ANSWER.match(gist) or phrases.CHOICE.match(gist):
        return Intent("reply", text=text)
    if _is_a_negation(gist):
        return Intent("negation", text=text)
    request, due, doubt = time_clauses.split_deadline(text)
    return Intent("work" if _asks_something_of_an_agent(request) else "remark", text=request, due=due, doubt=doubt)


def _asks_something_of_an_agent(text: str) -> bool:
    gist = _gist(text)
    if phrases.QUESTION.match(gist) or phrases.WANTED.match(gist) or not _is_a_statement(gist):
        return True
    # "The site is down, please fix it", or "after a-1, tag the release".
    later = phrases.LATER_REQUEST.search(gist) or phrases.OPENING_CLAUSE.match(gist)
    rest = _gist(gist[later.end() :]) if later else ""
    is_asked = is_an_order(rest) or rest.lower() in phrases.VERBS or phrases.WANTED.match(rest)
    return bool(is_asked) and not _is_a_negation(rest) and not phrases.ASIDE.match(gist)


def _unaddressed(text: str, nicks: Collection[str]) -> Intent:
    """Parse a sentence that is addressed to no agent."""
    gist = _gist(text)
    named = named_agents(gist, nicks)
    agent, id = named[0] if len(named) == 1 else "", _named_id(gist)
    stops_an_agent = phrases.STOP_AN_AGENT.match(gist)
    if phrases.STOP_IT.match(gist) or (stops_an_agent and stops_an_agent["nick"].lower() == agent):
        return Intent("cancel", agent)
    if _is_a_negation(gist):
        return Intent("negation", text=text)
    if phrases.CHASE.match(gist) and (agent or id or len(gist.split()) < 4):
        is_bare = len(gist.split()) < 3 or not re.search(r"(?i)\b(?:about|on|for|re|the|and)\b|[,:]", gist)
        return Intent("chase", agent, id, "" if is_bare else text, about=text)
    if (
        (question := re.findall(r"(?i)\bq-\d{1,18}\b", gist))
        and len(question) == 1
        and text.endswith("?")
        and len(gist.split()) > 6
    ):
        return Intent("reply", id=question[0].lower(), text=text)  # It asks something back.
    if later := _addressed_later(text, nicks):
        return later
    if enquiry := _enquiry(text, agent, id):
        return enquiry
    request, due, doubt = time_clauses.split_deadline(text)
    kind = "work" if _is_plainly_new_work(request) and not (id or named) else "remark"
    return Intent(kind, text=request, due=due, doubt=doubt)


def _addressed_later(text: str, nicks: Collection[str]) -> Intent | None:
    """Parse a sentence that comes to its request after other words, as "once a-1 is done, ask ops to deploy" does."""
    if re.match(r"(?i)(?:did|have|should|why|what) ", text):
        return None
    if (last := phrases.HANDS_IT_TO.search(text, max(0, len(text) - 80))) and (
        nick := (last["nick"] or last["doer"]).rstrip(".")
    ).lower() in nicks:
        request, due, doubt = time_clauses.split_deadline(text[: last.start()].strip())
        return Intent("work", nick, text=request, due=due, doubt=doubt, verb="ask") if request else None
    for cut in phrases.TURNS_TO_AN_AGENT.finditer(text, 0, _START_CHARS):
        intent = _addressed(text[cut.start() :], nicks)
        if intent and intent.kind == "work" and intent.agent.lower() in nicks:
            return replace(intent, aside=text[: cut.start()].strip())
    return None


def _is_plainly_new_work(text: str) -> bool:
    """Return whether an unaddressed sentence is clearly a new request.

    Nobody was named, so an unknown verb counts only with a "please".
    """
    gist = _gist(text)
    if re.match(r"(?i)\S+ (?:no|easy|slow|ahead) ", gist):  # "Pay no attention", "go easy".
        return False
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
        if (not id or kind == "spend") and topic.search(gist):
            return Intent(kind, agent, id, text)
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


def named_agents(text: str, nicks: Collection[str]) -> list[str]:
    """Return the nicks that stand in a text as words."""
    words = re.findall(r"[\w.'-]+", text[:4_000].lower().replace("\u2019", "'"))
    return [word for word in dict.fromkeys(word.rstrip(".").removesuffix("'s") for word in words) if word in nicks]


def _named_id(gist: str) -> str:
    """Return the assignment id in the text, or "" unless there is exactly one."""
    ids = set(phrases.ASSIGNMENT_ID.findall(gist.lower()))
    return ids.pop() if len(ids) == 1 else ""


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
