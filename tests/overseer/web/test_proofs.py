"""Checkpoints and proofs at the web desk, with which the auditor changes nothing."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from support.browser import axe, button, go, visit
from support.proofs import by_the_product, public_key

from quartermaster.checkpoints import files
from quartermaster.checkpoints.note import SigningKey


def signed_files(live):
    return {path for path in live.path.rglob("*") if "checkpoint" in str(path.relative_to(live.path))}


def verified(desk, **given):
    return desk.auditor.get(f"/page/verify?{urlencode(given)}")


def kinds(text, live):
    return [event.kind for event in by_the_product(text.encode(), public_key(live)).events]


def test_the_auditor_makes_no_key_and_no_checkpoint(desk, live):
    live.ask()
    before = live.footprint(), signed_files(live)
    assert desk.auditor.get("/page/proofs/a-1")["code"] == "no_checkpoint"
    assert desk.auditor.get("/page/signing")["key"] is None
    assert verified(desk, own=True)["checkpoints"] is None
    assert (live.footprint(), signed_files(live)) == before


def test_the_auditors_proof_says_that_newer_events_are_not_covered(desk, live):
    live.ask(), live.cli("journal", "checkpoint"), live.say("bee", "[a-1] done: fine"), live.qm.fleet()
    before = live.footprint(), files.own_names(live.home.checkpoints)
    proof = desk.auditor.get("/page/proofs/a-1")
    assert "lacks 1 newer event" in proof["caveats"]
    assert kinds(proof["text"], live) == ["intended", "opened"]
    assert (live.footprint(), files.own_names(live.home.checkpoints)) == before


def test_an_edited_room_fails_the_homes_checkpoints_until_the_loss_is_accepted(desk, live):
    live.ask(), live.cli("journal", "checkpoint")
    live.log().write_text(live.log().read_text().replace("receipts", "invoices"))
    refused = verified(desk, own=True)
    assert refused["code"] == "room_altered"
    assert verified(desk, own=True, accept_loss=refused["loss"])["checkpoints"]["rooms"]["lost"] != []


def test_a_key_is_never_taken_for_a_path(desk, live, tmp_path):
    (path := tmp_path / "key.txt").write_text(public_key(live))
    assert verified(desk, checkpoint=live.cli("journal", "checkpoint").stdout, key=path)["code"] == "bad_key"


def test_the_owners_checkpoint_over_http_waits_for_no_command(desk, live):
    live.configure_table("audit", command="touch ran")
    assert desk.owner.post("/api/journal_checkpoint")["ok"]
    assert not (live.path / "ran").exists()


def downloaded(page):
    with page.expect_download() as download:
        button(page, "Download proof").click()
    return download.value.path().read_text()


@pytest.mark.slow
def test_the_auditor_verifies_checkpoints_and_downloads_a_proof(page, desk, live, tmp_path):
    live.ask(), live.cli("journal", "checkpoint", "--out", str(kept := tmp_path / "friday.checkpoint"))
    live.say("bee", "[a-1] done: fine"), live.qm.fleet()
    visit(page, desk, live, "#/audit/verify", "auditor")
    verdict = page.locator("#view").get_by_role("status")
    button(page, "Verify").click()
    expect(verdict).to_contain_text("It holds 1 checkpoint")
    page.get_by_label("Against").select_option("mine")
    page.get_by_label("Checkpoint file").set_input_files(kept)
    page.get_by_label("public key").fill(str(SigningKey("other", bytes(32)).verifier))
    button(page, "Verify").click()
    expect(verdict).to_contain_text("did not sign the checkpoint friday.checkpoint")
    page.get_by_label("public key").fill(public_key(live))
    button(page, "Verify").click()
    expect(verdict).to_contain_text("(friday.checkpoint)")
    assert axe(page) == []
    go(page, "#/audit/proofs")
    page.get_by_label("Assignment, change or goal").fill("a-1")
    assert kinds(downloaded(page), live) == ["intended", "opened"]
    expect(verdict).to_contain_text("lacks 1 newer event")
    assert axe(page) == []


@pytest.mark.slow
def test_the_owners_download_from_an_assignments_page_covers_all_of_it(page, desk, live):
    live.say("bee", f"[{live.ask()}] done: fine"), live.qm.fleet()
    visit(page, desk, live, "#/a-1")
    assert "closed" in kinds(downloaded(page), live)
