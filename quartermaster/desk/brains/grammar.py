"""The sentences that name one action, such as "give a-7 to scout", as a table of forms. No I/O.

In a form, `(a|b)` is a choice, `[a]` may be left out, and `{name}` is a slot. Commas and colons between words, capitals
and a final "please" make no difference. The first form that fits a whole sentence reads it.
"""

import re
from collections.abc import Collection
from functools import cache

from coop_substrate.formats.names import NAME

_STOP = (
    "(cancel|abort|withdraw|scrap|scratch|call off|drop|kill|stop|ditch|abandon|nevermind|never mind|forget [about])"
)
_PAUSE, _RESUME = "(pause|freeze|suspend|halt)", "(resume|unpause|unfreeze|wake [up]|restart)"
_EVERYONE = "(everything|everyone|everybody|all [of] [the] [agents|work]|the [whole] (fleet|team)|the agents)"
_FOR_NOW = "[again|now|for now|for a (bit|while)|for the (moment|time being)]"
_CARRY_ON = "(resume|carry on|continue|run|work|start [working|work]|go back to work|get (back to work|going))"
_TAKE = "(take [over]|pick up|handle) [on]"
_GIVE = "(reassign|assign|move|give|hand|pass|transfer|switch|swap|shift|send)"

# What each form asks for: the name of an action, or `reply`, `chase`, `amend`, `retry`, `yes`, `no` or `status`.
FORMS = (
    ("schedule_remove", f"(remove|delete|end|unschedule|turn off|{_STOP}) [the] [schedule] {{schedule}}"),
    ("pause", f"{_PAUSE} [{_EVERYONE}|{{nick}}] {_FOR_NOW} [{{aside}}]"),
    ("pause", f"{_PAUSE} ({_EVERYONE}|{{nick}}) (for|until|till) {{text}}"),
    ("pause", f"put ({_EVERYONE}|{{nick}}) on (hold|pause|ice) {_FOR_NOW} [{{aside}}]"),
    ("pause", "[ask|tell] {nick} [to] (pause|take a break) [for now] [{aside}]"),
    ("pause", "{nick} (hold off [on]|pause|stop) (everything|all work) [for now|until I say [so]]"),
    ("pause", f"(stop {_EVERYONE}|(ask|tell) {_EVERYONE} to (stop|pause)) {_FOR_NOW} [{{aside}}]"),
    ("pause", f"{_EVERYONE} (stop|pause|hold on) {_FOR_NOW} [{{aside}}]"),
    ("resume", f"(resume|unpause|unfreeze) {_FOR_NOW}"),
    ("resume", f"{_RESUME} ({_EVERYONE}|{{nick}}) [up] {_FOR_NOW} [{{aside}}]"),
    ("resume", f"let ({_EVERYONE}|{{nick}}) {_CARRY_ON} {_FOR_NOW} [{{aside}}]"),
    ("resume", f"({_EVERYONE}|{{nick}}) (can {_CARRY_ON}|back to work) {_FOR_NOW} [{{aside}}]"),
    ("reassign", f"{_GIVE} [over] {{work}} [over] [(from|off) {{other}}] [over] to {{agent}} [instead] [{{aside}}]"),
    ("reassign", "take {work} (off|from|away from) {other} [and] (give|hand|pass) it to {agent} [instead] [{aside}]"),
    (
        "reassign",
        f"(have|let|get|ask|tell) {{nick}} [to] {_TAKE} {{work}} [from {{other}}] [instead] [{{aside}}]",
    ),
    ("reassign", "{nick} [should|can] take [over] {work} [from {other}] [instead] [{aside}]"),
    ("reassign", "put {nick} on {work} [instead] [{aside}]"),
    ("retry", "(retry|rerun|re-run|restart|redo|reopen) {id}"),
    ("retry", "(try|run|do) {id} again"),
    ("retry", "give {id} another (go|try|shot)"),
    ("retry", "(retry|redo|reopen) {about}"),
    ("retry", "try {about} again"),
    ("redo", "(redo|reopen|rework|retry|rerun) {id} {text}"),
    ("redo", "(try|run|do) {id} again {text}"),
    ("redo", "send {id} back {text}"),
    ("redo", "(redo|reopen|rework|retry) {about} {aside}"),
    ("cancel", f"{_STOP} [work on|working on|on] {{work}} [{{aside}}]"),
    ("accept", "(accept|close|sign off [on]) {work} [as (done|finished)] [{aside}]"),
    ("accept", "mark {work} [as] (done|finished|complete|completed) [{aside}]"),
    ("chase", "(chase|nudge|ping|poke|prod|follow up|follow-up) [up] [with] [{other}] [on|about] {id} [{aside}]"),
    ("status", "[show [me]|result [of]] {item} [status]"),
    ("amend", "(amend|change) {id} [to] {text}"),
    ("amend", "(add to|update) {id} {aside}"),
    ("amend", "(amend|change) {about} {aside}"),
    ("yes", "(approve|allow|confirm|yes [to|on|for]) {question}"),
    ("no", "(deny|reject|refuse|decline|no [to|on|for]) {question} [{aside}]"),
    ("no", "{question} (no|nope) {aside}"),
    ("reply", "(answer|reply to|re|tell) {item} [with] {text}"),
    ("reply", "[for|on|about] {question} {text}"),
    ("snooze", "(snooze|mute) {item} [[for] {text}]"),
    ("dismiss", "(dismiss|hide) {item}"),
    ("karma_spend", "spend {amount} karma (on|for) {text}"),
)

