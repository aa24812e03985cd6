"""The first seven rules, as comparisons of the journal and the tools' answers with the record."""

import re
from datetime import datetime, timedelta

from simulation.record import LAST_WORDS, OVERSEER, OWNER, POSTMAN, TEAM, VERDICTS, WORDS, Work, require

moment = datetime.fromisoformat


def check_event(record, kind, id, data):
    """An event that opens, closes, moves or resets anything must rest on lines that were really posted."""
    if kind not in _RULE_OF:
        return
    rule, check = _RULE_OF[kind]
    copies = record.copies_of(data["message"])
    require(rule, copies, f"{id} was {kind} on a line that its speaker never posted", data)
    require(1, (kind == "opened") != (id in record.work), f"{id} was {kind}, but not opened exactly once", data)
    work = record.work.get(id)
    if work:
        require(rule, kind != "closed" or not work.outcome, f"{id} was closed twice", data)
        if kind == "heard":
            require(3, copies[-1].nonce not in work.cited, f"one line was heard twice on {id}", data)
        work.cited.add(copies[-1].nonce)
    if not (work and work.outcome):
        check(record, work or id, copies, data)


def _opened(record, id, copies, data):
    line, wish = copies[0], record.wish_of(id, copies[0].text)
    require(1, (line.nick, line.tag, line.verb) == (OVERSEER, id, "request"), f"{id} cites no request", line)
    require(1, wish.id in (None, id) or wish.repeats, f"one request opened both {wish.id} and {id}", line)
    meant, room = record.address_of(wish.name) or (None, None)
    is_meant = (record.current(meant), room) == (record.current(line.to), line.room)
    # The name of a room that is down to one agent is that agent's.
    is_meant |= wish.name == line.room == TEAM and TEAM in record.removed.values()
    is_meant |= (id, record.current(line.to)) in {(one, record.current(nick)) for one, nick in record.orders}
    is_passed_on = data.get("recovered") and line is not record.requests[id][0]
    require(5, is_meant or is_passed_on, f"{id} went astray", wish, line)
    require(5, (line.to, line.room) == (data.get("agent", ""), data["room"]), f"{id} is recorded astray", data, line)
    # A restored journal may have lost a plain request's normal, or terms whose line the room has lost.
    normal, check = (None, data.get("check")) if data.get("recovered") else (wish.normal_minutes, wish.check)
    require(1, record.restores or not data.get("recovered"), f"{id} lost its terms", data)
    at = moment(data["message"]["at"])
    earliest = min(min(one.stamped_at, *one.read_at) for one in copies if one.read_at)
    require(3, earliest <= at <= moment(data["message"]["seen_at"]), f"{id} opened at the wrong time", data, line)
    wish.id, record.work[id] = id, Work(id, line, line.to, line.room, at, not line.to, normal, bool(check), wish)


def _take_word(record, rule, work, copies, data):
    line, seen_at = copies[0], moment(data["message"]["seen_at"])
    require(
        rule,
        line.nick in (work.agent, *work.forebears),
        f"{work.id} took the word of somebody else than its agent",
        work,
        line,
    )
    is_a_word = line.verb in ("", *WORDS, *VERDICTS) and line.tag in ("", work.id)
    require(rule, is_a_word, f"that is no word on {work.id}", line)
    asked = [one for one in record.requests[work.id] if one.room == line.room and one.order < line.order]
    require(rule, asked, f"{work.id} took a word from before its request, or from another room", line)
    require(3, seen_at in line.read_at, "a word is dated by a reading that never was", data, line)
    at = min(max(line.stamped_at, work.opened_at), seen_at)
    work.heard_at, work.has_spoken = max(at, work.heard_at or at), True


def _heard(record, work, copies, data):
    _take_word(record, 3, work, copies, data)


def _closed(record, work, copies, data):
    line, outcome = copies[0], data["outcome"]
    if outcome == "cancelled":
        wholes = "|".join(filter(None, [work.id, work.wish.goal, *record.ancestors_of(work.id)]))
        asks_for_it = re.match(rf"(/?cancel |/(ruling|reviewer) \S+ \S+ cancels=)({wholes})\b", line.text)
        require(2, line.nick == OWNER and asks_for_it, f"the owner never cancelled {work.id}", line)
    else:
        if not work.agent and outcome == "declined":
            team = {nick for nick, room in record.home_rooms.items() if room == TEAM}
            require(2, team <= work.declined | {line.nick}, f"not all have declined {work.id}", work, line)
            work.agent = line.nick
        require(2, outcome in LAST_WORDS, f"{work.id} was closed on a word that ends nothing", line)
        judged = not line.verb and data.get("judged_by")
        work.verdict = line.verb if line.verb in VERDICTS else None
        is_said = outcome == ("done" if work.verdict else line.verb)
        require(2, is_said or judged, f"{work.id} ended {outcome}, which nobody said", line)
        _take_word(record, 2, work, copies, data)
    work.outcome = outcome


def _claimed(record, work, copies, data):
    line = copies[0]
    is_free = work.is_teams and not work.agent and line.nick not in work.declined
    claims = line.tag == work.id and line.verb in ("claimed", *WORDS, *VERDICTS) and line.room == work.room
    require(2, is_free and claims, f"{work.id} changed hands with no claim to it", work, line)
    work.agent, work.changes = line.nick, work.changes + 1
    work.cited.discard(line.nonce)  # The same line is also its first word.


def _released(record, work, copies, data):
    line = copies[0]
    require(2, work.is_teams and (line.tag, line.verb) == (work.id, "declined"), f"nobody declined {work.id}", line)
    work.declined.add(line.nick)
    if line.nick == work.agent:
        work.agent, work.changes, work.has_spoken = "", work.changes + 1, False


