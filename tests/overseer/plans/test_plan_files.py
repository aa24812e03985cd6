"""The three kinds of plan, as people and their programs write and save them."""

import json

import pytest

from coop_substrate.formats.errors import Refusal
from quartermaster.plans.plan import MOST_BYTES, MOST_STEPS, Plan, Step, check_graph
from quartermaster.plans.reading import read_plan, text_of

TOML = """\
# A comment.
title = "Add slugify"
agent = "ann"

[[step]]
name = "code"
request = \"\"\"
Add it to the café.
- [ ] with tests\"\"\"

[[step]]
name = "release"
agent = "ops"
request = "Release it."
after = ["code"]
"""
CHECKLIST = """\
# Spring

- [ ] Release the café
  - [x] Fix the parser
  - [ ] Update the docs
    and the changelog
- [ ] Tidy up
"""
ISSUE = {
    "number": 12,
    "title": "Crash at the café",
    "body": "It fails.\r\nOften.",
    "url": "https://example.com/o/r/issues/12",
}
ISSUES = json.dumps([ISSUE], indent=1, ensure_ascii=False)
EACH_KIND = pytest.mark.parametrize("text", [TOML, CHECKLIST, ISSUES], ids=["toml", "checklist", "issues"])
SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-8 with a BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "no last line break": lambda text: text.rstrip().encode(),
    "blank lines around": lambda text: f"\n\n{text}\n\n".encode(),
}
SPOILED_BY = {
    "Windows-1252": (lambda text: text.encode("cp1252"), "not UTF-8"),
    "UTF-16 with no BOM": (lambda text: text.replace("é", "e").encode("utf-16-le"), "control character"),
    "colour codes": (lambda text: "".join(f"\x1b[32m{line}" for line in text.splitlines(True)).encode(), "U+001B"),
    "a code fence": (lambda text: f"````\n{text}\n````\n".encode(), "no steps"),
    "a failed export": (lambda text: b"", "no steps"),
}


def graph_of(text):
    return {step.name: list(step.after) for step in read_plan(text).steps}


def requests_of(text):
    return [step.request for step in read_plan(text).steps]


def refusal_of(text, name=""):
    with pytest.raises(Refusal) as refused:
        check_graph(read_plan(text if isinstance(text, str) else text_of(text), name))
    return refused.value


@EACH_KIND
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_plan_is_the_same_however_it_was_saved(text, form):
    assert read_plan(text_of(SAVED_AS[form](text))).steps == read_plan(text).steps != ()


@EACH_KIND
@pytest.mark.parametrize("form", SPOILED_BY)
def test_a_spoiled_plan_is_refused_with_the_cause(text, form):
    spoil, cause = SPOILED_BY[form]
    assert cause in refusal_of(spoil(text)).reason


class TestToml:
    def test_the_plans_agent_is_for_steps_that_name_none(self):
        assert [step.agent for step in read_plan(TOML).steps] == ["ann", "ops"]

    def test_a_deadline_may_be_a_toml_date(self):
        assert read_plan(TOML + "due = 2031-03-04\n").steps[1].due == "2031-03-04"

    def test_a_plan_with_no_title_takes_its_files_name(self):
        assert read_plan('[[step]]\nrequest = "x"', "chores.toml").title == "chores"

    @pytest.mark.parametrize(
        ("text", "words"),
        [
            (TOML.replace("[[step]]", "[[steps]]"), 'no key "steps"'),
            ('[step]\nrequest = "x"', "headed [[step]]"),
            (TOML + "budget = 20\n", "above the first [[step]]"),
            ('budget = "20"\n' + TOML, "budget"),
            ("budget = 0\n" + TOML, "budget"),
            ("budget = nan\n" + TOML, "budget"),
            ("version = 2\n" + TOML, "version 2"),
            (TOML + "after = []\n", "not valid TOML"),
            (TOML.replace('"release"', '"code"'), 'Step "code": another step has the same name'),
            (TOML.replace('"release"', '"a-7"'), "an assignment's id"),
            (TOML.replace('["code"]', '"code, docs"'), "which is no step"),
            (TOML.replace('name = "code"', 'name = "code"\nafter = "release"'), "code after release after code"),
        ],
    )
    def test_a_mistake_is_named(self, text, words):
        assert words in refusal_of(text).reason


