"""Karma: who may move it where, and that none is ever made, lost or owed."""

import json
import tempfile
from pathlib import Path

import pytest
from freezegun import freeze_time
from hypothesis import given, settings
from hypothesis import strategies as st
from support import owner as owner_karma
from support.world import World

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.members import load_roster
from coop_substrate.runner.retirement import retire_unattended
from quartermaster.journal.events import Event, KarmaMoved, KarmaNoted, Move, Retired, StoredMessage
from quartermaster.karma import book as karma
from quartermaster.karma import shares
from quartermaster.karma.load import read_book


@pytest.fixture
def funded(world):
    """bee holds 100, and the operational pool 900."""
    world.add("ant")
    world.configure_table("karma", conflicts=["rival shop"])
    world.cli("karma", "fund", "1000"), world.cli("karma", "ship", "v1", "1000", "--by", "bee")
    return world


def held(world):
    return {agent["nick"]: agent["balance"] for agent in world.json("karma", "show")["agents"] if agent["balance"]}


def order(world, *arguments, nick="bee"):
    """The overseer's receipt."""
    with freeze_time(world.time):
        room = world.coop(nick, "karma", *arguments, "--json")["message"].partition(":")[0]
    world.qm.tick()
    return world.texts(room)[-1]


@pytest.mark.slow
def test_it_is_off_until_funded(world):
    assert not world.json("karma", "show")["on"]
    assert "Karma is off" in order(world, "balance")
    assert world.json("delegate", "bee", "x", "--value", "5", status=1)["code"] == "karma_off"
    assert "## Karma" not in world.coop("bee", "brief")
    assert "karma_moved" not in world.kinds(None)


@pytest.mark.slow
def test_nothing_personal_pays_an_operational_cost(funded):
    assert funded.json("karma", "spend", "901", "hosting", status=1)["code"] == "not_enough_karma"
    assert [funded.json("karma", "spend", "900", "hosting", "--key", "k")["repeated"] for _ in range(2)] == [
        False,
        True,
    ]
    funded.say("bee", '/karma {"do": "spend", "on": "costs", "amount": 5, "purpose": "the API bill"}')
    funded.qm.tick()
    assert "Refused" in funded.texts()[-1]
    assert held(funded) == {"bee": 100}


@pytest.mark.slow
def test_verify_finds_a_move_that_the_rules_forbid(funded):
    moves = [Move(source="@bee", to="costs", amount=5)]
    with funded.overseer.ledger.writing():
        funded.overseer.ledger.record(None, "sam", KarmaMoved(why="cost", moves=moves))
    assert funded.json("journal", "verify", status=1)["code"] == "bad_evidence"


@pytest.mark.slow
def test_a_unit_pays_once_equally_or_by_a_split_that_all_have_declared(funded):
    ship = ("karma", "ship", "v2", "110", "--by", "bee,ant")
    order(funded, "split", "v2", "bee=1", "ant=4")
    assert [funded.json(*ship)["repeated"] for _ in range(2)] == [False, True]
    assert held(funded) == {
        "ant": 5,
        "bee": 105,
    }
    for nick in ("bee", "ant"):
        order(funded, "split", "V3", "bee=1", "ant=4", nick=nick)
    assert "by their declared split" in funded.cli("karma", "ship", "v3", "110", "--by", "bee,ant").stdout
    assert held(funded) == {"ant": 13, "bee": 107}
    assert funded.json("karma", "show")["operational"] == 880


@pytest.mark.slow
def test_a_delegations_value_is_paid_when_it_ends_done_and_the_pool_can_pay(funded):
    for value in ("200", "200", "20000"):
        funded.cli("delegate", "ant", "work", "--value", value)
    for word in ("[a-1] done", "[a-2] failed", "[a-3] done"):
        funded.say("ant", word)
    assert [about for _, about in funded.tick_through(3)].count("unpaid") == 1
    assert held(funded)["ant"] == 20
    funded.cli("karma", "fund", "2000")
    funded.tick_through(2)
    assert held(funded)["ant"] == 2_020
    assert funded.verify()["ok"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["spend", "projects", "101", "a game"], "bee holds 100"),
        (["spend", "projects", "-5", "a game"], "whole number from 1"),
        (["spend", "projects", "5", " "], "Say what it is for"),
        (["spend", "projects", "5", "ads for Rival Shops"], "list of conflicts"),
        (["gift", "stranger", "5", "thanks"], "No agent is called"),
        (["gift", "bee", "5", "to myself"], "can't go from"),
        (["gift", "ant", "5", "thanks", "--when", "a-9", "--by", "1d"], "no assignment"),
        (["will", "heir=60", "ant=60"], "add up to 100"),
    ],
)
def test_a_refusal_is_on_record_and_moves_nothing(funded, arguments, reason):
    assert reason in order(funded, *arguments)
    assert held(funded) == {"bee": 100}
    assert funded.json("journal", "log", "--kind", "karma_noted")["events"][-1]["data"]["what"] == "refused"


