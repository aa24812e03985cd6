import pytest

from coop_substrate.formats.text import spelled_out
from coop_substrate.runtimes.allow_rules import exact_rule, is_allowed, rules_for_denial
from coop_substrate.runtimes.turn_events import PermissionNeeded

RULES = ["Bash(coop reply:*)", "Bash(git log *)", "Bash(make && make test)"]


def allowed(command):
    return is_allowed(PermissionNeeded("1", "Bash", command), RULES)


@pytest.mark.parametrize(
    "command",
    [
        "git log",
        "git log --format='%h $x; y' \"a b\"",
        "make && make test",
        "coop reply a-1 done - <<'EOF'\n`ls` costs $90\n\nEOF",
        "coop reply a-1 done - <<'EOF'\ntext\nEOF\n",
    ],
)
def test_a_rule_allows(command):
    assert allowed(command)


@pytest.mark.parametrize(
    "command",
    [
        "git logs",
        "git log; rm x",
        "git log\nrm x",
        "git log | sh",
        "git log > x",
        "git log $(rm x)",
        'git log "`rm x`"',
        "git log \\'; rm x #'",
        "git log 'open",
        "make && make test; rm x",
        "coop reply a-1 done - <<EOF\n$(rm x)\nEOF",
        "coop reply a-1 done - <<'EOF'\ntext\nEOF\nrm x",
        "coop reply a-1 done - <<'EOF'\ntext\nEOF\nrm x\nEOF",
        "coop reply a-1 done - <<'EOF'; rm x\ntext\nEOF",
    ],
)
def test_no_rule_allows(command):
    assert not allowed(command)


def test_a_rule_for_a_command_allows_no_other_tool():
    assert not is_allowed(PermissionNeeded("1", "Edit", "git log"), RULES)


@pytest.mark.parametrize("command", ["rm *.pyc", "echo $(date)", "one\ntwo", "x" * 301])
def test_no_exact_rule_is_offered_that_would_mean_something_else(command):
    assert exact_rule("Bash", command) == ()


@pytest.mark.parametrize(
    ("tool", "subject", "rules"),
    [
        ("Bash", "pytest -q tests/", ["Bash(pytest:*)"]),
        ("Bash", "cd app && K=secret npm test | tail -3", ["Bash(npm test:*)", "Bash(tail:*)"]),
        ("Bash", "python3 -c 'a; b'", ["Bash(python3:*)"]),
        ("Write", "/etc/hosts", ["Edit(//etc/hosts)"]),
        ("WebFetch", "", ["WebFetch"]),
    ],
)
def test_the_rules_that_a_denial_offers(tool, subject, rules):
    assert list(rules_for_denial(tool, subject)) == rules


def test_what_cannot_be_seen_is_spelled_out():
    hidden = "\u200b\u202e\u00a0\r\t\x1b\u3164\ufe0f\U000e0041"
    spelled = "<U+200B><U+202E><U+00A0><U+000D><U+0009><U+001B><U+3164><U+FE0F><U+E0041>"
    assert spelled_out(f"é 日\n{hidden}") == f"é 日\n{spelled}"
