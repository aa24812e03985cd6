"""Write an archive's SUMMARY.md without a model, and validate one that somebody else wrote. No I/O."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from coop_substrate.formats.text import counted, one_line
from coop_substrate.mesh.sections import Section

TLDR, DECISIONS, KEYWORDS, EXPAND = "TL;DR", "Decisions", "Keywords", "Expand for details about:"
HEADINGS = (TLDR, DECISIONS, "Blockers", "Follow-ups", "Artifacts referenced", KEYWORDS, EXPAND)
UNWRITTEN = "TODO: say in one line what these sections settled."
_UNFINISHED = r"(?ai)\b(?:todo|fixme|xxx|tbd|wip|placeholder)\b"
_FILLER = r"(?i)[-*\s(\[]*(?:none|n/a|[—–._])?[\s)\].]*"  # noqa: RUF001
_CUES = {
    DECISIONS: r"\b(?:decid|decision|agree|settled|chose|go with|we will|we'll)",
    "Blockers": r"\b(?:block|stuck|cannot|can't|waiting (?:on|for))",
    "Follow-ups": r"\b(?:next step|follow[- ]up|todo|later|remains?|still need)",
}
_ARTIFACT = (
    r"https?://[^\s<>)\]]{1,200}|(?<![\w/.-])[\w./-]{1,100}\.(?:py|ts|js|md|json|ya?ml|toml|sh|sql|csv|txt|rs|go)\b"
)
_COMMON = """about after again also because been before being both cannot could does done each from have here into
just like make more most much need only other over same should some such than that their them then there these they
this those very want were what when where which while will with would your"""
_MOST_ITEMS = 8


def keywords(texts: Iterable[str], spare: Iterable[str] = ()) -> list[str]:
    """Return the twelve most frequent distinctive words, padded so that there are never fewer than three."""
    common = set(_COMMON.split())
    counts = Counter(word for text in texts for word in re.findall(r"[^\W_][\w-]{3,39}", text.lower()))
    words = [word for word in sorted(counts, key=lambda word: (-counts[word], word)) if word not in common]
    words = [word for word in words if not re.search(_UNFINISHED, word)][:12]
    filler = [word.lower() for word in (*spare, "conversation", "archive", "sections") if len(word) >= 3]
    return words if len(words) >= 3 else list(dict.fromkeys([*words, *filler]))


def _sanitise(text: str, most: int) -> str:
    """Reduce quoted text to one line that can't open a comment, a fence or a heading."""
    return one_line(re.sub(r"`|~{3,}|<!--|-->", " ", text), most).lstrip("# ")


def _render(meta: Mapping[str, Any], source: str, parts: Mapping[str, Sequence[str]]) -> str:
    title = f"{meta['edge_id']} · {meta['kind']} · depth {meta['depth']} · {meta['earliest_at']} → {meta['latest_at']}"
    blocks = [
        f"# SUMMARY — {title}",
        f"<archive-id: {meta['id']}>\n<participants: {', '.join(meta['participants'])}>\n<source: {source}>",
    ]
    for heading in HEADINGS:
        bullet = "" if heading in (TLDR, KEYWORDS) else "- "
        lines = [bullet + line for line in list(dict.fromkeys(parts[heading]))[:_MOST_ITEMS]]
        blocks.append(f"## {heading}\n\n" + ("\n".join(lines) or "(none)"))
    # A quoted "todo" would read as an unfinished summary, here and in agent-chat.
    return re.sub(_UNFINISHED, lambda word: f"{word[0][:2]}-{word[0][2:]}", "\n\n".join(blocks) + "\n")


