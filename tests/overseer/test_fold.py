"""The fold, from events built by hand."""

from datetime import timedelta

import pytest
from support.events import Story, minute
from support.grids import read_grid

from coop_substrate.protocol.lifecycle import State
from coop_substrate.protocol.records import TermsRecord
from quartermaster.fold import fold
from quartermaster.journal import events

# Each column's state, and a way to get there.
STATES = {
    "team": (State.UNCLAIMED, lambda story: story.opened(agent="")),
    "work": (State.WORKING, lambda story: story.opened()),
    "queue": (State.QUEUED, lambda story: story.opened().observed("queued")),
    "held": (State.HELD, lambda story: story.opened().observed("held")),
    "pause": (State.PAUSED, lambda story: story.opened().heard("paused", until=60)),
    "block": (State.BLOCKED, lambda story: story.opened().heard("blocked")),
    "stall": (State.STALLED, lambda story: story.opened().observed("stalled")),
    "idle": (State.IDLE, lambda story: story.opened().observed("idle")),
    "check": (State.CHECKING, lambda story: story.opened(check="tests").heard("done")),
    "fail": (State.CHECK_FAILED, lambda story: story.opened(check="tests").heard("done").checked(trouble="gone")),
    "perm": (State.AWAITING_PERMISSION, lambda story: story.opened().awaited("p-1", until=60)),
    "deleg": (State.DELEGATED, lambda story: story.opened().delegated()),
    "end": (State.CLOSED, lambda story: story.opened().closed()),
}
EVENTS = {
    "prose": lambda story: story.heard(),
    "ack": lambda story: story.heard("ack"),
    "progress": lambda story: story.heard("progress"),
    "blocked": lambda story: story.heard("blocked"),
    "paused": lambda story: story.heard("paused", until=90),
    "paused_no_end": lambda story: story.heard("paused"),
    "done_to_check": lambda story: story.heard("done"),
    "done": lambda story: story.closed("done"),
    "failed": lambda story: story.closed("failed"),
    "declined": lambda story: story.closed("declined"),
    "cancelled": lambda story: story.closed("cancelled"),
    "claimed": lambda story: story.claimed(),
    "taker_declines": lambda story: story.released(),
    "peer_declines": lambda story: story.released("ant", was_taker=False),
    "claimed_again": lambda story: story.observed("claimed"),
    "queued": lambda story: story.observed("queued"),
    "held": lambda story: story.observed("held"),
    "stalled": lambda story: story.observed("stalled"),
    "idle": lambda story: story.observed("idle"),
    "resumed": lambda story: story.observed("resumed"),
    "restated": lambda story: story.sent("request"),
    "amend": lambda story: story.sent("amend"),
    "answer": lambda story: story.sent("answer"),
    "answer_astray": lambda story: story.sent("answer", room="other"),
    "chase": lambda story: story.sent("chase"),
    "handover_line": lambda story: story.sent("handover"),
    "cancel_line": lambda story: story.sent("cancel"),
    "closed_line": lambda story: story.sent("closed"),
    "order": lambda story: story.ordered("ant"),
    "reassigned": lambda story: story.handed_over("ant"),
    "inherited": lambda story: story.handed_over("bee-II", why="retirement"),
    "check_fails": lambda story: story.checked(passed=False),
    "check_cant_run": lambda story: story.checked(trouble="gone"),
    "asks_to_run": lambda story: story.awaited("p-2", until=90),
    "delegates": lambda story: story.delegated(),
    "child_ends": lambda story: story.child_reported(),
    "request_over": lambda story: story.settled("p-1"),
}
# `=` is no change. `-` is an event that is never written in that state.
GRID = read_grid("""
    .              team  work  queue held  pause block stall idle  check fail  perm  deleg end
    prose          -     =     =     =     =     =     work  work  =     =     work  =     =
    ack            -     =     work  work  work  work  work  work  work  work  work  =     =
    progress       -     =     work  work  work  work  work  work  work  work  work  =     =
    blocked        -     block block block block =     block block block block block block =
    paused         -     pause pause pause =     pause pause pause pause pause pause pause =
    paused_no_end  -     =     work  work  work  work  work  work  work  work  work  =     =
    done_to_check  -     check check check check check check check =     check check check =
    done           -     end   end   end   end   end   end   end   end   end   end   end   =
    failed         -     end   end   end   end   end   end   end   end   end   end   end   =
    declined       end   end   end   end   end   end   end   end   end   end   end   end   =
    cancelled      end   end   end   end   end   end   end   end   end   end   end   end   =
    claimed        work  -     -     -     -     -     -     -     -     -     -     -     =
    taker_declines -     team  team  team  team  team  team  team  team  team  team  team  =
    peer_declines  =     =     =     =     =     =     =     =     =     =     =     =     =
    claimed_again  -     =     =     =     =     =     =     =     =     =     =     =     =
    queued         -     queue =     queue =     =     queue queue =     =     =     queue =
    held           -     held  held  =     =     =     held  held  =     =     =     held  =
    stalled        -     stall stall stall stall =     =     stall =     =     stall stall =
    idle           -     idle  idle  idle  =     =     idle  =     =     =     idle  =     =
    resumed        -     =     work  work  =     =     work  work  =     =     =     =     =
    restated       =     =     =     =     =     =     =     =     =     =     =     =     =
    amend          =     =     =     =     =     work  work  work  work  work  =     =     =
    answer         =     =     =     =     =     work  work  work  work  work  =     =     =
    answer_astray  =     =     =     =     =     =     =     =     =     =     =     =     =
    chase          =     =     =     =     =     =     =     =     =     =     =     =     =
    handover_line  =     =     =     =     =     =     =     =     =     =     =     =     =
    cancel_line    =     stall stall stall stall stall =     stall stall stall stall stall =
    closed_line    =     stall stall stall stall stall =     stall stall stall stall stall =
    order          =     =     =     =     =     =     =     =     =     =     =     =     =
    reassigned     work  =     work  work  work  work  work  work  work  work  work  work  =
    inherited      -     =     =     =     =     =     =     =     =     =     =     =     =
    check_fails    =     =     =     =     =     =     =     =     =     =     =     =     =
    check_cant_run =     =     =     =     =     =     =     =     fail  =     =     =     =
    asks_to_run    -     perm  perm  perm  =     =     perm  perm  =     =     =     perm  =
    request_over   -     =     =     =     =     =     =     =     =     =     work  =     =
    delegates      -     deleg deleg deleg deleg =     deleg deleg =     =     =     =     =
    child_ends     =     =     =     =     =     =     =     =     =     =     =     work  =
""")