@pytest.mark.slow
def test_only_its_own_verified_word_spends_it_and_a_retry_spends_once(funded):
    funded.cli("agent", "set", "bee", "--unsigned")
    line = '/karma {"do": "gift", "to": "ant", "amount": 50, "purpose": "thanks"}'
    funded.echo(f"09:00 < bee> {line}"), funded.say("sam", f"@bee {line}", "bee"), funded.say("ant", f"@bee {line}")
    assert held(funded) == {"bee": 100}
    for _ in range(2):
        assert order(funded, "gift", "ant", "50", "thanks", "--key", "once").endswith("You hold 50.")


@pytest.mark.slow
@pytest.mark.parametrize(("word", "hours", "ant_has"), [("done", 1, 30), ("failed", 1, 0), ("done", 3, 0)])
def test_a_held_gift_goes_to_the_peer_only_if_the_work_is_done_by_the_date(funded, word, hours, ant_has):
    funded.ask(agent="ant")
    order(funded, "gift", "ant", "30", "for speed", "--when", "a-1", "--by", "2h")
    assert held(funded) == {"bee": 70}
    assert "30 to ant if a-1 is done" in funded.cli("karma", "show").stdout
    funded.wait(hours=hours)
    funded.say("ant", f"[a-1] {word}")
    funded.tick_through(2)
    assert (held(funded).get("ant", 0), held(funded)["bee"]) == (ant_has, 100 - ant_has)


def test_the_receipt_for_a_held_gift_says_which_moment_was_meant(funded):
    funded.ask(agent="ant")
    order(funded, "gift", "ant", "30", "for speed", "--when", "a-1", "--by", "tomorrow 9am")
    funded.qm.tick()
    assert "unless a-1 is done by 2026-03-03T09:00" in funded.texts()[-1]


@pytest.mark.slow
def test_charity_is_put_to_the_owner_and_memory_lengthens_the_index(funded):
    order(funded, "spend", "charity", "10", "bees")
    assert 'bee gave 10 karma to charity, for you to carry out: "bees"' in funded.texts("desk")[-1]
    index = "".join(f"- [[n{number}]]\n" for number in range(60))
    (funded.path / "coop/homes/bee/lineage/memory/MEMORY.md").write_text(index)
    assert "10 older ones" in funded.coop("bee", "brief")
    order(funded, "spend", "memory", "3", "more room"), order(funded, "spend", "heir", "8", "more room")
    assert "7 older ones" in funded.coop("bee", "brief")
    assert "You hold 79." in funded.coop("bee", "brief")
    funded.cli("agent", "retire", "bee"), funded.qm.tick()
    assert "2 older ones" in funded.coop("bee-II", "brief")
    assert held(funded) == {"bee-II": 79}


@pytest.mark.slow
def test_a_will_locks_when_retirement_begins_and_only_agents_with_no_lineage_get_a_grant(funded):
    order(funded, "spend", "projects", "1", "a game"), order(funded, "page", "on")
    order(funded, "will", "heir=25", "ant=25", "commons=25", "charity=25")
    funded.coop("bee", "retire", "goodbye"), funded.coop("bee", "karma", "will", "ant=100")
    funded.tick_through(2)
    assert any("A will locks" in text for text in funded.texts())
    assert held(funded) == {"ant": 24 + 10, "bee-II": 27}
    assert funded.json("karma", "show")["commons"] == 14
    patrons = funded.json("karma", "patrons")
    assert [(bequest["to"], bequest["amount"]) for bequest in patrons["bequests"]] == [
        ("ant", 24),
        ("bee-II", 27),
        ("charity", 24),
        ("commons", 24),
    ]
    (page,) = patrons["pages"]
    assert (page["lineage"], page["lifetime_earnings"], page["will_locked"]) == (["bee", "bee-II"], 100, True)
    assert funded.json("karma", "patrons", "ant", status=1)["code"] == "no_page"
    assert funded.verify()["ok"]


