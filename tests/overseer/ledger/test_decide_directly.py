"""`decide()`, from events built by hand."""

import pytest
from support.events import Story, minute

from coop_substrate.formats.times import iso
from quartermaster.ledger.decide import ListeningGap, decide


@pytest.fixture
def story():
    """a-1 opened at minute 0, with a normal of 10 minutes."""
    return Story().opened(expect_minutes=10)


def due(story, now, gap=None, room_was_read=True):
    return [action.what for action in decide(story.assignment, minute(now), gap, room_was_read=room_was_read)]


@pytest.mark.parametrize(
    ("chased_at", "now", "actions"),
    [
        ([], 10, []),
        ([], 11, ["chase"]),
        ([5], 11, ["chase"]),
        ([11], 20, []),
        ([11], 21, ["chase"]),
        ([11, 21], 30, []),
        ([11, 21], 31, ["late"]),
        ([100], 105, []),
        ([100], 106, ["chase"]),
    ],
)
def test_silence_leads_to_two_chases_and_a_notice(story, chased_at, now, actions):
    for number in chased_at:
        story.at(number).sent("chase")
    assert due(story, now) == actions


def test_work_with_no_normal_is_never_chased():
    assert due(Story().opened(), 10_000) == []


def test_an_agent_whose_room_could_not_be_read_is_not_taken_to_be_silent(story):
    assert due(story, 11, room_was_read=False) == []


@pytest.mark.parametrize(("now", "actions"), [(61, []), (62, ["chase"])])
def test_a_chase_that_fell_due_in_a_gap_waits_two_minutes(story, now, actions):
    assert due(story, now, ListeningGap(minute(5), minute(60))) == actions


@pytest.mark.parametrize(
    ("verb", "actions"), [("queued", []), ("held", []), ("stalled", ["stalled"]), ("idle", ["idle"])]
)
def test_a_runners_hold_is_not_chased(story, verb, actions):
    assert due(story.observed(verb), 99) == actions


def test_a_question_is_told_once(story):
    assert due(story.heard("blocked").told("blocked 2"), 99) == []


def test_a_second_question_is_told_too(story):
    assert due(story.heard("blocked").told("blocked 2").heard("blocked"), 99) == ["blocked"]


@pytest.mark.parametrize(("now", "actions"), [(10, []), (11, ["unclaimed"])])
def test_a_request_that_no_teammate_claims_goes_to_the_owner(now, actions):
    assert due(Story().opened(agent=""), now) == actions


@pytest.mark.parametrize(("now", "actions"), [(5, []), (6, ["past_due"])])
def test_a_deadline_is_told_even_while_the_work_is_held(now, actions):
    assert due(Story().opened(due_at=iso(minute(5))).observed("held"), now) == actions


def test_nothing_is_due_while_the_check_has_yet_to_run(story):
    assert due(story.heard("done"), 99) == []


@pytest.mark.parametrize(
    ("result", "action"), [({"passed": False}, "send_back"), ({"trouble": "gone"}, "check_failed")]
)
def test_a_check_that_does_not_pass(story, result, action):
    assert due(story.heard("done").checked(**result), 99) == [action]


@pytest.mark.parametrize(("outcome", "action"), [("done", "closed"), ("cancelled", "cancel")])
def test_a_close_is_all_that_is_left_to_tell(story, outcome, action):
    assert due(story.heard("blocked").closed(outcome), 99) == [action]


def test_prose_to_the_overseer_is_passed_on(story):
    assert due(story.heard(text="@quartermaster all filed"), 1) == ["said"]
