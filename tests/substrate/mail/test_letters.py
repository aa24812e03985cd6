import email
import email.policy
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coop_substrate.mail import letters


class TestMail:
    @pytest.fixture(autouse=True)
    def peers(self, world):
        world.add("ant"), world.add("cat")

    def test_where_a_mail_lies_is_its_state(self, world):
        def state():
            return [letter["state"] for letter in world.coop("bee", "mail", "list", "--sent", "--json")["mail"]]

        world.coop(
            "bee", "mail", "send", "ANT", "Größe?\nBcc: x", "-", "--kind", "question", input="From here\n\nto: ü"
        )
        assert state() == ["in_transit"]
        assert "1 mail to you" in world.coop("ant", "brief")
        assert "from bee: Größe? Bcc: x\n    From here" in world.coop("ant", "mail", "deliver")
        assert state() == ["delivered"]
        assert world.coop("ant", "mail", "deliver") == "No new mail.\n"
        world.coop("ant", "mail", "send", "bee", "re: size", "large", "--reply-to", "1")
        world.coop("ant", "mail", "done", "1")
        assert state() == ["handled"]
        first, reply = (
            email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
            for nick in ("bee", "ant")
            for path in world.path.glob(f"coop/mail/{nick}/outbox/*/*.eml")
        )
        assert (first["Subject"], first["Bcc"], first.get_content()) == ("Größe? Bcc: x", None, "From here\n\nto: ü\n")
        assert reply["In-Reply-To"] == first["Message-ID"]
        assert first["X-EmailFS-Kind"] == "question"

    def test_two_senders_with_the_same_subject_overwrite_nothing(self, world):
        for nick in ("bee", "cat", "bee"):
            world.coop(nick, "mail", "send", "ant", "hello", f"from {nick}")
        mail = world.coop("ant", "mail", "deliver", "--json")["mail"]
        assert sorted(letter["name"] for letter in mail) == ["001-hello-cat-ant.eml", "001-hello.eml", "002-hello.eml"]
        assert world.coop("ant", "mail", "done", "1", "--json", status=1)["code"] == "ambiguous_name"

    @pytest.mark.parametrize("to", ["ghost", "../keys", "mailroom", ""])
    def test_a_bad_address_is_refused(self, world, to):
        assert "Known: ant, bee, cat, sam" in world.coop("bee", "mail", "send", to, "hello", status=1)

    @given(st.binary(max_size=300))
    def test_any_file_can_be_listed(self, tmp_path_factory, content):
        from coop_substrate.roster.paths import Root

        root = Root(tmp_path_factory.mktemp("coop"))
        os.makedirs(inbox := f"{root.mail}/ant/inbox")
        with open(f"{inbox}/001-x.eml", "wb") as file:
            file.write(b"Subject: =?" + content + b"\nFrom: " + content)
        assert [letter.name for letter in letters.received(root, "ant")] == ["001-x.eml"]