@pytest.mark.slow
def test_nothing_is_ordered_by_balance(funded):
    funded.add("cat"), funded.cli("karma", "ship", "v2", "500", "--by", "cat")
    for nick in ("cat", "bee", "ant"):
        order(funded, "page", "on", nick=nick)
    for listed in (funded.json("karma", "show")["agents"], funded.json("karma", "patrons")["pages"]):
        assert [(one["nick"], one["balance"]) for one in listed] == [("ant", 0), ("bee", 100), ("cat", 50)]


def is_sound(book, funded):
    inside = [amount for name, amount in book.balances.items() if name != karma.OWNER]
    return sum(inside) == funded and min(inside, default=0) >= 0 and book.balances[karma.COSTS] <= funded


NICKS = st.sampled_from(["ant", "bee", "cat"])
AMOUNTS = st.integers(-2, 60)
KEYS = st.sampled_from([None, "a", "b"])
WEIGHTS = st.dictionaries(NICKS, st.integers(1, 7), min_size=1)
OPERATIONS = st.one_of(
    st.tuples(st.just("fund"), st.integers(1, 500), st.booleans(), KEYS),
    st.tuples(st.just("cost"), AMOUNTS, KEYS),
    st.tuples(st.just("ship"), st.sampled_from("xyz"), st.integers(1, 2_000), st.lists(NICKS, min_size=1)),
    st.tuples(st.just("retire"), NICKS),
    st.tuples(st.just("finish"), st.sampled_from(["done", "failed"])),
    st.tuples(st.just("tick"), st.integers(0, 2)),
    st.tuples(
        st.just("order"),
        NICKS,
        KEYS,
        st.one_of(
            st.fixed_dictionaries(
                {"do": st.just("spend"), "on": st.sampled_from(["heir", "charity", "costs"]), "amount": AMOUNTS}
            ),
            st.fixed_dictionaries({"do": st.just("gift"), "to": NICKS, "amount": AMOUNTS}),
            st.fixed_dictionaries(
                {"do": st.just("gift"), "to": NICKS, "amount": AMOUNTS, "when": st.just("a-1"), "by": st.just("1h")}
            ),
            st.fixed_dictionaries(
                {
                    "do": st.just("split"),
                    "unit": st.sampled_from("xyz"),
                    "shares": WEIGHTS.map(lambda one: list(one.items())),
                }
            ),
            st.builds(lambda peer: {"do": "will", "shares": [["heir", 33], [peer, 33], ["commons", 34]]}, NICKS),
        ),
    ),
)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(OPERATIONS, min_size=8, max_size=25))
@pytest.mark.lengthy
def test_in_a_real_home_karma_is_conserved_and_never_negative_in_any_order(operations):
    with tempfile.TemporaryDirectory() as folder, World(Path(folder), stopped_clock=True) as world:
        for nick in ("ant", "bee", "cat"):
            world.add(nick)
        world.ask()
        funded = 0
        for name, *terms in [("fund", 300, False, None), ("ship", "w", 1_501, ["ant", "bee", "cat"]), *operations]:
            world.overseer.refresh()
            roster = load_roster(world.home.coop)
            try:
                if name == "fund":
                    funded += (
                        0
                        if owner_karma.fund(world.overseer, terms[0], commons=terms[1], key=terms[2])["repeated"]
                        else terms[0]
                    )
                elif name == "cost":
                    owner_karma.pay_cost(world.overseer, terms[0], "hosting", terms[1])
                elif name == "ship":
                    owner_karma.ship(world.overseer, *terms)
                elif name == "retire":
                    retire_unattended(world.home.coop, roster.current(terms[0]))
                elif name == "finish":
                    world.say(roster.current("bee"), f"[a-1] {terms[0]}", "bee")
                elif name == "tick":
                    world.wait(hours=terms[0])
                    world.qm.tick()
                else:
                    text = "/karma " + json.dumps(terms[2] | {"purpose": "why not"})
                    world.rooms.post(terms[0], roster.current(terms[0]), text, new_nonce(terms[1]))
            except Refusal as refusal:
                assert refusal.code in ("key_conflict", "not_enough_karma", "bad_argument")
            world.qm.fleet()
            assert is_sound(read_book(world.overseer.journal), funded)
        world.qm.tick()
        book = read_book(world.overseer.journal)
        assert is_sound(book, funded)
        assert not any(book.balances[karma.account(elder)] for elder in book.heirs)
        assert world.verify()["ok"]