def of_sections(meta: Mapping[str, Any], sections: Sequence[Section], authored: str = "") -> str:
    """Summarise sections by quoting from them. An `authored` summary is kept whole, and its start is the TL;DR."""
    sentences = [
        (section.author, sentence)
        for section in sections
        for sentence in re.split(r"(?<=[.!?])\s+|\n", section.body)
        if sentence.strip()
    ]
    parts: dict[str, list[str]] = {
        heading: [_sanitise(f"{author}: {text}", 200) for author, text in sentences if re.search(cue, text.lower())]
        for heading, cue in _CUES.items()
    }
    parts[DECISIONS] = parts[DECISIONS] or ["No sentence here states a decision."]
    opening = f", beginning: {sentences[0][1]}" if sentences else "."
    extract = f"{counted(len(sections), 'section')} between {' and '.join(meta['participants'])}{opening}"
    parts[TLDR] = [_sanitise(authored, 240) if _says_something(_sanitise(authored, 240)) else _sanitise(extract, 240)]
    if len(authored) > 240 or "\n" in authored:
        parts[TLDR].append("\n" + "\n".join("> " + _sanitise(line, len(line) * 6 + 1) for line in authored.split("\n")))
    parts["Artifacts referenced"] = [
        _sanitise(artifact, 200) for _, text in sentences for artifact in re.findall(_ARTIFACT, text)
    ]
    parts[KEYWORDS] = [", ".join(keywords([authored, *(section.body for section in sections)], meta["participants"]))]
    parts[EXPAND] = [_sanitise(f"From {section.author}, {section.topic}: {section.body}", 120) for section in sections]
    return _render(meta, "the agent's own summary" if authored else "extracted with no model", parts)


def stub(meta: Mapping[str, Any], sections: Sequence[Section]) -> str:
    """Return a draft summary for a person or an agent to finish. `problems` rejects it until they do."""
    return re.sub(rf"(?m)^(## {TLDR}\n\n).*", rf"\g<1>{UNWRITTEN}", of_sections(meta, sections), count=1).replace(
        "<source: extracted with no model>", "<source: written by hand>"
    )


def of_summaries(meta: Mapping[str, Any], summaries: Mapping[str, str]) -> str:
    """Combine several archives' summaries, given by id, into one."""
    read = {archive_id: parts_of(text) for archive_id, text in summaries.items()}
    parts = {
        heading: [
            _sanitise(line.removeprefix("- "), 200)
            for summary in read.values()
            for line in summary.get(heading, "").split("\n")
            if _says_something(line)
        ]
        for heading in HEADINGS
    }
    firsts = {archive_id: first_line(summary, TLDR) for archive_id, summary in read.items()}
    parts[TLDR] = [
        _sanitise(f"{len(read)} archives: " + " | ".join(one_line(first, 55) for first in firsts.values()), 240)
    ]
    parts[DECISIONS] = parts[DECISIONS] or ["No sentence here states a decision."]
    parts[KEYWORDS] = [", ".join(keywords(parts[KEYWORDS], meta["participants"]))]
    parts[EXPAND] = [_sanitise(f"{archive_id}: {first}", 200) for archive_id, first in firsts.items()]
    return _render(meta, "condensed with no model", parts)


def without_comments(text: str) -> str:
    return re.sub(r"(?s)<!--.*?-->", "", text)


def _checked_text(text: str) -> str:
    return re.sub(r"(?ms)^```.*?^```", "", without_comments(text.replace("\r\n", "\n")))


def parts_of(text: str) -> dict[str, str]:
    pieces = re.split(r"(?m)^## +(.*)$", _checked_text(text))
    return {heading.strip(): body.strip() for heading, body in zip(pieces[1::2], pieces[2::2], strict=True)}


def first_line(parts: Mapping[str, str], heading: str) -> str:
    return parts.get(heading, "").partition("\n")[0].strip()


def listed_keywords(text: str) -> list[str]:
    words = (word.strip().removeprefix("- ") for word in re.split(r"[,\n]", text))
    return list(dict.fromkeys(word for word in words if re.search(r"[\w-]{3}", word)))


def _says_something(text: str) -> bool:
    return any(re.search(r"[^\W_]{2}", line) and not re.fullmatch(_FILLER, line) for line in text.split("\n"))


def problems(text: str) -> list[str]:
    """List the reasons why agent-chat would reject this summary. Empty if it would accept it."""
    checked, parts = _checked_text(text), parts_of(text)
    counts = Counter(heading.strip() for heading in re.findall(r"(?m)^## +(.*)$", checked))
    found = [f'it needs the heading "## {heading}" exactly once' for heading in HEADINGS if counts[heading] != 1]
    found += [f'it still says "{word}"' for word in dict.fromkeys(re.findall(_UNFINISHED, checked))]
    for heading in (TLDR, DECISIONS, KEYWORDS, EXPAND):
        if heading in parts and not _says_something(parts[heading]):
            found.append(f'"{heading}" says nothing')
    if KEYWORDS in parts and len(listed_keywords(parts[KEYWORDS].lower())) < 3:
        found.append("it needs three different keywords")
    return found
