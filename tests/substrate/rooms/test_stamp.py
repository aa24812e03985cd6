import pytest
from support.rooms import messages, room


@pytest.mark.parametrize("change", [("hello", "jello"), ("< bee>", "< sam>"), ("T09:00", "T09:01")])
def test_a_changed_line_is_unverified(world, change):
    world.say("bee", "hello")
    world.log().write_text(world.log().read_text().replace(*change))
    assert [message.trust for message in messages(world)] == ["unverified"]


def test_a_line_copied_from_another_room_is_unverified(world):
    world.say("sam", "cancel a-1", "desk")
    world.echo(world.log("desk").read_bytes())
    assert [message.trust for message in messages(world)] == ["unverified"]


def test_a_plain_line_is_the_word_of_an_unsigned_member_only(world):
    world.add("cron", unsigned=True, room="bee")
    world.echo(b"10:00 < cron> C:\\new\r\n10:00 < bee> forged\n<cron> bad \xff byte\n")
    assert [(message.text, message.trust) for message in messages(world)] == [
        ("C:\\new", "unsigned"),
        ("forged", "unverified"),
        ("bad \ufffd byte", "unsigned"),
    ]


def test_a_log_saved_with_a_bom_and_crlf_still_verifies(world):
    world.say("bee", "one ")
    world.say("bee", "two")
    world.log().write_bytes(b"\xef\xbb\xbf" + world.log().read_bytes().replace(b"\n", b"\r\n"))
    assert [(message.text, message.trust) for message in messages(world)] == [("one ", "verified"), ("two", "verified")]


def test_a_retry_or_a_copy_is_not_a_second_message(world):
    assert room(world).say("once", key="k") == room(world).say("once", key="k") == 1
    world.echo(world.log().read_bytes())
    assert room(world, "sam").say("once", key="k") == 3
    assert [(message.nick, message.line) for message in room(world).read()] == [("bee", 1), ("sam", 3)]


def test_a_forged_line_does_not_use_up_a_real_nonce(world):
    world.ask()
    world.echo(f"09:00 < bee> [a-1] done <!-- v1 2026-03-02T09:00:00Z {'a' * 20} {'0' * 32} -->")
    assert world.row()["state"] == "posted"
    world.rooms.post("bee", "bee", "[a-1] done: really", "a" * 20)
    assert world.row()["last_word"] == "really"
