"""Read a Markdown checklist as a plan.

Each unticked item is a step, and a parent waits for its children. Bulleted siblings run side by side, and numbered
ones in order.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from textwrap import dedent

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from coop_substrate.formats.text import one_line, spelled_out
from quartermaster.plans.plan import Plan, Step, check_step_count, fingerprint, mistake, too_large

MOST_LINES = 50_000
_BOX = re.compile(r"\[([\sxX])\](?![(\[:])\s*")
# What somebody may have meant as an item: any short box after any bullet, or an ordinary box after none.
_LIKE_AN_ITEM = re.compile(
    r"[\s>\u200b\ufeff]*+(?:(?:(?:[^\w\s\[`]|\w{1,9}[.)])\s*+){1,9}(?:\\?\[(?:\s*+[^\]\d]?\s*+)\\?\](?![(\[:])|[☐☑☒])"
    r"|\[[\sxX]?\](?![(\[:])|[☐☑☒])"
)
_LISTS = ("bullet_list", "ordered_list")


@dataclass
class _Reader:
    """The state of one walk through a checklist's blocks, in order."""

    lines: list[str]
    steps: dict[int, Step] = field(default_factory=dict)  # By the line on which each begins.
    skipped: list[str] = field(default_factory=list)
    ticked: list[str] = field(default_factory=list)  # Their keys.
    understood: set[int] = field(default_factory=set)  # The lines that may look like an item.
    names: Counter[str] = field(default_factory=Counter)
    occurrences: Counter[tuple[str, ...]] = field(default_factory=Counter)

    def read_list(self, items: SyntaxTreeNode, context: tuple[str, ...], after: tuple[str, ...]) -> tuple[str, ...]:
        """Add the steps of a list, which waits for `after`. Return the steps with which it is finished."""
        last: list[str] = []
        for item in items.children:
            names = self._read_item(item, context, after)
            if items.type == "bullet_list":
                last += names
            elif names:
                last, after = list(names), names
        return tuple(last)

    def _read_item(self, item: SyntaxTreeNode, context: tuple[str, ...], after: tuple[str, ...]) -> tuple[str, ...]:
        line, opening = _lines_of(item)[0], _opening(item)
        box = _BOX.match(opening)
        summary = " ".join(opening[box.end() if box else 0 :].split())
        sublists = [block for block in item.children if block.type in _LISTS and _has_boxes(block)]
        inside = (*context, summary) if summary else context
        children = tuple(name for sublist in sublists for name in self.read_list(sublist, inside, after))
        if not box:
            if not sublists:
                self.skipped.append(f'line {line + 1}, "{one_line(summary, 60)}", has no box')
            return children
        self.understood.add(_lines_of(item.children[0])[0])
        self.occurrences[inside] += 1
        name, key = self._name_for(summary), fingerprint(inside, self.occurrences[inside])
        if box[1] in "xX":
            self.skipped.append(f'line {line + 1}, "{one_line(summary, 60)}", is ticked')
            self.ticked.append(key)
            return children
        mention = re.match(r"@([\w.-]*\w)[:,]?(?:\s+|\Z)", text := opening[box.end() :])
        details = [self._source(block) for block in item.children[1:] if block not in sublists]
        if not (request := "\n\n".join([text[mention.end() if mention else 0 :], *details]).strip()):
            raise mistake(f"Line {line + 1}", "the item has no text.")
        part_of = f"\n\n(This is part of: {' > '.join(one_line(part, 200) for part in context[1:])})"
        self.steps[line] = Step(
            name=name,
            agent=mention[1] if mention else None,
            request=request + (part_of if context[1:] else ""),
            after=children or after,
            key=key,
        )
        check_step_count(len(self.steps))
        return (name,)

    def _name_for(self, summary: str) -> str:
        """Name a step by its first words, with a number if another has begun with the same."""
        name = "-".join(re.findall(r"[^\W_]+", re.sub(r"^@\S+", "", summary[:200]).lower())[:4])[:40] or "item"
        name = f"item-{name}" if re.fullmatch(r"a-\d+", name) else name
        self.names[name] += 1
        return name if self.names[name] == 1 else f"{name}.{self.names[name]}"

    def _source(self, block: SyntaxTreeNode) -> str:
        return dedent("\n".join(self.lines[number] for number in _lines_of(block))).rstrip()

    def pass_over_examples(self, document: SyntaxTreeNode) -> None:
        """Note the items that are in a code fence, a comment or a quotation, which are no steps."""
        for block in document.walk():
            is_comment = block.type == "html_block" and block.content.lstrip().startswith("<!--")
            if not (is_comment or block.type in ("fence", "blockquote")):
                continue
            lines = _lines_of(block)
            if found := [number for number in lines if _LIKE_AN_ITEM.match(self.lines[number])]:
                what = "comment" if is_comment else "code fence" if block.type == "fence" else "quotation"
                end = "-->" if is_comment else block.markup if block.type == "fence" else ""
                if end not in self.lines[lines[-1]]:
                    raise mistake(f"Line {lines[0] + 1}", f"this {what} is never closed, so it hides the items below.")
                self.understood.update(found)
                self.skipped.append(f"line {found[0] + 1} is in a {what}")