@pytest.fixture
def story():
    return Story()


class TestStates:
    @pytest.mark.parametrize("event", EVENTS)
    def test_every_cell(self, event):
        cells = {column: column if cell == "=" else cell for column, cell in GRID[event].items() if cell != "-"}
        found = {column: EVENTS[event](STATES[column][1](Story())).assignment.phase for column in cells}
        assert found == {column: STATES[cell][0] for column, cell in cells.items()}

    def test_the_grid_has_every_state_that_follows_a_request(self):
        assert {state for state, _ in STATES.values()} == set(State) - {State.UNASKED, State.WAITING}

    def test_whose_turn_each_state_is(self):
        turns = {"agent": set(), "owner": set(), "nobody": set()}
        for column, (_, reach) in STATES.items():
            turns[reach(Story()).assignment.turn(minute(1))].add(column)
        assert turns == {
            "agent": {"team", "work"},
            "owner": {"perm", "block", "stall", "idle", "fail"},
            "nobody": {"queue", "held", "pause", "check", "deleg", "end"},
        }

    @pytest.mark.parametrize(("failures", "state"), [(2, State.CHECKING), (3, State.CHECK_FAILED)])
    def test_the_third_failed_check_goes_to_the_owner(self, story, failures, state):
        story.opened(check="tests")
        for _ in range(failures):
            story.sent("amend").heard("done").checked(passed=False)
        assert story.assignment.phase is state

    def test_a_verdict_belongs_to_the_done_that_it_was_run_on(self, story):
        story.opened(check="tests").heard("done").checked(passed=False).heard("done")
        assert story.assignment.check_result() is None

    def test_a_word_that_is_attributed_late_lifts_no_later_question(self, story):
        story.opened().heard("ack").heard("blocked").heard("progress", line=2)
        assert story.assignment.phase is State.BLOCKED

    def test_the_first_close_stands(self, story):
        assert story.opened().closed("failed").closed("done").assignment.closed.outcome == "failed"

    def test_events_with_no_beginning_are_skipped(self, story):
        assert fold(story.heard("ack").events).assignments == {}

    def test_a_kind_from_a_later_release_is_noted(self, story):
        later = events.Event(2, story.opened().events[0].at, "teleported", "a-1", "sam", events.Unknown())
        assert fold([*story.events, later]).unknown_kinds == {"teleported"}


