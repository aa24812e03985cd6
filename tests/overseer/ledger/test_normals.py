from quartermaster.ledger.normals import learn_normal


def finish_after(world, minutes, agent="bee"):
    id = world.ask(agent=agent)
    world.wait(minutes=minutes)
    world.say(agent, f"[{id}] done")
    return id


class TestLearnedNormals:
    def test_five_replies_make_a_normal_that_is_fixed_at_the_opening_and_says_where_it_came_from(self, world):
        for minutes in (10, 12, 8, 20):
            finish_after(world, minutes)
        assert world.row(finish_after(world, 9))["expect_minutes"] is None
        assert "usually within 45 min, from 5 replies" in world.cli("delegate", "bee", "more").stdout
        finish_after(world, 1)
        row = world.row("a-6")
        assert (row["expect_minutes"], row["expect_source"], row["expect_samples"]) == (45, "learned", 5)
        assert "(usually within 45 min, from 5 replies)" in row["standing"]

    def test_the_delegations_own_comes_first_and_then_the_agents(self, world):
        for _ in range(5):
            finish_after(world, 10)
        world.cli("agent", "set", "bee", "--expect", "3m")
        rows = [world.row(world.ask(expect_minutes=minutes)) for minutes in (7, None)]
        assert [(row["expect_minutes"], row["expect_source"]) for row in rows] == [(7, "delegation"), (3, "agent")]

    def test_time_blocked_paused_queued_or_unheard_is_left_out(self, world):
        id = world.ask()
        for verb in ("blocked: which?", "queued", "paused: until 2026-03-02T20:00Z, the bank"):
            world.wait(minutes=4)
            world.say("bee", f"[{id}] {verb}")
            world.wait(hours=3)
            if verb.startswith("blocked"):
                world.qm.follow_up(id, "that one")
            elif verb == "queued":
                world.say("bee", f"[{id}] resumed")
        world.time = world.time.replace(hour=20, minute=4)
        world.say("bee", f"[{id}] progress")
        world.qm.tick()
        world.wait(hours=9)
        assert world.qm.tick()["gap"]
        world.wait(minutes=4)
        world.say("bee", f"[{id}] done")
        finish_after(world, 4)
        assert world.row(world.ask())["expect_minutes"] == learn_normal([4] * 5) == 9

    def test_only_the_last_fifty_count_and_one_freak_among_them_does_not(self):
        assert learn_normal([600] * 30 + [10] * 49 + [600]) == learn_normal([10] * 50) == 14
        assert learn_normal([0.01] * 50) == 1

    def test_stats(self, world):
        assert "Nothing has been asked" in world.json("stats")["note"]
        for minutes in (10, 20, 80):
            finish_after(world, minutes)
        world.ask(expect_minutes=1)
        world.tick_through(2)
        world.say("bee", "/usage a-4 input_tokens=10 cost_usd=0.5")
        (row,) = world.json("stats", "bee")["agents"]
        assert (row["outcomes"], row["chases"], row["done"]["median"]) == ({"done": 3, "open": 1}, 1, 1_200)
        shown = world.cli("stats").stdout
        assert "▁▂█ median 20 min" in shown
        assert "$0.50" in shown
