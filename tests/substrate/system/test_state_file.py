import json

import pytest

from coop_substrate.formats.errors import Refusal
from coop_substrate.system.state_file import StateFormat

PLAIN = StateFormat(required={"name": str}, optional={"count": int}, remedy="Make it again.")


def refusal_of(text, kind=PLAIN):
    with pytest.raises(Refusal) as raised:
        kind.parse(text, "/some/file")
    return raised.value


def test_a_file_is_written_with_its_version(tmp_path):
    PLAIN.write(str(path := tmp_path / "state"), {"name": "bee"})
    assert json.loads(path.read_text()) == {"version": 1, "name": "bee"}


def test_an_unknown_key_is_passed_over():
    assert PLAIN.parse('{"name": "bee", "later": 1}', "") == {"name": "bee"}


@pytest.mark.parametrize(("stored", "name"), [({"nick": "bee"}, "BEE"), ({"version": 2, "name": "bee"}, "BEE")])
def test_a_file_gets_each_migration_from_its_version_on(stored, name):
    kind = StateFormat(
        lambda old: {"name": old["nick"]}, lambda old: {"name": old["name"].upper()}, required={"name": str}
    )
    assert kind.parse(json.dumps(stored), "") == {"name": name}


def test_a_newer_file_is_refused_whatever_its_fields():
    assert refusal_of('{"version": 2, "title": "bee"}').code == "state_newer"


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "be',
        "[]",
        "null",
        "{}",
        '{"name": 7}',
        '{"name": "bee", "count": "7"}',
        *(f'{{"version": {version}, "name": "bee"}}' for version in ("0", "-1", "true", '"1"', "1.5")),
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_a_damaged_file_is_named_with_its_remedy(text):
    assert refusal_of(text).as_result() == {
        "ok": False,
        "code": "state_damaged",
        "reason": "/some/file is damaged. Make it again.",
    }


@pytest.mark.parametrize("text", ["bee", '{"version": 1, "name": "bee"}'])
def test_a_file_from_before_versions_reads_like_todays(text):
    kind = StateFormat(required={"name": str}, unversioned=lambda word: {"name": word})
    assert kind.parse(text, "") == {"name": "bee"}
