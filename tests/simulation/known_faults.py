"""The parts that the product does not pass yet, and the work that their faults excuse in other fleets."""

from simulation.record import LAST_WORDS, OVERSEER

# No fleet draws these. Once the product passes one, take it out: it is then drawn, and excuses nothing.
NOT_YET = (
    "strays",
    "afterthoughts",
    "acceptances",
    "cancellations",
    "absences",
    "remakes",
    "successions",
    "claims",
    "wipes",
    "rewinds",
    "rollbacks",
    "terms",
    "removals",
)


def excuses(fleet, id):
    """Return whether ordinary steps have led this work into the fault of a part in NOT_YET that is switched off."""
    return any(
        part in NOT_YET and part not in fleet.chosen and has_met(fleet.record, id) for part, has_met in _SIGNS.items()
    )


def _last_word_strayed(record, id):
    return any(
        record.current(request.to) in ("", record.current(line.nick)) and request.room != line.room
        for line in record.said_on(id)
        if line.verb in LAST_WORDS and line.room != record.home_rooms.get(record.current(line.nick))
        for request in record.requests.get(id, ())
    )


def _judged_close_was_undone_or_cut_short(record, id):
    return id in record.closed_in_a_crash or record.is_close_undone(id)


def _spoke_after_done(record, id):
    is_done = False
    for line in record.said_on(id) if id in record.work and record.work[id].has_check else ():
        if line.nick == OVERSEER:
            is_done &= line.verb not in ("amend", "answer")
        elif is_done and line.verb not in ("", "done"):
            return True
        else:
            is_done |= line.verb == "done"
    return False


def _cancel_was_undone(record, id):
    return record.restores and not record.outcome_of(id) and any(line.verb == "cancel" for line in record.said_on(id))


def _stop_went_unsaid(record, id):
    if any((line.room, line.verb) == ("elders", "cancel") for line in record.said_on(id)):
        return True  # With its room away, the cancel followed the elder, and its heir never saw it.
    if not (record.restores or id in record.moved_from_a_missing_room):
        return False
    asked = None
    for line in (line for line in record.said_on(id) if line.nick == OVERSEER):
        if line.verb == "request" and asked and asked.room != line.room:
            return True
        asked = line if line.verb == "request" else None if line.verb == "handover" else asked
    return False


def _lines_went_with_their_room(record, id):
    return any(line.making != record.makings[line.room] for line in record.said_on(id))


def _retired_with_a_job_unreported(record, id):
    return record.unreported_jobs.get(id) in record.heirs


def _check_was_lost(record, id):
    work = record.work.get(id)
    return work and not work.has_check and record.wish_in(work.asked.text).check


def _cancel_missed_a_claim(record, id):
    lines = record.said_on(id)
    return any(line.verb == "cancel" and not line.to for line in lines) and any(line.nick != OVERSEER for line in lines)


_SIGNS = {
    "claims": _cancel_missed_a_claim,
    "terms": _check_was_lost,
    "successions": _retired_with_a_job_unreported,
    "strays": _last_word_strayed,
    "afterthoughts": _spoke_after_done,
    "acceptances": _judged_close_was_undone_or_cut_short,
    "cancellations": _cancel_was_undone,
    "absences": _stop_went_unsaid,
    "remakes": _lines_went_with_their_room,
}