def _lines_of(block: SyntaxTreeNode) -> range:
    assert block.map
    return range(*block.map)


def _opening(item: SyntaxTreeNode) -> str:
    """Return the first paragraph of a list item, with its continuation lines."""
    if not item.children or item.children[0].type != "paragraph":
        return ""
    return "\n".join(line.strip() for line in item.children[0].children[0].content.split("\n"))


def _has_boxes(items: SyntaxTreeNode) -> bool:
    return any(
        _BOX.match(_opening(item)) or any(block.type in _LISTS and _has_boxes(block) for block in item.children)
        for item in items.children
    )


def _lists_under_headings(document: SyntaxTreeNode) -> Iterator[tuple[SyntaxTreeNode, dict[str, str]]]:
    """Yield each outermost list, with the headings above it by their tag."""
    headings: dict[str, str] = {}
    for block in document.children:
        if block.type == "heading":
            headings = {tag: text for tag, text in headings.items() if tag < block.tag}
            headings[block.tag] = " ".join(block.children[0].content.split())
        elif block.type in _LISTS:
            yield block, headings


def read_checklist(text: str) -> Plan:
    """Parse a checklist. Refuse one with a line that looks like an item, but which Markdown does not read as one."""
    if len(lines := text.split("\n")) > MOST_LINES:
        raise too_large(f"{MOST_LINES:,} lines")
    check_step_count(
        len(re.findall(r"(?m)^[ \t]*+(?:[-*+]|[0-9]++[.)])[ \t]++\[ \]", text))
    )  # Parsing takes far longer.
    # Only the blocks matter. Parsing what is inside them is slow, and an item's text is passed on as it was written.
    document = SyntaxTreeNode(MarkdownIt("commonmark").disable(["inline", "reference"]).parse(text))
    reader, title, numbered = _Reader(lines), "", tuple[str, ...]()
    for items, headings in _lists_under_headings(document):
        title = title or headings.get("h1", "")
        context = (headings.get("h1", ""), *(heading for tag, heading in headings.items() if tag != "h1"))
        # A paragraph between two numbered items splits their list in two.
        after = numbered if items.type == "ordered_list" and "start" in items.attrs else ()
        last = reader.read_list(items, context, after)
        numbered = last or after if items.type == "ordered_list" else numbered
    reader.pass_over_examples(document)
    for number, line in enumerate(lines):
        if number not in reader.understood and _LIKE_AN_ITEM.match(line):
            how = 'Write "- [ ] text" or "- [x] text", indented to the start of its parent\'s box.'
            raise mistake(f"Line {number + 1}", f'"{spelled_out(line.strip()[:80])}" is no item in Markdown. {how}')
    if not (reader.steps or reader.ticked):
        kinds = (
            'a checklist has items such as "- [ ] text", a TOML plan has [[step]] tables, and issues are a JSON list'
        )
        found = f" ({reader.skipped[0]})" if reader.skipped else ""
        raise mistake("The plan", f"it has no steps{found}. With nothing around them, {kinds}.", "empty_plan")
    steps = tuple(reader.steps[line] for line in sorted(reader.steps))
    return Plan(title=title, steps=steps, skipped=tuple(reader.skipped), skipped_keys=tuple(reader.ticked))
