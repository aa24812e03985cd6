"""Every cell of the lifecycle: state, role, verb, and whether it was said in the right room.

The grids are written by hand, and owe nothing to `TRANSITIONS`. A row is a verb, and a column is the state before it.
A cell is the state after it, `=` if that is the same, or in capitals the reason to disregard the line.
"""

import pytest
from support.grids import read_grid

from coop_substrate.protocol import grammar
from coop_substrate.protocol.lifecycle import Disregard, Role, State, Verb, next_state, next_taker, role_of, verb_of

STATES = {
    "none": State.UNASKED,
    "wait": State.WAITING,
    "team": State.UNCLAIMED,
    "work": State.WORKING,
    "queue": State.QUEUED,
    "held": State.HELD,
    "pause": State.PAUSED,
    "block": State.BLOCKED,
    "stall": State.STALLED,
    "idle": State.IDLE,
    "check": State.CHECKING,
    "fail": State.CHECK_FAILED,
    "perm": State.AWAITING_PERMISSION,
    "deleg": State.DELEGATED,
    "end": State.CLOSED,
}
REASONS = {
    "WHO": Disregard.NOT_YOURS,
    "VERB": Disregard.WRONG_VERB,
    "EARLY": Disregard.NOT_ASKED,
    "LATE": Disregard.ALREADY_CLOSED,
}

OVERSEER = read_grid("""
    .        none  wait  team  work  queue held  pause block stall idle  check fail  perm  deleg end
    defer    wait  EARLY VERB  VERB  VERB  VERB  VERB  VERB  VERB  VERB  VERB  VERB  VERB  VERB  LATE
    request  work  work  =     =     =     =     =     =     =     =     =     =     =     =     LATE
    offer    team  team  =     =     =     =     =     =     =     =     =     =     =     =     LATE
    reassign EARLY EARLY work  =     work  work  work  work  work  work  work  work  work  work  LATE
    amend    EARLY EARLY =     =     =     =     =     work  work  work  work  work  =     =     LATE
    answer   EARLY EARLY =     =     =     =     =     work  work  work  work  work  =     =     LATE
    chase    EARLY EARLY =     =     =     =     =     =     =     =     =     =     =     =     LATE
    handover EARLY EARLY none  none  none  none  none  none  none  none  none  none  none  none  LATE
    cancel   EARLY EARLY end   end   end   end   end   end   end   end   end   end   end   end   LATE
    closed   EARLY EARLY end   end   end   end   end   end   end   end   end   end   end   end   LATE
    give_up  EARLY EARLY =     =     =     =     =     =     =     =     fail  =     =     =     LATE
    child    EARLY EARLY =     =     =     =     =     =     =     =     =     =     =     work  LATE
""")
OWNER = read_grid("""
    .      none  wait  team  work  queue held  pause block stall idle  check fail  perm  deleg end
    cancel EARLY end   end   end   end   end   end   end   end   end   end   end   end   end   LATE
""")
ASSIGNEE = read_grid("""
    .              none  wait  team  work  queue held  pause block stall idle  check fail  perm  deleg end
    prose          EARLY EARLY VERB  =     =     =     =     =     work  work  =     =     work  =     LATE
    ack            EARLY EARLY VERB  =     work  work  work  work  work  work  work  work  work  =     LATE
    progress       EARLY EARLY VERB  =     work  work  work  work  work  work  work  work  work  =     LATE
    blocked        EARLY EARLY VERB  block block block block =     block block block block block block LATE
    paused         EARLY EARLY VERB  pause pause pause =     pause pause pause pause pause pause pause LATE
    submit         EARLY EARLY VERB  check check check check check check check =     check check check LATE
    done           EARLY EARLY VERB  end   end   end   end   end   end   end   end   end   end   end   LATE
    approve        EARLY EARLY VERB  end   end   end   end   end   end   end   end   end   end   end   LATE
    reject         EARLY EARLY VERB  end   end   end   end   end   end   end   end   end   end   end   LATE
    failed         EARLY EARLY VERB  end   end   end   end   end   end   end   end   end   end   end   LATE
    declined       EARLY EARLY VERB  end   end   end   end   end   end   end   end   end   end   end   LATE
    claimed        EARLY EARLY VERB  =     =     =     =     =     =     =     =     =     =     =     LATE
    queued         EARLY EARLY VERB  queue =     queue =     =     queue queue =     =     =     queue LATE
    held           EARLY EARLY VERB  held  held  =     =     =     held  held  =     =     =     held  LATE
    stalled        EARLY EARLY VERB  stall stall stall stall =     =     stall =     =     stall stall LATE
    idle           EARLY EARLY VERB  idle  idle  idle  =     =     idle  =     =     =     idle  =     LATE
    resumed        EARLY EARLY VERB  =     work  work  =     =     work  work  =     =     =     =     LATE
    ask_permission EARLY EARLY VERB  perm  perm  perm  =     =     perm  perm  =     =     =     perm  LATE
    stop_waiting   EARLY EARLY VERB  =     =     =     =     =     =     =     =     =     work  =     LATE
    delegate       EARLY EARLY VERB  deleg deleg deleg deleg =     deleg deleg =     =     =     =     LATE
""")
TAKER = ASSIGNEE | read_grid("""
    .        none  wait  team  work  queue held  pause block stall idle  check fail  perm  deleg end
    declined EARLY EARLY VERB  team  team  team  team  team  team  team  team  team  team  team  LATE
""")
TEAMMATE = read_grid("""
    .        none  wait  team  work  queue held  pause block stall idle  check fail  perm  deleg end
    claimed  WHO   WHO   work  WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO
    ack      WHO   WHO   work  WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO
    progress WHO   WHO   work  WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO
    blocked  WHO   WHO   block WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO
    paused   WHO   WHO   pause WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO
    submit   WHO   WHO   check WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO
    done     WHO   WHO   end   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO
    approve  WHO   WHO   end   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO
    reject   WHO   WHO   end   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO
    failed   WHO   WHO   end   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO   WHO
    declined WHO   WHO   =     =     =     =     =     =     =     =     =     =     =     =     WHO
""")
# Each role's grid, and what comes of any verb that has no row in it.
GRIDS = {
    Role.OVERSEER: (OVERSEER, "VERB"),
    Role.OWNER: (OWNER, "VERB"),
    Role.ASSIGNEE: (ASSIGNEE, "VERB"),
    Role.TAKER: (TAKER, "VERB"),
    Role.TEAMMATE: (TEAMMATE, "WHO"),
    Role.OTHER: ({}, "WHO"),
}
COUNT_IN_ANY_ROOM = {"defer", "request", "offer", "reassign", "cancel", "closed", "give_up"}


