import pytest
from support.world import REPO

from coop_substrate.runtimes.briefing.north_star import MCP_INSTRUCTIONS_BYTES, hard_nos_first

USUAL = (REPO / "northstar.md").read_text()
ADDED = [
    "- **Hard no**: pushing to main,\n  or touching production.\n",
    "\n## Hard nos\n\n### Servers\n\nNever think of touching production.\n\n## Other\n\nText.\n",
    "\nHard nos\n--------\n1. Pushing to main, or touching production.\n",
    "\n## More\n\n**Hard no's:**\n\n* pushing to main\n* touching production\n",
]


def test_a_north_star_that_fits_is_left_as_it_is():
    assert hard_nos_first(USUAL) == USUAL


@pytest.mark.parametrize("added", ADDED)
class TestALongerOne:
    def test_the_hard_nos_come_before_the_other_gates(self, added):
        hard_nos = hard_nos_first(USUAL + added).partition("## Gates")[0]
        assert "sharing a secret" in hard_nos
        assert "touching production" in hard_nos
        assert "North star" not in hard_nos

    def test_the_other_gates_survive_the_cut(self, added):
        assert b"**Direction**" in hard_nos_first(USUAL + added).encode()[:MCP_INSTRUCTIONS_BYTES]

    def test_no_line_is_lost_or_doubled(self, added):
        assert sorted(hard_nos_first(USUAL + added).split()) == sorted((USUAL + added).split())