class TestDeferredRequests:
    def test_it_waits(self, story):
        assert story.deferred().unposted.state is State.WAITING

    def test_it_is_no_assignment_yet(self, story):
        assert fold(story.deferred().events).assignments == {}

    def test_dropping_it_closes_it(self, story):
        story.deferred().add(events.Dropped(message=story.message("sam")))
        assert story.unposted.state is State.CLOSED

    def test_a_post_that_fails_leaves_it_waiting(self, story):
        assert story.deferred().add(events.Undelivered(reason="no room")).unposted.state is State.WAITING

    def test_a_failed_post_of_any_other_request_waits_for_nothing(self, story):
        assert story.add(events.Undelivered(reason="no room")).unposted.state is State.UNASKED

    def test_reassigning_it_changes_who_will_be_asked(self, story):
        assert story.deferred().ordered("ant").unposted.deferred.agent == "ant"

    def test_reassigning_it_forgets_what_the_owner_was_told(self, story):
        assert story.deferred().told("undelivered").ordered("ant").unposted.told == {}

    def test_opening_it_ends_the_wait(self, story):
        assert fold(story.deferred().opened().events).unposted == {}

    def test_its_clock_starts_when_it_opens(self, story):
        assert story.deferred().at(50).opened().assignment.silence(minute(55)) == timedelta(minutes=5)


class TestTheClock:
    @pytest.mark.parametrize(
        ("before", "event", "late_from", "silent_from"),
        [
            ("work", "prose", 5, 5),
            ("work", "progress", 5, 5),
            ("work", "chase", 0, 0),
            ("work", "amend", 0, 0),
            ("work", "restated", 0, 0),
            ("work", "resumed", 0, 0),
            ("work", "reassigned", 5, 0),
            ("work", "inherited", 0, 0),
            ("work", "paused", 90, 5),
            ("work", "taker_declines", 5, 0),
            ("team", "claimed", 5, 0),
            ("block", "answer", 5, 0),
            ("queue", "resumed", 5, 0),
            ("pause", "progress", 5, 5),
        ],
    )
    def test_what_an_event_at_minute_five_restarts(self, story, before, event, late_from, silent_from):
        assignment = EVENTS[event](STATES[before][1](story).at(5)).assignment
        clocks = assignment.late_from(), minute(100) - assignment.silence(minute(100))
        assert clocks == (minute(late_from), minute(silent_from))

    @pytest.mark.parametrize(("now", "late_by"), [(10, None), (13, timedelta(minutes=3))])
    def test_it_is_late_past_one_normal(self, story, now, late_by):
        assert story.opened(expect_minutes=10).assignment.late_by(minute(now)) == late_by

    def test_held_work_is_never_late(self, story):
        assert story.opened(expect_minutes=10).observed("held").assignment.late_by(minute(999)) is None

    @pytest.mark.parametrize(("now", "state"), [(59, "paused"), (60, "heard")])
    def test_a_pause_ends_by_itself(self, story, now, state):
        assert story.opened().heard("paused", until=60).assignment.state(minute(now)) == state

    def test_a_runner_can_queue_work_whose_pause_has_ended(self, story):
        assert story.opened().heard("paused", until=60).at(61).observed("queued").assignment.phase is State.QUEUED

    def test_a_word_that_is_dated_earlier_does_not_set_it_back(self, story):
        assert story.opened().at(9).heard("ack").at(4).heard("progress").assignment.late_from() == minute(9)

    def test_silence_stops_at_the_close(self, story):
        assert story.opened().at(7).closed("cancelled").assignment.silence(minute(99)) == timedelta(minutes=7)

    @pytest.mark.parametrize(("source", "minutes"), [("delegation", 10), ("agent", 45)])
    def test_only_the_delegations_own_normal_follows_the_work(self, story, source, minutes):
        story.opened(expect_minutes=10, expect_source=source).handed_over("ant", expect_minutes=45)
        assert story.assignment.normal == timedelta(minutes=minutes)


