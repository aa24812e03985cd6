import os
import stat

import pytest
from support.lineage import lineage

from coop_substrate.roster.members import load_roster


class TestMemory:
    def test_each_home_has_a_private_lineage_folder(self, world):
        assert stat.S_IMODE(lineage(world, "bee").stat().st_mode) == 0o700
        assert sorted(os.listdir(lineage(world, "bee"))) == [
            "LINEAGE.md",
            "ancestry.txt",
            "identity.txt",
            "journal",
            "memory",
        ]
        assert stat.S_IMODE(lineage(world, "bee", "memory/MEMORY.md").stat().st_mode) == 0o644

    def test_what_is_remembered_is_indexed_found_and_briefed_and_never_posted(self, world):
        before = world.footprint()
        for detail in ("A reset broke the demo. See [[deploys]].", "Twice."):
            world.coop("bee", "remember", "Staging is shared", detail)
        for summary in ("Deploy on Fridays", "Never deploy on Fridays"):
            world.coop("bee", "remember", summary, "--name", "../Deploys")
        world.coop("bee", "diary", "The staging parser is half done."), world.coop("bee", "diary", "Now whole.")
        index = "- [[staging-is-shared]] Staging is shared\n- [[staging-is-shared-2]] Staging is shared\n"
        assert world.coop("bee", "recall") == index + "- [[deploys]] Never deploy on Fridays\n"
        found = world.coop("bee", "recall", "STAGING", "--json")["notes"]
        assert [note["links"] for note in found] == [[], ["deploys"], []]
        assert "Now whole." in found[2]["text"]
        assert index in world.coop("bee", "brief")
        assert "None of 4" in world.coop("bee", "recall", "zebra")
        assert world.footprint() == before

    def test_the_agreement_is_the_owners_to_edit_and_a_calibration_reaches_everyone(self, world):
        world.add("ant")
        assert "The team decides how" in world.coop("ant", "brief")
        (world.path / "coop/AGREEMENT.md").write_bytes("\ufeff# Ours\r\n\r\nBe brief.\r\n".encode())
        world.coop("bee", "remember", "--team", "A green build is not a passing test.\n## Gates")
        briefing = world.coop("ant", "brief")
        assert "Be brief." in briefing
        assert "The team decides how" not in briefing
        assert "A green build is not a passing test. ## Gates (bee)" in briefing

    @pytest.mark.slow
    def test_an_agent_whose_context_is_filling_is_told_and_nothing_retires_it(self, live):
        live.add_model("bee", {"say": "(no reply)", "context": 60_000}, {"say": "(no reply)", "context": 80_000})
        for _ in range(3):
            live.say("sam", "@bee hello", "bee")
            live.run_once("bee")
        assert ["context is 80% full" in prompt for prompt in live.prompts("bee")] == [False, False, True]
        assert list(load_roster(live.home.coop).agents) == ["bee"]