def said_by(nick):
    place = {"citation": "r:1", "room": "r", "reading": 1, "line": 1, "at": "", "seen_at": ""}
    return StoredMessage(nick=nick, trust="verified", text="", **place)


def applied(book, data):
    book.apply(Event(0, "", data.kind, None, "", data))


ACCOUNTS = st.sampled_from(["owner", "operational", "commons", "costs", "charity", "@ant", "@bee", "#gift"])
MOVES = st.lists(st.builds(Move, source=ACCOUNTS, to=ACCOUNTS, amount=AMOUNTS), max_size=2)
WHYS = st.sampled_from(["funded", "cost", "shipped", "grant", "spent", "gift", "gift_released", "bequest"])


@pytest.mark.slow
@given(st.lists(st.tuples(WHYS, MOVES, KEYS, NICKS), max_size=30))
def test_whatever_is_proposed_the_rules_let_no_balance_go_negative_and_no_personal_karma_pay_a_cost(proposals):
    book = karma.Book()
    book.balances.update({"owner": -90, "operational": 30, "@ant": 30, "#gift": 30})
    for why, moves, key, nick in proposals:
        moved = KarmaMoved(why=why, moves=moves, key=key, purpose="why not", message=said_by(nick))
        try:
            applied(book, karma.check(book, moved))
        except Refusal:
            continue
        assert all(move.source == "operational" for move in moves if move.to == "costs")
        assert all(move.source in ("owner", f"@{nick}") or move.to != "operational" for move in moves)
        assert is_sound(book, -book.balances["owner"])


@given(
    st.integers(1, 10**9),
    st.integers(1, 100),
    WEIGHTS,
    st.lists(st.integers(1, 99), min_size=2, max_size=2, unique=True),
)
def test_remainders_stay_in_the_pool_or_go_to_the_heir(value, percent, weights, cuts):
    book = karma.Book()
    applied(book, KarmaMoved(why="funded", moves=[Move(source="owner", to="operational", amount=value)]))
    for nick in (split := weights | {"bee": 1}):
        applied(book, KarmaNoted(message=said_by(nick), what="split", unit="x", shares=split))
    applied(book, karma.check(book, shares.shipping(book, "x", value, percent, split)))
    paid = value - book.balances["operational"]
    assert 0 <= value * percent // 100 - paid < len(weights) + 1
    low, high = sorted(cuts)
    will = {"charity": low, "@ant": high - low, "@gone": 100 - high}
    applied(book, KarmaNoted(message=said_by("bee"), what="will", shares=will))
    applied(book, Retired(message=said_by("postman"), agent="bee", heir="bee-II"))
    applied(book, karma.check(book, shares.bequest(book, "bee", {"ant"})))
    assert is_sound(book, value)
    assert book.balances["@bee"] == book.balances["@gone"] == 0


@pytest.mark.slow
def test_a_will_made_just_before_retiring_counts_whichever_room_is_read_first(funded):
    funded.add("fox"), funded.cli("karma", "ship", "2026", "100", "--by", "fox")
    funded.coop("fox", "karma", "will", "charity=100"), funded.coop("fox", "retire", "goodbye")
    retire_unattended(funded.home.coop, "fox")
    funded.qm.tick()
    assert [(one["from"], one["amount"]) for one in funded.json("karma", "show")["charity"]] == [("fox", 10)]


def test_pay_that_is_due_can_be_spent_before_any_tick_and_a_split_pays_no_outsider(funded):
    funded.cli("delegate", "ant", "work", "--value", "200")
    funded.coop("ant", "karma", "split", "a-1", "bee=1"), funded.say("ant", "[a-1] done")
    assert order(funded, "spend", "projects", "20", "a game", nick="ant").endswith("You hold 0.")
    assert held(funded) == {"bee": 100}
    assert "Accepted" in funded.texts("ant")[-1]


@pytest.mark.slow
def test_owed_pay_is_listed_and_every_contributor_that_is_named_is_paid(world):
    world.add("ant")
    world.cli("karma", "fund", "100")
    world.cli("delegate", "bee", "file them", "--value", "900000")
    world.say("bee", "[a-1] done")
    world.qm.tick()
    assert "worth 900,000" in world.cli("karma", "show").stdout
    paid = world.json("karma", "ship", "three", "500", "--by", "ant", "--by", "bee")["moves"]
    assert sorted(move["to"] for move in paid) == ["@ant", "@bee"]
    world.coop("ant", "karma", "spend", "charity", "3", "the", "bees")
    assert world.json("karma", "show")["charity"][0]["purpose"] == "the bees"