def expected(role, verb, column, right_room):
    grid, otherwise = GRIDS[role]
    if (row := verb.name.lower()) not in grid:
        return REASONS[otherwise]
    cell = grid[row][column]
    if not right_room and cell != "WHO" and row not in COUNT_IN_ANY_ROOM:
        return Disregard.WRONG_ROOM
    return (STATES | REASONS)[column if cell == "=" else cell]


@pytest.mark.parametrize("right_room", [True, False], ids=["here", "elsewhere"])
@pytest.mark.parametrize("role", Role)
def test_every_cell(role, right_room):
    wrong = [
        f"{state} + {verb.name.lower()} gives {found}, not {wanted}"
        for column, state in STATES.items()
        for verb in Verb
        if (found := next_state(state, role, verb, right_room))
        is not (wanted := expected(role, verb, column, right_room))
    ]
    assert not wrong, "\n".join(wrong)


def test_the_grids_have_a_column_for_every_state():
    assert set(STATES.values()) == set(State)


def test_the_grids_have_a_row_for_every_verb_and_for_nothing_else():
    assert {row for grid, _ in GRIDS.values() for row in grid} == {verb.name.lower() for verb in Verb}


def test_a_line_is_taken_to_be_in_the_right_room():
    assert next_state(State.WORKING, Role.ASSIGNEE, Verb.DONE) is State.CLOSED


def test_every_verb_of_the_grammar_stands_for_itself():
    written = ["", *grammar.OVERSEER_VERBS, *grammar.AGENT_VERBS, *grammar.OBSERVATIONS]
    assert [verb_of(verb).value for verb in written] == written


@pytest.mark.parametrize(
    ("written", "setting", "verb"),
    [
        ("done", {"has_check": True}, Verb.SUBMIT),
        ("failed", {"has_check": True}, Verb.FAILED),
        ("declined", {"has_check": True}, Verb.DECLINED),
        ("paused", {"has_end": False}, Verb.PROGRESS),
        ("blocked", {"has_end": False}, Verb.BLOCKED),
    ],
)
def test_only_done_and_paused_depend_on_their_setting(written, setting, verb):
    assert verb_of(written, **setting) is verb


@pytest.mark.parametrize(
    ("nick", "assignee", "is_team_request", "role"),
    [
        ("bee", "bee", False, Role.ASSIGNEE),
        ("Bee", "bEE", False, Role.ASSIGNEE),
        ("ant", "bee", False, Role.OTHER),
        ("ant", "", False, Role.OTHER),
        ("bee", "bee", True, Role.TAKER),
        ("ant", "bee", True, Role.TEAMMATE),
        ("ant", "", True, Role.TEAMMATE),
        ("Wasp", "", True, Role.OTHER),
    ],
)
def test_roles_once_wasp_has_declined(nick, assignee, is_team_request, role):
    assert role_of(nick, assignee, is_team_request=is_team_request, declined=frozenset({"wasp"})) is role


@pytest.mark.parametrize(
    ("taker", "nick", "written", "taker_after", "declined_after"),
    [
        *(
            ("", "ant", verb, "ant", "wasp")
            for verb in ("claimed", "ack", "progress", "blocked", "paused", "done", "failed")
        ),
        *(("", "ant", verb, "", "wasp") for verb in ("", "queued", "stalled", "cancel")),
        ("", "ant", "declined", "", "ant wasp"),
        ("", "wasp", "claimed", "", "wasp"),
        ("bee", "ant", "claimed", "bee", "wasp"),
        ("bee", "ant", "done", "bee", "wasp"),
        ("bee", "ant", "declined", "bee", "ant wasp"),
        ("bee", "bee", "done", "bee", "wasp"),
        ("bee", "bee", "declined", "", "bee wasp"),
    ],
)
def test_the_next_taker_once_wasp_has_declined(taker, nick, written, taker_after, declined_after):
    assert next_taker(taker, frozenset({"wasp"}), nick, written) == (taker_after, set(declined_after.split()))
