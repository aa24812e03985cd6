"""Each parser reads back what was written, and no text crashes it or costs it more than linear time.

Hypothesis is seeded in conftest.py.
"""

import gc
import hmac
import re
import time
from contextlib import suppress
from datetime import timedelta
from fractions import Fraction
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import parse_duration
from coop_substrate.mesh import directives, sections
from coop_substrate.protocol import grammar
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.parse import LineParser
from coop_substrate.rooms.reply import reply_text
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, check_text, stamped_line, written_form
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.turn_outcome import split_status_lines
from coop_substrate.system.front_matter import Document

STAMP = f" <!-- v1 2026-03-02T09:00:00Z {'a' * 20} {'b' * 32} -->"
HEADING = "## ant — x (UTC 2026-03-02T09:00:00Z)\n"


def chat_line(text):
    root = Root("nowhere")
    return LineParser(root, None, RoomFolder(root, "bee"), "id").parse(1, text.encode(errors="surrogatepass"))


def reply(text):
    with suppress(Refusal):
        reply_text("a-1", "paused", text)
    return grammar.ParsedLine(text), grammar.mentioned_in(text), grammar.tags_in(text), split_status_lines(text)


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


@pytest.mark.slow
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


def texts_of(*pieces, most=12):
    return st.lists(st.sampled_from([*pieces, *SPACES]) | st.text(max_size=3), max_size=most).map("".join)


def in_any_case(words):
    return st.tuples(st.sampled_from(words), st.sampled_from([str.lower, str.upper, str.title])).map(
        lambda drawn: drawn[1](drawn[0])
    )


nicks = st.sampled_from(["bee", "Amber-Fox-II", "a.b_c", "7", "x" * 40])
chat_texts = texts_of(*SYNTAX[chat_line][1], "09:00 < sam> ", "\\n", "\\x41", "\u2028", "\x85", "\u202e", "-->")
chat_texts = chat_texts.filter(str.strip)


def read_with_keys(raw, room_id="id"):
    root = SimpleNamespace(secrets_for_checking=lambda nick: ["an old one", f"{nick}'s secret"])
    return LineParser(root, Roster("sam"), RoomFolder(Root("nowhere"), "bee"), room_id).parse(1, raw)


def signed(nick, text):
    return stamped_line(f"{nick}'s secret", "id", nick, written_form(text)[0], "c0ffee00", 86_399)


@given(nicks, chat_texts, st.sampled_from([b"\n", b"\r\n"]))
def test_a_chat_line_is_one_line_with_the_documented_stamp_and_comes_back_exactly(nick, text, ending):
    raw, at = signed(nick, text), "1970-01-01T23:59:59Z"
    (line,) = raw.decode().splitlines()
    written, stamp = line.removeprefix(f"23:59 < {nick}> ").split(" <!--")
    mac = hmac.digest(f"{nick}'s secret".encode(), f"id\n{at}\nc0ffee00\n{nick}\n{written}".encode(), "sha256")
    assert stamp == f" v1 {at} c0ffee00 {mac[:16].hex()} -->"
    read = read_with_keys(raw[:-1] + ending)
    assert (read.nick, read.text, read.at, read.nonce, read.trust) == (nick, text, at, "c0ffee00", "verified")
    assert read_with_keys(raw, "another room's id").trust == "unverified"


@given(nicks, chat_texts, st.data())
def test_a_chat_line_with_any_byte_changed_after_its_leading_time_is_not_verified(nick, text, data):
    raw = bytearray(signed(nick, text).rstrip())
    raw[data.draw(st.sampled_from(range(len("23:59 "), len(raw))))] ^= data.draw(st.sampled_from([1, 2, 32, 128]))
    read = read_with_keys(bytes(raw))
    assert not read or read.trust == "unverified" or "\ufffd" in text  # That is how a stray byte is read, too.


AGENTS_VERBS = ["ack", "progress", "blocked", "done", "failed", "declined"]
reply_bodies = texts_of(*SYNTAX[reply][1], "done: ", ": ", "[a-2] failed: ")