def _handed_over(record, work, copies, data):
    line, to = copies[0], data["agent"]
    is_asked = (line.nick, line.verb, line.to) == (OVERSEER, "request", to)
    if data["why"] == "retirement":
        is_heir = work.agent in record.heirs and record.current(work.agent) == record.current(to)
        require("heirs", is_heir and (is_asked or line.nick == POSTMAN), f"{to} is not its agent's heir", work, line)
        work.agent, work.forebears = to, (*work.forebears, work.agent)
        return
    orders = [one for one in record.orders if (one[0], record.current(one[1])) == (work.id, record.current(to))]
    is_read_again = record.restores and line.nonce in record.rightly_asked
    # A restored journal may have lost that the owner's latest order was carried out, and carry it out again.
    ordered = [
        one.text.split()[2]
        for one in record.lines
        if one.nick == OWNER and one.text.startswith(f"/reassign {work.id} ")
    ]
    is_done_again = record.restores and ordered and record.current(ordered[-1]) == record.current(to)
    require(2, orders or is_read_again or is_done_again, f"{work.id} went to {to} without the owner's word", work, line)
    require(1, is_asked, "it was never asked", line)
    require(2, not is_read_again or line.order > work.asked.order, f"{work.id} went back to an earlier agent", line)
    if orders and not is_read_again:
        record.orders.remove(orders[0])
    work.spoke_before += (work.agent,) * work.has_spoken
    work.has_spoken, work.forebears = False, ()
    work.agent, work.is_teams, work.changes = line.to, False, work.changes + 1


def _restated(record, work, copies, data):
    if copies[0].to == work.agent or work.is_teams:
        work.room, work.asked = copies[0].room, copies[0]
        record.rightly_asked.add(copies[0].nonce)


_RULE_OF = {
    "opened": (1, _opened),
    "restated": (1, _restated),
    "closed": (2, _closed),
    "claimed": (2, _claimed),
    "released": (2, _released),
    "handed_over": (2, _handed_over),
    "heard": (3, _heard),
    "delegated": (3, _heard),
}


def check_nothing_is_missed(record, rooms_read):
    """What stands in a room that was just read to its end is in the ledger."""
    for id in record.requests.keys() - record.work.keys():
        for line in record.requests[id]:
            require(1, not (line.room in rooms_read and record.still_stands(line)), f"{id} never opened", line)
    waiting = []
    for line, work, changes in record.owed:
        if line.room not in rooms_read:
            waiting.append((line, work, changes))
        elif record.still_stands(line) and work.changes == changes and not (work.outcome or line.nick in work.declined):
            require(3, line.nonce in work.cited, "a word was not heard", work, line)
            closes = (
                ("failed",) if work.has_check else ("failed", *VERDICTS, *(() if work.wish.review_of else ("done",)))
            )
            require(2, line.verb not in closes, "a last word closed nothing", work, line)
    record.owed = waiting


def check_listing(record, listing, now, rooms):
    """`rooms` knows what was read and what was refused while the listing was made."""
    still_open, bound, rows = record.open_work(), listing["bound"], listing["open"]
    for row in rows:
        require(1, row["id"] in record.work, "an assignment is listed that was never asked", row)
        work = record.work[row["id"]]
        require(2, (row["agent"] or "", None) == (work.agent, work.outcome), "it is listed wrongly", row, work)
        require(5, row["room"] == work.room, "it is looked for in a room that its agent was not asked in", row, work)
        require(4, row["observed"] == (work.room in rooms.read_to_end), "record and sight are confused", row)
        _check_silence(record, work, row, now)
    named = {trouble["room"] for trouble in listing["unreachable"]}
    require(4, named == rooms.refused, "the rooms that could not be read are not named", named, rooms.refused)
    require(4, listing["total_open"] == len(still_open), "total_open is untrue", listing["total_open"], still_open)
    hidden = len(still_open) - len(rows)
    require(4, hidden == bound["rows_omitted"] + bound["assignments_unseen"], f"{hidden} rows are hidden", bound)
    require(4, not (hidden and bound["complete"]), "a short list says that it is complete", bound)
    if not still_open:
        which = "Nothing is open" if record.work else "Nothing has been delegated"
        require(4, which in bound["note"], "an empty list does not say which empty it is", bound)


def _check_silence(record, work, row, now):
    silence, normal = max(timedelta(), work.silence(now)), row["expect_minutes"]
    require(3, row["silent_for_minutes"] == silence // timedelta(minutes=1), f"it is silent for {silence}", row, work)
    given = work.normal_minutes
    require(3, given in (None, normal), "it has another normal than was given", row)
    if record.current(work.agent) in record.removed or work.agent in record.removed:
        require(8, row["turn"] == "owner", "it is left with an agent that has been removed", row)
    elif row["overdue"]:
        require(3, normal and silence > timedelta(minutes=normal), "it is overdue against no normal", row)
    elif given and work.agent and not (work.changes or work.has_check) and work.id not in record.ever_held:
        # A restored journal may find that the room has ended work for which it has no close. That is the owner's.
        is_the_owners = record.restores and row["state"] == "stalled"
        is_in_time = min(silence, now - work.opened_at) <= timedelta(minutes=given)
        require(3, is_in_time or is_the_owners, "it should be overdue", row, work)


def check_post(line):
    if line.nick == OVERSEER and line.room != "desk":
        verbs = ("request", "amend", "answer", "chase", "cancel", "handover", "child")
        is_owed = line.tag.startswith(("q-", "k-"))  # The end of a question, or the receipt for an order.
        wakes_nobody = (line.verb == "closed" and not line.to) or re.match(
            r"(/(terms|priority|awaited|hold) a-\d+|/open) \{", line.text
        )
        require(7, line.verb in verbs or is_owed or wakes_nobody, "the overseer made small talk with an agent", line)
