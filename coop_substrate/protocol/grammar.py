"""Parse and format tagged lines: `[ID] VERB: text`, at the very start or after leading mentions. No I/O."""

import re

from coop_substrate.formats.names import NAME

WORK = ("request", "amend", "answer")
CHILD = "child"  # Says what came of a delegation. It is never the owner's word.
OVERSEER_VERBS = (*WORK, CHILD, "chase", "cancel", "handover")
OUTCOMES = ("done", "failed", "declined")
VERDICTS = ("approve", "reject")  # Each ends the work as done.
LAST_WORDS = (*OUTCOMES, *VERDICTS)
AGENT_VERBS = ("ack", "progress", "blocked", "paused", *LAST_WORDS)
OBSERVATIONS = ("claimed", "queued", "held", "stalled", "resumed", "idle")
ALL_WORK = "*"
GATES = ("money", "customers", "direction", "hard-no")
# Opens an amendment or an answer that takes work up again after the agent's `done`.
NOT_CLOSED = "Not closed: "
# The whole text of an answer that just reruns stalled work.
TRY_AGAIN = "try again"
# Opens a runner's `stalled` that no answer through the room can end.
AT_A_PROMPT = "waiting at a permission prompt in its terminal"
TAG = r"[a-z]-[0-9]{1,18}"

# Only these count as commands, so that prose may start with a path.
_COMMAND = (
    r"/(alert|answer|ask|budget|cancel|delegation|details|karma|permission(?:-ended)?|reassign|retired?|reviewer|ruling|tick|turn"
    r"|usage)(?: +|\Z)"
)
_VERBS = "|".join((*OVERSEER_VERBS, *AGENT_VERBS, *OBSERVATIONS))
_OPENING = (
    rf"(?ai)[ \t]*+((?:@{NAME}[,:]?[ \t]*+)*+)"
    rf"(?:\[({TAG}|\*)\][ \t]*+(?:({_VERBS})(?:: ?|\s*+\Z))?)?"
)
# The letters of scripts that put no space beside a nick: Thai, Lao, Myanmar, Khmer, Hangul, the kana and Han.
_UNSPACED = (
    r"(?:(?=\w)[\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\uff66-\uffdc"
    r"\U00020000-\U0003ffff])++"
)
_MENTION = rf"@{NAME}(?![\w-])"
# The first two choices only pass over a URL, and over an e-mail address whose name is in one of those scripts.
_MENTIONS = (
    r"://[A-Za-z0-9._~:/?#@!$&*+=%-]*+|\0@[A-Za-z0-9-]{1,63}\.[A-Za-z0-9]"
    rf"|(?<![\w@./-])({_MENTION}(?:/{_MENTION})*+)"
)


class ParsedLine:
    """A message's text, parsed into its mentions, tag, verb, command and body.

    `tag`, `verb` and `command` are lower case, and empty where the text has none.
    """

    __slots__ = ("body", "command", "mentions", "tag", "verb")

    def __init__(self, text: str) -> None:
        opening = re.match(_OPENING, text)
        assert opening is not None  # Every part of the pattern is optional.
        self.mentions = tuple(nick.lower() for nick in re.findall(rf"@({NAME})", opening[1]))
        self.tag: str = (opening[2] or "").lower()
        self.verb: str = (opening[3] or "").lower()
        self.body = text[opening.end() :]
        self.command = ""
        if not self.tag and self.body[:1] == "/" and (command := re.match(_COMMAND, self.body)):
            self.command, self.body = command[1], self.body[command.end() :]


def tagged(to: str, tag: str, verb: str, body: str = "") -> str:
    """Format a tagged line. With no `verb` it is prose that carries the tag."""
    opening = f"@{to} [{tag}]" if to else f"[{tag}]"
    if verb:
        return f"{opening} {verb}: {body}" if body else f"{opening} {verb}"
    # The dash keeps prose that happens to start with a verb from being read as that verb.
    return f"{opening} - {body}" if ParsedLine(f"{opening} {body}").verb else f"{opening} {body}"


def mentioned_in(text: str) -> list[str]:
    """Return every `@nick` in the text, in lower case. An e-mail address or a URL holds none.

    A full stop after one may or may not be part of the nick, so both spellings are returned.
    """
    if "@" not in text:
        return []
    runs = re.findall(_MENTIONS, text if text.isascii() else re.sub(_UNSPACED, "\0", text))
    found = [mention[1:].lower() for run in runs if run for mention in run.split("/")]
    return list(dict.fromkeys(spelling for nick in found for spelling in (nick, nick.rstrip("."))))


def replies_to(text: str) -> str:
    """Return ROOM:LINE if the text opens with `re ROOM:LINE:`, else "".

    A runner posts an answer to one particular message in that form.
    """
    match = re.match(r"(?:@\S+ ){0,50}re (\S+:\d+): ", text)
    return match[1] if match else ""


def tags_in(text: str) -> list[str]:
    """Return every `[ID]` in the text, once each, in order."""
    return list(dict.fromkeys(tag.lower() for tag in re.findall(rf"(?ai)\[({TAG})\]", text)))


def names_id(text: str, tag: str) -> bool:
    """Return whether the id appears in the text as a whole token: `a-7` is not in `a-70`."""
    return re.search(rf"(?i)(?<![\w-]){re.escape(tag)}(?![\w-])", text) is not None


def pause_end(body: str) -> str:
    """Return the ISO time in `until ISO-TIME, why`, or "" if the body does not start that way."""
    date_and_time = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
    match = re.match(rf"(?ai)\s*until\s+({date_and_time})", body)
    return match[1] if match else ""


def short_form(citation: str) -> str:
    """Shorten a citation to ROOM:LINE, the form that people see and type."""
    return citation.partition("@")[0]