@given(st.lists(nicks, max_size=3), in_any_case(["a-7", "q-12", "*"]), in_any_case(AGENTS_VERBS), reply_bodies)
def test_a_tagged_line_is_read_as_the_parts_that_it_was_made_of(mentions, tag, verb, body):
    opening = "".join(f"@{nick} " for nick in mentions) + f"[{tag}] {verb}"
    for text, its_verb, its_body in [
        (f"{opening}: {body}", verb.lower(), body),
        (opening, verb.lower(), ""),
        (f"{opening} not{body}", "", f"{verb} not{body}"),
    ]:
        said = grammar.ParsedLine(text)
        assert said.mentions == tuple(map(str.lower, mentions))
        assert (said.tag, said.verb, said.body, said.command) == (tag.lower(), its_verb, its_body, "")
    quoted = grammar.ParsedLine(f"you said {opening}: {body}")
    assert (quoted.mentions, quoted.tag, quoted.verb) == ((), "", "")


@given(in_any_case(AGENTS_VERBS), reply_bodies.filter(str.strip))
def test_a_reply_comes_back_exactly_and_prose_never_gains_a_verb(verb, body):
    said = grammar.ParsedLine(reply_text("a-7", verb, body))
    assert (said.mentions, said.tag, said.verb, said.body) == (("quartermaster",), "a-7", verb.lower(), body)
    for prose in (body, f"{verb}: {body}"):
        said = grammar.ParsedLine(grammar.tagged("bee", "a-7", "", prose))
        assert (said.tag, said.verb) == ("a-7", "")
        assert said.body.endswith(prose.lstrip(" \t"))


UNITS = {"s": 1, "sec": 1, "seconds": 1, "m": 60, "min": 60, "minute": 60, "h": 3_600, "hrs": 3_600, "hours": 3_600}
UNITS |= {"d": 86_400, "days": 86_400, "w": 7 * 86_400, "week": 7 * 86_400}
numbers = st.builds("{}{}".format, st.integers(0, 999), st.sampled_from(["", "", ".5", ".25", ".001"]))
gaps = st.sampled_from(["", " "])


@given(st.lists(st.tuples(numbers, gaps, in_any_case(list(UNITS)), gaps), min_size=1, max_size=3))
def test_a_duration_is_the_sum_of_its_parts(parts):
    text, bare = "".join(map("".join, parts)), parts[0][0]
    total = sum(Fraction(number) * UNITS[unit.lower()] for number, _, unit, _ in parts)
    for written, seconds in ((text, total), (bare, Fraction(bare) * 60)):
        in_range = 0 < seconds <= 3_650 * 86_400
        assert duration(written) == (timedelta(milliseconds=int(seconds * 1_000)) if in_range else None)
    assert [duration(wrong) for wrong in (f"-{text}", f"{text}q", f"{text} 5", f"{bare} months")] == [None] * 4


TEXT = "tag:yaml.org,2002:str"
keys = st.sampled_from(["to", "topic", "from", "blocked-on", "x_1"])
values = st.lists(st.sampled_from(["ant@den", "a: b", "#1", "---", "é", "12", "[x]", "|", "a-long-word"]), max_size=6)
heads = st.dictionaries(keys, values.map(" ".join), min_size=1)
bodies = texts_of("---\n", "to: x\n", "# Title\n").map(lambda text: text.replace("\r", "").strip("\n"))
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])


@given(heads, bodies, st.sampled_from([None, "'", ">"]), st.sampled_from(["\n", "\r\n"]), encodings)
def test_front_matter_that_pyyaml_wrote_is_read_as_it_was_meant(head, body, style, ending, encoding):
    entries = [(yaml.ScalarNode(TEXT, key), yaml.ScalarNode(TEXT, value, style=style)) for key, value in head.items()]
    written = yaml.serialize(yaml.MappingNode("tag:yaml.org,2002:map", entries), width=20, allow_unicode=True)
    document = Document.decode(f"---\n{written}---\n{body}\n".replace("\n", ending).encode(encoding))
    assert {key: document.get(key) for key in [*head, "t"]} == head | {"t": ""}
    assert document.body == body


