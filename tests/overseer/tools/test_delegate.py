import pytest


def test_a_repeated_key_is_the_same_assignment_and_other_text_is_refused(world):
    world.add("ant")
    first = world.qm.delegate("bee", "x", key="k")
    assert world.qm.delegate("bee", "x", key="k") == first | {"repeated": True}
    assert {world.qm.delegate(*other, key="k")["code"] for other in [("bee", "y"), ("ant", "x")]} == {"key_conflict"}
    assert len(world.texts()) == 1


def test_the_normal_is_the_delegations_else_the_agents(world):
    world.add("ant", expect="1h30m")
    ids = [world.ask(agent="ant", expect_minutes=5), world.ask(agent="ant"), world.ask()]
    assert [(world.row(id)["expect_minutes"], world.row(id)["expect_source"]) for id in ids] == [
        (5, "delegation"),
        (90, "agent"),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("due", "moment"),
    [
        ("2h", "03-02T11:00:00.000"),
        ("09:30", "03-03T08:30:00.000"),
        ("2026-07-01T12:00", "07-01T10:00:00.000"),
        ("2026-03-02", "03-02T22:59:59.999"),
    ],
)
def test_a_deadline_is_read_in_the_owners_timezone(world, due, moment):
    world.cli("init", "--timezone", "Europe/Berlin")
    assert world.qm.delegate("bee", "x", due=due)["due_at"] == f"2026-{moment}Z"
