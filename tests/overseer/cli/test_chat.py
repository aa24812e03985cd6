import json

import pytest
from support.real_clis import Terminal

pytestmark = pytest.mark.slow


def test_chat_works_piped_with_and_without_qm_up(live):
    live.add("bee")
    assert live.run("qm", "chat", input="hello\n\n@bee file it\n").stdout.splitlines()[1].startswith("qm: Asked bee")
    live.up()
    assert "a-1 bee" in json.loads(live.run("qm", "say", "what's", "open?", "--json").stdout)["reply"]
    live.say("sam", "@quartermaster cancel a-1", "bee")
    live.until("a-1", "closed")


def test_chat_on_a_terminal_shows_news_above_the_line_being_typed(live):
    live.add("librarian")
    chat = Terminal("qm", "chat", cwd=live.path, env=live.env())
    try:
        chat.until("you:")
        chat.child.send("@lib\t")
        chat.until("you: @librarian")
        chat.type(" file the receipts")
        chat.until("qm: Asked librarian")
        chat.child.send("half a sent")
        chat.until("half a sent")
        live.say("librarian", "[a-1] done: 14 filed")
        chat.until(lambda: "14 filed" in chat.text() and chat.text().endswith("you: half a sent"))
        chat.child.send("\x15\x1b[A")
        chat.until(lambda: chat.text().endswith("you: @librarian file the receipts"))
        chat.child.send("\x15\x04")
        chat.until(lambda: not chat.child.isalive())
        assert chat.child.exitstatus == 0
    finally:
        chat.close()
