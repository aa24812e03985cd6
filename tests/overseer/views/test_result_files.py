"""Files as results: `coop reply --file`, and `qm result --files`."""

import hashlib
import json
import os
from pathlib import Path

import pytest

from coop_substrate.protocol.result_files import MOST_BYTES, MOST_FILES

CONTENT = bytes(range(256))
DIGEST = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def asked(world):
    world.ask()
    Path("chart.png").write_bytes(CONTENT), Path("résumé 1.txt").write_text("words")
    return world


@pytest.fixture
def done(asked):
    asked.coop("bee", "reply", "a-1", "done", "-", "--file", "chart.png", "--file", "résumé 1.txt", input="Drawn.\n")
    Path("chart.png").unlink()
    return asked


def stored(world):
    return world.log().parent / "files" / DIGEST


def saved():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def test_files_are_saved_as_they_were_handed_over(done):
    done.cli("result", "a-1", "--files", "out")
    assert saved() == {"chart.png": CONTENT, "résumé 1.txt": b"words"}


def test_the_result_lists_its_files_apart_from_its_text(done):
    printed = done.cli("result", "a-1")
    assert printed.stdout == "Drawn.\n"
    assert "chart.png (256 bytes)" in printed.stderr
    assert done.json("result", "a-1")["files"][0] == {"name": "chart.png", "sha256": DIGEST, "bytes": 256}
    assert done.row()["last_word"] == "Drawn."


def test_show_names_the_files(done):
    assert "chart.png, résumé 1.txt" in done.cli("show", "a-1").stdout


def test_the_digests_are_in_the_journal(done):
    done.row()
    assert DIGEST in done.sql("SELECT closing_words FROM assignments")[0][0]


def test_a_digest_changed_in_the_room_voids_the_stamp(done):
    done.log().write_text(done.log().read_text().replace(DIGEST, "0" * 64))
    assert done.row()["outcome"] is None


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (Path.unlink, "file_missing"),
        (lambda path: path.write_bytes(CONTENT[::-1]), "file_altered"),
        (lambda path: path.write_bytes(CONTENT + b"!"), "file_altered"),
        (lambda path: (path.rename("moved"), path.symlink_to(Path("moved").absolute())), "file_altered"),
        (lambda path: (path.unlink(), os.mkfifo(path)), "file_altered"),
    ],
)
def test_a_spoiled_file_is_reported_and_the_others_are_saved(done, spoil, code):
    spoil(stored(done))
    assert done.json("result", "a-1", "--files", "out", status=1)["code"] == code
    assert list(saved()) == ["résumé 1.txt"]


def test_saving_twice_is_harmless(done):
    assert done.json("result", "a-1", "--files", "out") == done.json("result", "a-1", "--files", "out")


def test_a_different_file_is_never_overwritten(done):
    Path("out").mkdir(), Path("out/chart.png").write_text("mine")
    assert "exists and differs" in done.cli("result", "a-1", "--files", "out", status=1).stderr
    assert saved()["chart.png"] == b"mine"


@pytest.mark.parametrize(("link", "target"), [("out/chart.png", "../elsewhere/chart.png"), ("out", "elsewhere")])
def test_nothing_is_written_through_a_link(done, link, target):
    Path("elsewhere").mkdir(), Path(link).parent.mkdir(exist_ok=True), Path(link).symlink_to(target)
    done.cli("result", "a-1", "--files", "out", status=1)
    assert os.listdir("elsewhere") == []


@pytest.mark.parametrize(
    "entry", [{"name": "../up"}, {"name": ".."}, {"name": "a\x1b[2J"}, {"sha256": "../room-id"}, {"bytes": "1"}]
)
def test_a_list_written_by_hand_with_a_bad_entry_is_just_text(asked, entry):
    listed = json.dumps([{"name": "a", "sha256": DIGEST, "bytes": 256} | entry])
    asked.say("bee", f"[a-1] done: Drawn.\n/files {listed}")
    assert asked.json("result", "a-1", "--files", "out", status=1)["code"] == "no_files"


def test_a_text_that_looks_like_a_list_of_files_arrives_exactly(asked):
    text = "The format:\n/files " + json.dumps([{"name": "a", "sha256": DIGEST, "bytes": 256}])
    asked.coop("bee", "reply", "a-1", "done", text)
    assert asked.json("result", "a-1").items() >= {"result": text, "files": []}.items()


@pytest.mark.parametrize(
    ("paths", "code"),
    [
        (["chart.png", "absent"], "bad_file"),
        (["folder"], "bad_file"),
        (["pipe"], "bad_file"),
        (["chart.png", "folder/chart.png"], "bad_file"),
        (["two\nlines"], "bad_file"),
        (["chart.png", "huge"], "too_long"),
        ([str(number) for number in range(MOST_FILES + 1)], "too_long"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_stored_or_posted(asked, paths, code):
    Path("folder").mkdir(), Path("folder/chart.png").touch(), os.mkfifo("pipe"), Path("two\nlines").touch()
    Path("huge").touch(), os.truncate("huge", MOST_BYTES)
    before, options = asked.footprint(), [f"--file={path}" for path in paths]
    assert asked.coop("bee", "reply", "a-1", "done", "--json", *options, status=1)["code"] == code
    assert (asked.footprint(), os.listdir(stored(asked).parent)) == (before, [])


def test_files_of_earlier_replies_count_and_the_latest_of_a_name_wins(asked):
    asked.coop("bee", "reply", "a-1", "progress", "--file", "chart.png", "--file", "résumé 1.txt")
    Path("chart.png").write_text("redrawn")
    asked.coop("bee", "reply", "a-1", "done", "--file", "chart.png")
    asked.cli("result", "a-1", "--files", "out")
    assert saved() == {"chart.png": b"redrawn", "résumé 1.txt": b"words"}


def test_an_earlier_agents_files_are_no_part_of_the_result(asked):
    asked.coop("bee", "reply", "a-1", "progress", "--file", "chart.png")
    asked.add("ant"), asked.cli("reassign", "a-1", "ant")
    asked.say("ant", "[a-1] done")
    assert asked.json("result", "a-1")["files"] == []


def test_work_that_waited_gets_the_files_in_its_own_room(done):
    done.add("ant")
    done.ask("frame it", agent="ant", after="a-1")
    copy = Path(done.texts("ant")[0].splitlines()[-2].removeprefix("Attached: "))
    assert (copy.parent, copy.read_bytes()) == (done.log("ant").parent / "files", CONTENT)


def test_work_that_waited_is_told_of_a_file_that_was_altered(done):
    stored(done).write_text("other")
    done.ask("frame it", after="a-1")
    assert "Not attached: chart.png, from a-1 (file altered)." in done.texts()[-1]