@given(st.lists(st.tuples(keys, st.none() | values.map("\n".join).filter(lambda value: value != "|"))), bodies)
def test_edits_to_front_matter_are_those_of_a_dict_and_touch_nothing_else(edits, body):
    kept = "---\n# a comment\ntags:\n- one\n- two\n"
    document, expected = Document(f"{kept}topic: over\n  two lines\n---\n\n{body}\n"), {"topic": "over two lines"}
    for key, value in edits:
        document.set(key, value)
        expected[key] = (value or "").replace("\n", " ")
    again = Document(str(document))
    assert {key: again.get(key) for key in expected} == expected
    assert again.body == body
    assert str(again).startswith(kept)


speakers = st.sampled_from(["ant", "Bee_2"])
section_bodies = texts_of(*SYNTAX[sections.parse][1], "\n---\n", "\n```", "\n~~~\n", "\n\\## x", "\n→ ant")


@pytest.mark.slow
@given(st.lists(st.tuples(speakers, st.sampled_from(["x", "a — b"]), section_bodies, speakers), max_size=3))
def test_a_transcript_comes_back_section_for_section(entries):
    at, header = "2026-03-02T09:00:00Z", sections.header("ant", "Bee_2")
    read = sections.parse(header + "".join(sections.render(by, topic, at, *rest) for by, topic, *rest in entries))
    assert [(section.author, section.topic, section.body, section.arrow) for section in read.sections] == entries
    assert read.header == header
    assert all(section.at == at for section in read.sections)


@st.composite
def a_directive(draw):
    """As it is written, and as it is meant."""
    kind = draw(in_any_case(["scratch", "archive", "role", "lesson", "dispatch", "dot"]))
    quote = draw(st.sampled_from("\"'"))
    attributes = draw(st.dictionaries(st.sampled_from(["peer", "topic"]), st.sampled_from(["ant", "a > b", "/>", ""])))
    opening = "".join([kind, *(f" {name.title()}={quote}{value}{quote}" for name, value in attributes.items())])
    text = draw(st.sampled_from([None, "", " a < b ", "`</role>`", "é"]))
    written = f"<{opening} />" if text is None else f"<{opening}>{text}</{kind}>"
    return written, (kind.lower(), attributes, (text or "").strip())


INERT = ["``` \n{}\n```", "~~~~\n~~~\n{}\n~~~~", "> {}", "- > {}", "see `` {} `` there"]


@pytest.mark.slow
@given(st.lists(st.tuples(a_directive(), st.sampled_from(["{}", "so {} then", "{}", *INERT])), max_size=5))
def test_directives_are_those_written_outside_code_and_quotes_and_the_rest_is_kept(parts):
    rest, found = directives.split("\n".join(frame.format(written) for (written, _), frame in parts))
    meant = [directive for directive, frame in parts if frame not in INERT]
    assert [(one.source, (one.kind, one.attributes, one.text)) for one in found] == meant
    kept = [frame.format(written if frame in INERT else "") for (written, _), frame in parts]
    assert rest == "\n".join(filter(None, kept))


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


@pytest.mark.slow
def test_the_measure_tells_a_quadratic_parser():
    assert not is_linear(lambda text: re.search("x*y", text), "", "x")


def test_stated_limits_refuse_just_past_them():
    check_text("x" * MOST_TEXT_BYTES)
    assert parse_duration("0" * 59 + "1")
    assert parse_duration("3650d")
    for parse, text, code in [
        (check_text, "x" * (MOST_TEXT_BYTES + 1), "too_long"),
        (check_text, "é" * (MOST_TEXT_BYTES // 2 + 1), "too_long"),
        (parse_duration, "0" * 60 + "1", "bad_duration"),
        (parse_duration, "3651d", "bad_duration"),
    ]:
        with pytest.raises(Refusal) as refused:
            parse(text)
        assert refused.value.code == code
        assert len(refused.value.reason) < 300


def test_many_plain_headings_in_one_section_cost_linear_time():
    assert is_linear(sections.parse, HEADING, "## x\n", long_size=128_000)


@pytest.mark.slow
def test_a_run_of_emphasis_marks_before_a_status_is_read_in_linear_time():
    assert is_linear(lambda marks: split_status_lines(f"{marks[:-1]}[a-1] done: ok"), "", "*_", long_size=64_000)
