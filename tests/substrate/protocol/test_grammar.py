import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rooms import TRICKY

from coop_substrate.protocol.grammar import ParsedLine, names_id, tagged


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("[a-7] done: 14 filed", ("a-7", "done", "14 filed")),
        ("@quartermaster, @Sam [A-7] DONE", ("a-7", "done", "")),
        ("[a-7] done:  indented", ("a-7", "done", " indented")),
        ("[*] stalled: prompt", ("*", "stalled", "prompt")),
        ("[a-7] done with half of it", ("a-7", "", "done with half of it")),
        ("[a-7] doner: kebab", ("a-7", "", "doner: kebab")),
        ("I will say [a-7] done: later", ("", "", "I will say [a-7] done: later")),
        ("hello\n[a-7] done", ("", "", "hello\n[a-7] done")),
    ],
)
def test_tagged_lines(text, parts):
    said = ParsedLine(text)
    assert (said.tag, said.verb, said.body) == parts


@pytest.mark.slow
@given(TRICKY | st.sampled_from(["done", "done: yes", " Failed:"]))
def test_prose_that_is_given_a_tag_never_gains_a_verb(body):
    assert ParsedLine(tagged("sam", "a-1", "", body)).verb == ""
    assert ParsedLine(tagged("sam", "a-1", "done", body)).body == body


def test_an_id_is_named_only_as_a_whole_word():
    assert names_id("Cancel A-7.", "a-7")
    assert not names_id("cancel a-70 and data-7", "a-7")
