"""The journal's record of the settings files."""

import json
import threading
from contextlib import closing
from unittest.mock import patch

import pytest
from support.world import eventually

from coop_substrate.formats.errors import Refusal
from coop_substrate.system import toml_file
from quartermaster.home.setting_values import MOST_ITEMS, recordable
from quartermaster.home.settings_record import notice_edits
from quartermaster.journal.backup import backup
from quartermaster.journal.events import WITHHELD
from quartermaster.journal.store import Journal
from quartermaster.tools import registry

CONFIG, COOP = "quartermaster.toml", "coop/coop.toml"


@pytest.fixture
def home(world):
    """A home whose settings are all on record. `found(home)` gives what has been recorded since."""
    world.qm.tick()
    ((world.start_seq,),) = world.sql("SELECT max(seq) FROM events")
    return world


def recorded(world, kind, after=0):
    rows = world.sql("SELECT data FROM events WHERE kind = ? AND seq > ?", kind, after)
    return [
        {change["key"]: (change.get("old"), change.get("new")) for change in json.loads(data)["changes"]}
        for (data,) in rows
    ]


def look(world):
    notice_edits(world.home, world.overseer.journal, world.now())


def found(world):
    look(world)
    return recorded(world, "settings_changed", world.start_seq)


def edit(world, file, old, new):
    text = (world.path / file).read_text()
    assert old in text
    (world.path / file).write_text(text.replace(old, new))


def append(world, file, text):
    with (world.path / file).open("a") as settings:
        settings.write(f"\n{text}\n")


def test_a_new_homes_first_event_has_its_first_settings(world):
    assert recorded(world, "owner_named")[0]["timezone"] == (None, "UTC")


def test_a_tick_records_a_hand_edit_from_what_to_what(home):
    edit(home, CONFIG, '"UTC"', '"Europe/Berlin"')
    home.qm.tick()
    assert recorded(home, "settings_changed", home.start_seq) == [{"timezone": ("UTC", "Europe/Berlin")}]


def test_a_read_with_the_auditors_authority_records_no_edit(home):
    append(home, COOP, "[brakes]\nchain = 3")
    before = home.footprint()
    assert registry.read(home.overseer, "assignments")["ok"]
    assert home.footprint() == before


def test_it_is_recorded_once(home):
    append(home, COOP, "[brakes]\nchain = 3")
    look(home), home.reopen()
    assert found(home) == [{"brakes.chain": (None, 3)}]


def test_a_removed_setting_is_recorded(home):
    edit(home, CONFIG, 'sweep = "0 * * * *"', "")
    assert found(home) == [{"sweep": ("0 * * * *", None)}]


def test_an_agent_with_no_settings_is_recorded(home):
    append(home, COOP, '[members."ant.2"]')
    assert found(home) == [{'members."ant.2"': (None, True)}]


def test_comments_order_and_other_spellings_are_no_change(home):
    (home.path / CONFIG).write_text('owner = "sam"\nbrain = "rules"\n[checks]\ntests = "make test"\n')
    before = found(home)
    spelled_out = (
        "\ufeff# Mine.\r\nowner='sam'\r\nchecks.tests.command = 'make test'\r\n[brain]\r\n  kind = 'rules'\r\n[web]"
    )
    (home.path / CONFIG).write_bytes(spelled_out.encode())
    assert found(home) == before
    assert home.home.load_config().checks["tests"].command == "make test"


def test_an_untouched_file_is_not_read_and_nothing_is_written(home):
    with patch.object(toml_file, "read_edited") as read, patch.object(Journal, "writing") as writing:
        look(home)
    assert not (read.called or writing.called)


@pytest.mark.parametrize("damage", [b"[members", b"no_such_key = 1", b"\xff\xfe\xfd"])
def test_a_broken_file_is_recorded_when_it_is_mended(home, damage):
    good = (home.path / COOP).read_bytes()
    (home.path / COOP).write_bytes(damage + b"\n" + good)
    assert found(home) == []
    (home.path / COOP).write_bytes(b"mail_in_git = true\n" + good)
    assert found(home) == [{"mail_in_git": (None, True)}]


def test_a_broken_file_does_not_hide_a_change_to_another(home):
    append(home, COOP, "[members")
    edit(home, CONFIG, '"UTC"', '"Asia/Tokyo"')
    assert found(home) == [{"timezone": ("UTC", "Asia/Tokyo")}]


def test_a_commands_change_is_its_own_and_is_not_repeated(home):
    for expect in ("5m", "9m"):
        home.cli("agent", "set", "bee", "--expect", expect)
    assert recorded(home, "agent_configured")[-1] == {"members.bee.expect": ("5m", "9m")}
    assert found(home) == []


def test_a_hand_edit_is_recorded_before_the_command_that_undoes_it(home):
    home.set_member("bee", unsigned=True)
    home.qm.as_owner("agent_set", nick="bee", unsigned=False)
    assert home.kinds(None)[-2:] == ["settings_changed", "agent_configured"]
    assert found(home) == [{"members.bee.unsigned": (None, True)}]


def test_a_change_of_owner_is_not_repeated(home):
    home.cli("init", "--owner", "kim")
    assert recorded(home, "owner_named")[-1] == {"owner": ("sam", "kim")}
    assert found(home) == []


def test_a_change_whose_command_failed_before_its_commit_is_found(home):
    append_event = Journal.append

    def append_then_fail(*arguments):
        append_event(*arguments)
        raise Refusal("disk_full", "The disk is full.")

    with patch.object(Journal, "append", append_then_fail):
        home.cli("agent", "set", "bee", "--role", "counts", status=None)
    assert recorded(home, "agent_configured") == []
    assert found(home) == [{"members.bee.role": (None, "counts")}]


