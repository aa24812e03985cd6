"""Read a model's final message: the status lines that end it, "(no reply)", and whether it adds to a result. Pure."""

import re

from coop_substrate.formats.names import NAME
from coop_substrate.protocol.grammar import AGENT_VERBS, TAG, ParsedLine, tagged

_SHORT_RESULT_CHARACTERS = 300

_EMPHASIS = r"[*_`]"
_EMOJI = r"[\u2190-\u21ff\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\u200d\ufe0f\U0001f000-\U0001faff]"
_DECORATION = rf"(?:{_EMPHASIS}|{_EMOJI}|[ \t])*+"
# Heading and list marks may open it. A quotation mark, `>`, `~~` or an empty checkbox may not.
_STATUS_LINE = (
    rf"(?i)(?P<opening>(?:[#+\u2022-]|[0-9]{{1,3}}[.)]|\[x\]|{_EMPHASIS}|{_EMOJI}|[ \t])*+(?:@{NAME}[,:]?[ \t]*+)*+"
    rf"\[(?P<tag>{TAG})\]{_DECORATION}[:\u2013\u2014-]?{_DECORATION}(?P<verb>{'|'.join(AGENT_VERBS)}){_EMPHASIS}*+)"
    rf"(?:(?::|[ \t][\u2013\u2014-](?=[ \t]))(?P<body>.*)|[.!]?{_DECORATION})"
)
_NO_REPLY = r"(?i)[*_`]{0,3}\(no reply\)[.*_`]{0,4}"
# The words of a sign-off, such as "All set." or "I have finished the task and reported back."
_SIGN_OFF = """a all already and anything as assignment assignments back been both closed complete completed done else
everything finished for further good great has have i i've if is it it's its job know let marked me more need now ok
okay on overseer owner posted quartermaster replied reply reported request requested result sent set status submitted
successfully task tasks thank thanks that that's the this to was with work you"""


def without_no_reply(final_text: str) -> str:
    """Remove the marker "(no reply)" from the start or the end of a final text."""
    text = final_text.strip()
    if closing := re.search(rf"{_NO_REPLY}\Z", text[-30:]):
        return text.removesuffix(closing[0]).rstrip()
    opening = re.match(rf"{_NO_REPLY}[ \t]*\n", text)
    return text[opening.end() :].lstrip("\n") if opening else final_text


def _status_in(line: str) -> ParsedLine | None:
    """Read a status line through the Markdown and the emoji around its tag and verb."""
    if not (found := re.fullmatch(_STATUS_LINE, line.strip())):
        return None
    opening, body = re.sub(rf"^\* |@{NAME}", "", found["opening"]), found["body"] or ""
    still_open: list[str] = []
    for mark in re.findall(r"\*\*|__|[*_`]", opening):
        if still_open[-1:] == [mark]:
            still_open.pop()
        else:
            still_open.append(mark)
    closing = "".join(reversed(still_open))  # It comes straight after the colon, or else at the end of the line.
    body = body.removeprefix(closing) if body.startswith(closing) else body.removesuffix(closing)
    return ParsedLine(tagged("", found["tag"], found["verb"], body.strip()))


def split_status_lines(final_text: str) -> tuple[str, dict[str, ParsedLine]]:
    """Split a final text into its prose and the status lines that end it, by tag.

    A line that is quoted or in a code fence is not a status line.
    """
    text = without_no_reply(final_text)
    lines = text.rstrip().split("\n")
    found: dict[str, ParsedLine] = {}
    while lines:
        if (said := _status_in(lines[-1])) and said.tag not in found:
            found[said.tag] = said
        elif lines[-1].strip():
            break
        lines.pop()
    if sum(line.lstrip().startswith(("```", "~~~")) for line in lines) % 2:
        return text.strip(), {}
    return "\n".join(lines).strip(), found


def adds_to(result: str, final_text: str) -> bool:
    """Return whether a final text tells more than the result that the agent has already given.

    A sign-off does not, nor a repeat of the result, nor a shorter account of a long one.
    """
    if len(result) > _SHORT_RESULT_CHARACTERS and len(final_text) <= len(result):
        return False
    return bool(_words(final_text) - _words(result) - set(_SIGN_OFF.split()))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+(?:'[^\W_]+)?", re.sub(rf"\b{TAG}\b", "", text.lower().replace("\u2019", "'"))))