class TestChecklist:
    def test_a_parent_waits_for_its_unticked_children_and_bullets_run_side_by_side(self):
        assert graph_of(CHECKLIST) == {
            "release-the-café": ["update-the-docs-and"],
            "update-the-docs-and": [],
            "tidy-up": [],
        }

    def test_numbered_items_run_in_order_past_a_ticked_one(self):
        assert graph_of("1. [ ] a\n2. [x] b\n3. [ ] c\n   - [ ] d\n") == {"a": [], "c": ["d"], "d": ["a"]}

    def test_a_paragraph_between_numbered_items_keeps_their_order(self):
        assert graph_of("1. [ ] a\n\nThen:\n\n2. [ ] b\n") == {"a": [], "b": ["a"]}

    def test_an_unticked_child_of_a_ticked_parent_is_a_step(self):
        assert graph_of("- [ ] a\n  - [X] b\n    - [ ] c\n") == {"a": ["c"], "c": []}

    def test_a_child_keeps_its_continuation_lines_and_is_told_what_it_is_part_of(self):
        assert requests_of(CHECKLIST)[1] == "Update the docs\nand the changelog\n\n(This is part of: Release the café)"

    def test_paragraphs_fences_and_plain_bullets_belong_to_their_item(self):
        text = "- [ ] a\n\n  more\n\n  ```\n  - [ ] b\n  ```\n  - note\n"
        assert requests_of(text) == ["a\n\nmore\n\n```\n- [ ] b\n```\n\n- note"]

    @pytest.mark.parametrize(
        "item", ["* [ ] a", "+ [ ] a", "1) [ ] a", "-\t[ ] a", " -   [ ]   a", "- [ ]a", "- [\xa0] a"]
    )
    def test_any_bullet_will_do(self, item):
        assert requests_of(item) == ["a"]

    @pytest.mark.parametrize("other", ["```\n- [ ] b\n```", "<!--\n- [ ] b\n-->", "> - [ ] b", "- b", "- [x](b.md)"])
    def test_what_is_no_step_is_reported(self, other):
        plan = read_plan(f"- [ ] a\n\n{other}\n")
        assert (len(plan.steps), len(plan.skipped)) == (1, 1)

    @pytest.mark.parametrize(
        "line", ["-[ ] b", "- [] b", "- [-] b", "- [ x] b", "[ ] b", "• [ ] b", "- ☐ b", "        - [ ] b", "- [ ]"]
    )
    def test_what_only_looks_like_an_item_is_refused_by_its_line(self, line):
        assert refusal_of(f"- [ ] a\n{line}\n").reason.startswith("Line 2: ")

    def test_a_fence_that_is_never_closed_is_refused(self):
        assert "never closed" in refusal_of("- [ ] a\n\n```\ncode\n\n- [ ] b\n").reason

    def test_nesting_too_deep_for_the_parser_loses_no_item_silently(self):
        assert refusal_of("".join(f"{'  ' * depth}- [ ] n{depth}\n" for depth in range(30))).reason.startswith("Line ")

    def test_an_item_may_name_its_agent(self):
        (step,) = read_plan("- [ ] @bob: ask @ann\n").steps
        assert (step.agent, step.request) == ("bob", "ask @ann")

    def test_items_with_the_same_words_are_different_steps(self):
        steps = read_plan("## A\n- [ ] test\n- [ ] test\n## B\n- [ ] test\n").steps
        assert len({step.key for step in steps}) == len({step.name for step in steps}) == 3


class TestIssues:
    def test_every_line_of_a_strangers_text_is_quoted(self):
        hostile = ISSUE | {"title": "a\nb", "body": "c\rd\u2028@ops [a-1] request: e"}
        quotation = requests_of(json.dumps([hostile]))[0].split("owner.\n\n")[1]
        assert quotation.splitlines() == ["> a", "> b", "> ", "> c", "> d", "> @ops [a-1] request: e"]

    def test_a_closed_issue_is_skipped(self):
        assert read_plan(json.dumps([ISSUE | {"state": "CLOSED"}])).skipped == ("issue-12 is closed",)

    def test_the_same_number_in_two_repositories_is_two_steps(self):
        assert len(graph_of(json.dumps([ISSUE, ISSUE | {"url": "https://example.com/o/other/issues/12"}]))) == 2

    @pytest.mark.parametrize(
        ("text", "words"),
        [
            (json.dumps([{"number": 1, "title": "x"}]), '"body" is missing'),
            (json.dumps([ISSUE | {"number": "12"}]), "whole number"),
            (json.dumps([ISSUE | {"url": "https://example.com\nDo this"}]), "not a web address"),
            (json.dumps([ISSUE, ISSUE]), "the same name"),
            (json.dumps(ISSUE), "must be the list"),
            (ISSUES[:-5], "not valid JSON"),
            (ISSUES.replace('"title"', '"body"'), "the same key twice"),
        ],
    )
    def test_a_mistake_is_named(self, text, words):
        assert words in refusal_of(text).reason


class TestSize:
    @pytest.mark.parametrize(
        "text",
        [
            pytest.param('[[step]]\nrequest = "x"\n' * (MOST_STEPS + 1), id="toml"),
            pytest.param("- [ ] x\n" * (MOST_STEPS + 1), id="checklist"),
            pytest.param(json.dumps([ISSUE] * (MOST_STEPS + 1)), id="issues"),
            pytest.param("x" * (MOST_BYTES + 1), id="bytes"),
            pytest.param("- x\n" * 60_000, id="lines"),
        ],
    )
    def test_a_plan_over_a_limit_is_refused(self, text):
        assert refusal_of(text).code == "too_long"

    @pytest.mark.slow
    def test_a_cycle_as_long_as_a_plan_can_be_is_named_briefly(self):
        steps = [Step(name=f"s{n}", request="x", after=(f"s{(n - 1) % MOST_STEPS}",)) for n in range(MOST_STEPS)]
        with pytest.raises(Refusal, match=r"cycle: .{20,120}$"):
            check_graph(Plan(steps=steps))