class TestRevisionsAndOrders:
    def test_terms_alone_change_nothing(self, story):
        assert story.opened().terms(TermsRecord("a-1", "again", revision=1)).assignment.revision == 0

    def test_a_request_takes_the_revision_of_its_terms(self, story):
        story.opened().terms(TermsRecord("a-1", "again", revision=1)).sent("request", nonce="again")
        assert story.assignment.revision == 1

    def test_terms_that_come_before_the_opening_count(self, story):
        assert story.terms(TermsRecord("a-1", "n2", revision=3)).opened().assignment.revision == 3

    def test_terms_bring_back_who_has_declined(self, story):
        assert story.terms(TermsRecord("a-1", "n2", declined=("ant",))).opened().assignment.declined == {"ant"}

    def test_the_latest_change_is_the_last_one_in_its_room(self, story):
        story.opened().sent("amend", nonce="here").sent("amend", nonce="astray", room="other")
        assert story.assignment.latest_change == "here"

    @pytest.mark.parametrize("verb", ["handover", "cancel", "closed"])
    def test_a_line_that_ends_open_work_calls_for_restating(self, story, verb):
        assert story.opened().sent(verb).assignment.needs_restating

    def test_restating_settles_that(self, story):
        assert not story.opened().sent("handover").sent("request").assignment.needs_restating

    def test_the_later_of_two_orders_is_pending(self, story):
        assert story.opened().ordered("ant").ordered("wasp").assignment.ordered_to.to == "wasp"

    def test_a_request_that_names_the_order_carries_it_out(self, story):
        story.opened().ordered("ant").terms(TermsRecord("a-1", "again", revision=1, orders=("desk:2",)))
        assert story.sent("request", nonce="again").assignment.ordered_to is None

    def test_a_request_that_does_not_name_the_order_leaves_it_pending(self, story):
        story.opened().ordered("ant").terms(TermsRecord("a-1", "again", revision=1))
        assert story.sent("request", nonce="again").assignment.ordered_to.to == "ant"

    def test_an_order_that_is_read_after_its_request_is_not_carried_out_again(self, story):
        story.terms(TermsRecord("a-1", "n2", revision=2, orders=("desk:3",))).opened(recovered=True)
        assert story.at(5).ordered("ant").assignment.ordered_to is None

    def test_a_new_order_counts_though_the_clock_was_set_back(self, story):
        story.at(60).terms(TermsRecord("a-1", "n2", revision=2)).opened(recovered=True)
        assert story.at(0).ordered("ant", seen_at="2027-01-01T00:00:00.000Z").assignment.ordered_to.to == "ant"

    def test_in_an_old_room_an_order_from_before_the_request_is_past(self, story):
        story.at(60).opened(recovered=True)
        assert story.at(0).ordered("ant", seen_at="2027-01-01T00:00:00.000Z").assignment.ordered_to is None

    def test_an_order_lapses_when_that_agent_claims_the_work(self, story):
        assert story.opened(agent="").ordered("ant").claimed("ant").assignment.ordered_to is None