_BETWEEN = r"(?:[\s,:;]|(?<=\s)[-\u2013\u2014](?=\s)){1,20}+"
_ID = r"(?P<id>a-\d{1,18})"
_ABOUT = rf"(?P<about>(?:the|that|my|our|{NAME}['\u2019]s) [^,:;\n]{{1,80}}?)"
_SLOTS = {
    "id": _ID,
    "question": r"(?P<id>q-\d{1,18})",
    "item": r"(?P<id>[aqn]-\d{1,18})",
    "schedule": r"(?P<id>s-\d{1,18})",
    "about": _ABOUT,  # Words that may name work, as "the supplier review" does.
    "work": f"(?:{_ID}|{_ABOUT})",
    "nick": rf"(?:the )?@?(?P<nick>{NAME}?)",  # One of the agents.
    "agent": rf"(?:the )?@?(?P<agent>{NAME}?)",  # Any name, so that a misspelt one gets a proper refusal.
    "other": rf"@?{NAME}",
    "amount": r"(?P<amount>\d{1,12})",
    "text": r"(?P<text>.+)",
}
_ASIDE = r"(?:[,:;.]| [-\u2013\u2014])\s{1,20}(?P<aside>\S.*)"  # Further words, after a pause.
_ENDING = r"(?:,? (?:please|pls|thanks))?[\s.!]{0,20}\Z"
_SYNTAX = {"(": "(?:", ")": ")", "[": "(?:", "]": ")?", "|": "|", "{aside}": _ASIDE}


@cache
def _compiled(form: str) -> re.Pattern[str]:
    def pattern_of(token: str) -> str:
        word = _SLOTS[token[1:-1]] if token[0] == "{" and token != "{aside}" else re.escape(token)
        return _SYNTAX.get(token) or rf"{_BETWEEN}{word}(?![\w-])"

    return re.compile("".join(map(pattern_of, re.findall(r"[][()|]|[^][()|\s]+", form))) + _ENDING, re.I | re.S)


def read(text: str, nicks: Collection[str], *, by_words: bool = True) -> tuple[str, dict[str, str]] | None:
    """Return what the first form that fits a sentence asks for, and its filled slots. `nicks` are in lower case.

    Without `by_words`, a form fits only if the sentence gives an id.
    """
    for kind, form in FORMS:
        if not (match := _compiled(form).match(f" {text}")):
            continue
        slots = {name: value for name, value in match.groupdict().items() if value}
        name = slots.get("nick") or ("" if "id" in slots else slots.get("agent"))
        if (not name or name.lower() in nicks) and (by_words or "id" in slots):
            return kind, slots
    return None
