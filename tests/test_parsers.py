"""No text crashes a parser or costs it more than linear time. Hypothesis is seeded in conftest.py."""

import gc
import re
import time
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coop_substrate.errors import Refusal
from coop_substrate.front_matter import Document
from coop_substrate.mesh import directives, sections
from coop_substrate.rooms import grammar
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.parse import LineParser
from coop_substrate.rooms.reply import reply_text
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, check_text
from coop_substrate.root import Root
from coop_substrate.runtimes.closing import closing_lines
from coop_substrate.times import parse_duration

STAMP = f" <!-- v1 2026-03-02T09:00:00Z {'a' * 20} {'b' * 32} -->"
HEADING = "## ant — x (UTC 2026-03-02T09:00:00Z)\n"


def chat_line(text):
    root = Root("nowhere")
    return LineParser(root, None, RoomFolder(root, "bee"), "id").parse(1, text.encode(errors="surrogatepass"))


def reply(text):
    with suppress(Refusal):
        reply_text("a-1", "paused", text)
    return grammar.Said(text), grammar.mentioned_in(text), grammar.tags_in(text), closing_lines(text)


def duration(text):
    with suppress(Refusal):
        return parse_duration(text)


def front_matter(text):
    document = Document.decode(text.encode(errors="surrogatepass"))
    return document.get("to"), document.title(), str(document)


def mesh_directives(text):
    return directives.split(text), directives.closing_arrow(text)


# Each parser, what opens the text that it reads, and the pieces of its syntax.
SYNTAX = {
    chat_line: ("09:00 < bee> ", [STAMP, " <!-- v1 ", "\\", "\\x4", "\\ud800", " \\(whole text: files/", "< ", "1"]),
    reply: ("[a-1] ", ["@bee ", "@", "[a-1] done\n", "[a-", "done", "until ", "2026-13-40", "**", "`", "/ask "]),
    duration: ("1", ["1", "9e9", ".", "h", "1m", "-", "days"]),
    front_matter: ("---\nto: ", ["---\n", "to: x\n", "  more\n", '"', "|", "#", "\ufeff"]),
    sections.parse: (HEADING, [HEADING, "## x\n", "---\n", "→ bee\n", "```\n", "\\", "(UTC ", "—"]),
    mesh_directives: ("<dot ", ["<role>", "</role>", "<dot ", 'a="', "a='b' ", "/>", "`", "```\n", "> ", "1", "*"]),
}
SPACES = [" ", "\n", "\r\n"]
each_parser = pytest.mark.parametrize("parse", SYNTAX, ids=lambda parse: parse.__name__)


def cpu_seconds(parse, text):
    gc.disable()  # A collection costs what the whole test process holds.
    try:
        began = time.thread_time()
        parse(text)
        return time.thread_time() - began
    finally:
        gc.enable()


def is_linear(parse, opening, piece, long_size=16_000):
    """32 times the text may cost 96 times the time, where a quadratic parser takes 1,024. Noise gets retries."""
    short, long = (opening + piece * (size // len(piece)) + "!" for size in (long_size // 32, long_size))
    return any(cpu_seconds(parse, long) < 96 * cpu_seconds(parse, short) + 0.005 for _ in range(3))


@each_parser
@settings(max_examples=60)
@given(data=st.data())
def test_any_text_is_read_or_refused_and_the_same_way_twice(parse, data):
    opening, pieces = SYNTAX[parse]
    piece = st.sampled_from([opening, *pieces, *SPACES, "\0", "\udc80"]) | st.text(max_size=3)
    text = "".join(data.draw(st.lists(piece, max_size=20)))
    if parse is reply:
        assert text.endswith(parse(text)[0].body)
    else:
        assert parse(text) == parse(text)


@each_parser
def test_a_long_run_of_any_piece_costs_linear_time(parse):
    opening, pieces = SYNTAX[parse]
    runs = [(start, piece) for start in ("", opening) for piece in pieces + SPACES]
    assert [run for run in runs if not is_linear(parse, *run)] == []


@each_parser
@settings(max_examples=15)
@given(data=st.data())
def test_a_long_run_of_mixed_pieces_costs_linear_time(parse, data):
    opening, pieces = SYNTAX[parse]
    mixed = data.draw(st.lists(st.sampled_from(pieces + SPACES), min_size=2, max_size=3))
    assert is_linear(parse, opening, "".join(mixed))


def test_the_measure_tells_a_quadratic_parser():
    assert not is_linear(lambda text: re.search("x*y", text), "", "x")


def test_stated_limits_refuse_just_past_them():
    check_text("x" * MOST_TEXT_BYTES)
    assert parse_duration("0" * 59 + "1") and parse_duration("3650d")
    for parse, text, code in [
        (check_text, "x" * (MOST_TEXT_BYTES + 1), "too_long"),
        (check_text, "é" * (MOST_TEXT_BYTES // 2 + 1), "too_long"),
        (parse_duration, "0" * 60 + "1", "bad_duration"),
        (parse_duration, "3651d", "bad_duration"),
    ]:
        with pytest.raises(Refusal) as refused:
            parse(text)
        assert refused.value.code == code and len(refused.value.reason) < 300


def test_many_plain_headings_in_one_section_cost_linear_time():
    assert is_linear(sections.parse, HEADING, "## x\n", long_size=128_000)
