"""Karma: it is conserved and never negative, and each move is one that somebody entitled to it ordered or earned."""

import json
from collections import Counter

from support import owner as karma

from quartermaster.karma.load import read_book
from simulation import cast
from simulation.part import Part
from simulation.record import require

_PERCENT, _GRANT = 10, 10


def _purse(nick):
    return f"@{nick.lower()}"


class Karma(Part):
    STEPS = {"owner_moves_karma": 7, "owner_offers_pay": 6, "agent_spends": 9}
    JOURNALLED = ("balances", "counted", "gifts", "values", "heirs")

    def __init__(self, fleet):
        super().__init__(fleet)
        self.balances, self.counted, self.gifts, self.values, self.heirs = Counter(), set(), {}, {}, {}
        self._ordered = None  # The moves that the owner is asking for in this step.

    def owner_moves_karma(self):
        amount, key = self.random.choice([25, 100, 300]), f"step {self.fleet.steps}"
        nicks = self.random.sample(list(self.record.home_rooms), 3)
        pay = [("operational", _purse(nick), amount * _PERCENT // 3) for nick in nicks]
        choices = [
            (
                [("owner", "operational", amount * 9)],
                lambda it: karma.fund(it, amount * 9, commons=False, key=key),
            ),
            ([("owner", "commons", amount)], lambda it: karma.fund(it, amount, commons=True, key=key)),
            ([("operational", "costs", amount * 4)], lambda it: karma.pay_cost(it, amount * 4, "rent", key)),
            (sorted(pay), lambda it: karma.ship(it, key, amount * 100, nicks)),
        ]
        self._ordered, action = self.random.choice(choices if self.balances else choices[:2])
        for _ in range(self.random.randint(1, 2)):  # The second is a retry.
            self.fleet.act(action)

    def owner_offers_pay(self):
        cast.owner_delegates(self.fleet, value=self.random.choice([70, 1_000, 9_000]))

    def agent_spends(self):
        nick, peer = self.random.sample(list(self.record.home_rooms), 2)
        held = self.balances[_purse(nick)]
        terms = {"amount": self.random.choice([3, 3, held // 2, held, held + 1, -3]), "purpose": "thanks"}
        order = self.random.choice(
            [
                {"do": "spend", "on": self.random.choice(["projects", "charity", "heir", "costs"]), **terms},
                {"do": "gift", "to": peer, **terms},
                {"do": "gift", "to": peer, "when": cast.some_id(self.fleet), "by": "20h", **terms},
                {"do": "will", "shares": [["heir", 60], [peer, 33], ["commons", 7]]},
            ]
        )
        room, text = self.record.home_rooms[nick], f"/karma {json.dumps(order)}"
        if self.random.random() < 0.15:
            self.rooms.append(room, f"09:00 < {nick}> {text}\n".encode())
        else:
            self.rooms.say(room, nick, text)

    def _current(self, nick):
        """By the retirements that are in the journal so far."""
        return self._current(self.heirs[nick.lower()]) if nick.lower() in self.heirs else nick.lower()

    def _once(self, what, data):
        require("karma", what not in self.counted, f"{what} counted twice", data)
        self.counted.add(what)

    def event(self, kind, id, data):
        if kind == "retired":
            self.heirs[data["agent"].lower()] = data["heir"]
        elif kind == "opened" and data.get("value"):
            require("karma", data["value"] == self.record.wish_in(data["request"]).value, "it has another value", data)
            self.values[id] = data["value"]
        elif kind == "karma_moved":
            moves = sorted((move["source"], move["to"], move["amount"]) for move in data.get("moves", ()))
            require("karma", moves == self._due(data, moves), "nobody ordered or earned these moves", data)
            for source, to, amount in moves:
                self.balances.update({source: -amount, to: amount})
                is_covered = source == "owner" or self.balances[source] >= 0
                require("karma", amount > 0 and is_covered, f"{source} or {to} went below nothing", data)

    def _due(self, data, moves):
        """The moves that an event of this kind should hold."""
        match data["why"]:
            case "shipped" if data["about"] in self.record.work:
                self._once(data["about"], data)
                return self._pay_for(self.record.work[data["about"]])
            case "funded" | "cost" | "shipped":
                self._once(f"step {self.fleet.steps}", data)
                return self._ordered
            case "grant":
                self._once(purse := moves[0][1], data)
                return purse not in map(_purse, self.record.heirs.values()) and [("commons", purse, _GRANT)]
            case "spent" | "gift":
                return self._order(data, moves[0][1])
            case "gift_released" | "gift_returned":
                giver, order = self.gifts.pop(moves[0][0])
                is_released = data["why"] == "gift_released"
                require("karma", not is_released or self.record.outcome_of(order["when"]) == "done", "not done", data)
                return [(moves[0][0], _purse(self._current(order["to"] if is_released else giver)), order["amount"])]
            case "bequest":
                elder = moves[0][0]
                is_whole = sum(amount for source, _, amount in moves if source == elder) == self.balances[elder]
                return elder[1:] in self.heirs and is_whole and [move for move in moves if move[0] == elder]

    def _pay_for(self, work):
        team = sorted({self._current(nick) for nick in (work.agent, *work.spoke_before)})
        share = self.values[work.id] * _PERCENT // 100 // len(team)
        return work.outcome == "done" and [("operational", _purse(nick), share) for nick in team]

    def _order(self, data, paid_to):
        copies = self.record.copies_of(data["message"])
        require("karma", copies, "karma was spent on a line that its speaker never posted", data)
        self._once(copies[0].nonce, data)
        nick, order = copies[0].nick, json.loads(copies[0].text.removeprefix("/karma "))
        if "when" in order and paid_to.startswith("#"):
            self.gifts[paid_to] = nick, order
            return [(_purse(nick), paid_to, order["amount"])]
        is_allowed = order.get("on") != "costs" and "when" not in order
        return is_allowed and [(_purse(nick), order.get("on") or _purse(order["to"]), order["amount"])]

    def stepped(self):
        self._ordered = None

    def has_a_timer(self):
        return bool(self.gifts)

    def at_rest(self):
        book = read_book(self.fleet.overseer.journal)
        require("karma", book.balances == self.balances, "the book is not the sum of its moves", book.balances)
        for id in self.values.keys() - self.counted:
            owed = sum(amount for *_, amount in self._pay_for(self.record.work[id]) or ())
            require("karma", not owed or owed > self.balances["operational"], f"{id} is done and unpaid")
        for _, order in self.gifts.values():
            require("karma", not self.record.outcome_of(order["when"]), "a gift is held for work that ended", order)
        require("karma", not any(self.balances[f"@{elder}"] for elder in self.heirs), "an elder keeps its estate")