def test_two_that_find_an_edit_at_once_record_it_once(home):
    append(home, COOP, "[brakes]\nchain = 3")
    both_have_looked, writing = threading.Barrier(2), Journal.writing

    def notice():
        with closing(home.home.open_journal()) as journal:
            notice_edits(home.home, journal, home.now())

    def write_after_the_other_has_looked(journal):
        both_have_looked.wait(60)
        return writing(journal)

    with patch.object(Journal, "writing", write_after_the_other_has_looked):
        threads = [threading.Thread(target=notice) for _ in range(2)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert len(recorded(home, "settings_changed", home.start_seq)) == 1


def test_a_restored_journal_finds_what_has_changed_since_its_backup(home, tmp_path):
    backup(home.overseer.journal, tmp_path / "before.db")
    home.cli("agent", "set", "bee", "--role", "counts")
    home.restore(tmp_path / "before.db")
    assert found(home) == [{"members.bee.role": (None, "counts")}]


def test_with_nothing_to_compare_with_every_setting_is_listed_as_first_seen(home):
    home.sql("DELETE FROM marks")
    assert found(home)[0]["members.bee"] == (None, True)
    assert "first saw quartermaster.toml and coop/coop.toml" in home.cli("journal", "log").stdout


@pytest.mark.parametrize("command", [["assignments"], ["fleet"], ["inbox"], ["journal", "verify"], ["journal", "log"]])
def test_a_command_that_only_reads_records_no_edit(home, command):
    append(home, COOP, "[brakes]\nchain = 3")
    before = home.footprint()
    home.cli(*command)
    assert home.footprint() == before


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (CONFIG, '[notify]\nurls = ["ntfy://user:hunter2@host/topic"]'),
        (CONFIG, '[notify]\nurls = "env:ntfy://user:hunter2@host/topic"'),
        (CONFIG, '[checks]\ntests = "TOKEN=hunter2 make test"'),
        (CONFIG, '[audit]\ncommand = "send hunter2"\ntimestamp_url = "https://host/hunter2"'),
        (CONFIG, '[brain]\nbase_url = "https://hunter2@host/v1"'),
        (COOP, '[members.ant]\ncommand = ["cli", "--key", "hunter2"]'),
        (COOP, '[members.ant]\nallowed_tools = "Bash(mysql -p hunter2)"'),
        (COOP, '[sandbox]\nenv = "LANG, TOKEN=hunter2"\nrun_args = "-e TOKEN=hunter2"'),
        (COOP, '[projects.shop]\npath = "."\nsetup = "login hunter2"\nremote = "https://me:hunter2@host/shop"'),
    ],
)
def test_no_secret_is_anywhere_in_the_journal(home, file, text):
    append(home, file, text)
    assert len(found(home)) == 1
    assert "hunter2" not in str(home.sql("SELECT data FROM events UNION SELECT value FROM marks"))


def test_a_known_secret_is_masked_even_in_plain_text(home, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "correcthorse")
    home.set_member("bee", role="uses correcthorse")
    assert found(home) == [{"members.bee.role": (None, "uses [masked: SHOP_TOKEN]")}]


def test_a_change_to_a_withheld_value_is_still_recorded(home):
    append(home, CONFIG, '[checks]\ntests = "make test"')
    look(home), edit(home, CONFIG, "make test", "true")
    assert found(home)[-1] == {"checks.tests.command": (WITHHELD, WITHHELD)}


def test_who_may_speak_through_a_chat_service_is_recorded(home):
    account = 'url = "http://127.0.0.1:9"\ntoken = "env:AU"\nmembers = {bee = "Bee"}'
    append(home, "coop/remote.toml", f"[agent-update]\n{account}")
    assert found(home)[0]["agent-update.members.bee"] == (None, "Bee")


def test_the_log_shows_an_allow_rule_that_was_added_by_hand(home):
    home.set_member("bee", allowed_tools=["Read"]), look(home)
    home.set_member("bee", allowed_tools=["Read", "Bash(make deploy)"]), look(home)
    assert 'members.bee.allowed_tools: added ["Bash(make deploy)"]' in home.cli("journal", "log").stdout


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        *((whole, whole) for whole in ("Read", "Bash(git push:*)", "Bash(npm *)", "Edit(src/**)", "Bash(ls:*)")),
        ("WebFetch(domain:example.com)", "WebFetch(domain:example.com)"),
        ("Bash(curl -u me:pw https://example.com)", "Bash(curl …)"),
        ("Bash(git push https://me:pw@example.com)", "Bash(git push …)"),
        ("Bash(TOKEN=pw make)", "Bash(…)"),
        ("curl -u me:pw", WITHHELD),
    ],
)
def test_only_the_start_of_an_allow_rule_is_kept(rule, kept):
    assert recordable(("members", "bee", "allowed_tools"), rule, str) == kept


def test_a_long_value_is_bounded():
    kept = recordable(("members", "bee", "owns"), ["x" * 5_000] * (MOST_ITEMS + 7), str)
    assert len(kept[0]) < 250
    assert kept[MOST_ITEMS:] == ["(7 more)"]


@pytest.mark.slow
def test_qm_up_records_an_edit_while_it_runs(live):
    live.configure('tick_every = "0.2s"')
    live.up()
    eventually(lambda: recorded(live, "settings_changed"))
    append(live, COOP, "[brakes]\nchain = 3")
    eventually(lambda: {"brakes.chain": (None, 3)} in recorded(live, "settings_changed"))
