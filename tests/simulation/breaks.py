"""Deliberate faults in the product, each with the complaint that a part's oracle must make of it."""

import dataclasses
from collections.abc import Callable
from datetime import timedelta
from types import SimpleNamespace

from coop_substrate import inbox
from coop_substrate.inbox import threads
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster import delegation_rules
from coop_substrate.runner import turn_record
from coop_substrate.runtimes import command
from quartermaster import fold
from quartermaster.desk import answers, owner_view
from quartermaster.desk.owner_view import OwnerView
from quartermaster.dispatch import handover, request
from quartermaster.ingest import child_lines, goal_copies, goal_lines, interpret, review_orders, slash_commands
from quartermaster.ingest.outcome import PendingEvent
from quartermaster.journal import desk_projections, events
from quartermaster.karma import orders as karma_orders
from quartermaster.karma import shares
from quartermaster.karma.book import Book
from quartermaster.ledger import (
    acceptance,
    authorship,
    dead_ends,
    deferred,
    goal_status,
    owner_inbox,
    questions,
    restating,
    reviews,
    versions,
)
from quartermaster.ledger.assignments import Ledger
from quartermaster.notify import reminders
from quartermaster.tick import checks, children, rooms_in_step, tick
from quartermaster.tick import goals as tick_goals
from quartermaster.tick import schedules as tick_schedules
from quartermaster.tools import close_assignment, follow_up, proposals
from quartermaster.views import doctor


@dataclasses.dataclass
class Break:
    do: Callable
    part: str
    complaint: str
    first_seed: int  # One that catches it early. The search goes on from there, should the dice change.
    parts: list | None  # What its fleets do, if more than `part`.

    @property
    def name(self):
        return self.do.__name__


ALL = []


def breaks(part, complaint, first_seed, parts=None):
    return lambda do: ALL.append(Break(do, part, complaint, first_seed, parts))


def _nothing(*_, **__):
    return []


def wrap(patch, owner, name, wrapper):
    real = getattr(owner, name)
    patch.setattr(owner, name, lambda *given, **named: wrapper(real, *given, **named))


@breaks("gates", "somebody else than the owner", first_seed=7)
def take_an_agents_answer(patch):
    def of_a_member(real, overseer, message, said):
        entry = said.command == "answer" and slash_commands.owner_command(overseer, message, said)
        return [entry] if entry else real(overseer, message, said)

    wrap(patch, slash_commands, "member_command", of_a_member)


@breaks("gates", "never posted", first_seed=6)
def take_an_unstamped_answer(patch):
    def read(real, overseer, message):
        is_answer = "/answer" in message.text and message.nick == "sam"
        return real(overseer, message.model_copy(update={"trust": "verified"}) if is_answer else message)

    wrap(patch, interpret, "interpret", read)


@breaks("gates", "did not say", first_seed=0)
def take_any_answer_for_yes(patch):
    patch.setattr(questions.Question, "choose", lambda self, text: 0)


@breaks("gates", "bare word", first_seed=7)
def open_a_gate_on_any_bare_word(patch):
    patch.setattr(
        answers, "_last_question_shown", lambda view: f"q-{int(questions.next_id(view._overseer.journal)[2:]) - 1}"
    )
    patch.setattr(OwnerView, "may_mean_another", lambda *_, **__: False)
    patch.setattr(answers, "_is_shown_above", lambda *_: True)


@breaks("gates", "round the gate", first_seed=8)
def follow_up_through_a_gate(patch):
    patch.setattr(follow_up, "questions", SimpleNamespace(OPEN="", select=_nothing, behind_hold=_nothing))


@breaks("gates", "expired early", first_seed=1)
def expire_at_once(patch):
    patch.setattr(reminders, "REMIND_AFTER", timedelta()), patch.setattr(reminders, "EXPIRE_AFTER", timedelta())


@breaks("gates", "never put", first_seed=4)
def keep_questions_from_the_owner(patch):
    patch.setattr(reminders, "remind", _nothing)


@breaks(9, "reached another question", first_seed=13, parts=["answers"])
def keep_the_version_when_a_question_comes(patch):
    patch.setattr(versions, "OWNERS_TURN", ())


@breaks(9, "work that had changed", first_seed=12, parts=["answers"])
def keep_the_version_when_work_is_amended(patch):
    wrap(patch, versions, "_brief", lambda real, assignment, *_: real(assignment))


@breaks(9, "a reply answered another", first_seed=3, parts=["answers"])
def take_a_reply_for_a_plain_message(patch):
    patch.setattr(owner_view, "replies_to", lambda text: "")
    patch.setattr(OwnerView, "replied_to", {})


@breaks(9, "had left its asker", first_seed=5, parts=["answers"])
def keep_a_question_after_its_work_has_gone(patch):
    patch.setattr(desk_projections, "voids_questions", lambda data: False)


@breaks("chains", "was accepted", first_seed=2)
def post_held_work_at_once(patch):
    patch.setattr(deferred.DeferredRequest, "is_ready", True)


@breaks("chains", "taken for done", first_seed=2)
def take_any_ending_for_done(patch):
    patch.setattr(deferred, "PASSED", (*deferred.PASSED, *deferred.STUCK))


@breaks("chains", "still held", first_seed=5)
def hold_work_for_ever(patch):
    patch.delitem(tick._DUTIES, "(chains)")


@breaks("schedules", "stacked", first_seed=4)
def stack_on_an_open_one(patch):
    wrap(
        patch,
        tick_schedules,
        "active_schedules",
        lambda real, it: [dataclasses.replace(one, still_open=[]) for one in real(it)],
    )


@breaks("schedules", "no time due", first_seed=1)
def ask_at_every_tick(patch):
    def schedules(real, overseer):
        return [dataclasses.replace(one, next_at=overseer.now()) for one in real(overseer)]

    wrap(patch, tick_schedules, "active_schedules", schedules)


@breaks("schedules", "let a time pass", first_seed=1)
def never_ask(patch):
    patch.delitem(tick._DUTIES, "(schedules)")


@breaks("heirs", "never posted", first_seed=5)
def retire_on_an_unstamped_line(patch):
    def unverified(real, ledger, message, said):
        asked = PendingEvent(None, message.nick, events.RetirementAsked(message=message, agent=message.nick))
        return [asked] if said.command == "retire" else real(ledger, message, said)

    wrap(patch, interpret, "_from_unverified", unverified)


@breaks("heirs", "left with an elder", first_seed=6)
def leave_work_with_the_elder(patch):
    wrap(patch, slash_commands, "_retired", lambda real, *given: (entry for entry in real(*given) if not entry.stream))
    patch.setattr(handover, "needs_handover", lambda overseer, work: bool(work.ordered_to and not work.closed))


@breaks("karma", "below nothing", first_seed=2)
def spend_more_than_is_held(patch):
    patch.setattr(karma_orders, "check", lambda book, moved: moved)


@breaks("karma", "nobody ordered or earned", first_seed=3)
def pay_a_little_over(patch):
    wrap(
        patch, shares, "shipping", lambda real, book, unit, value, percent, by: real(book, unit, value, percent + 1, by)
    )


@breaks("karma", "not the sum of its moves", first_seed=3)
def grant_without_taking_from_the_commons(patch):
    def apply(real, book, event):
        real(book, event)
        for move in getattr(event.data, "moves", ()):
            book.balances[move.source] += move.amount * (move.source == "commons")

    wrap(patch, Book, "apply", apply)


@breaks("checks", "no check passed", first_seed=2)
def pass_a_failed_check(patch):
    wrap(patch, checks, "_result_of", lambda real, *given: real(*given).model_copy(update={"passed": True}))


@breaks("checks", "changed since its check", first_seed=0)
def close_on_a_stale_check(patch):
    def record(real, overseer, id, done, verdict):
        with overseer.ledger.writing():
            if verdict.passed and not overseer.ledger.get(id).closed:
                overseer.ledger.record(id, "quartermaster", events.Closed(message=done, outcome="done", checked=True))
        real(overseer, id, done, verdict)

    wrap(patch, checks, "record_result", record)


@breaks("checks", "too often", first_seed=5)
def send_it_back_for_ever(patch):
    patch.setattr(fold, "MAX_CHECK_RETRIES", 99)


@breaks("backups", "given out again", first_seed=14)
def number_by_the_journal_alone(patch):
    wrap(patch, Ledger, "next_id", lambda real, ledger, past: real(ledger, ""))


@breaks("backups", "open again", first_seed=9)
def pass_over_last_words_on_recovered_work(patch):
    def with_verb(real, snapshot, work, message, said):
        is_old = work.terms.recovered and message.at < work.terms.message.seen_at and said.verb == "done"
        for entry in real(snapshot, work, message, said):
            is_close = is_old and isinstance(entry.data, events.Closed)
            yield entry._replace(data=events.Heard(message=entry.data.message)) if is_close else entry

    wrap(patch, interpret, "_with_verb", with_verb)


@breaks("runners", "the sides disagree", first_seed=3)
def reassign_without_telling_the_first_agent(patch):
    def post_line(real, overseer, assignment, room, verb, *given, **named):
        return None if verb == "handover" else real(overseer, assignment, room, verb, *given, **named)

    wrap(patch, handover, "post_line", post_line)
    patch.setattr(restating, "add", _nothing)


@breaks("runners", "the sides disagree", first_seed=3)
def close_on_prose_without_a_line(patch):
    patch.setattr(rooms_in_step, "post_close", _nothing)
    patch.setattr(close_assignment, "post_close", _nothing)


@breaks("runners", "the sides disagree", first_seed=0, parts=["strays"])
def take_a_done_from_any_room(patch):
    wrap(patch, threads, "next_state", lambda real, state, role, verb, right_room=True: real(state, role, verb))


@breaks("runners", "had been closed|given to another|the sides disagree", first_seed=0, parts=["rewinds"])
def list_nothing_after_a_rewind(patch):
    patch.setattr(restating, "add", _nothing)
    patch.setattr(inbox, "held_through", lambda root, room: None)
    patch.setattr(rooms_in_step, "has_lost_lines", _nothing)


@breaks("runners", "without its amendment", first_seed=0, parts=["rewinds"])
def pass_over_an_amendment_in_a_restated_request(patch):
    patch.setattr(threads.ThreadTracker, "_has_missed_a_change", _nothing)


@breaks("runners", "twice|never reported as stalled", first_seed=0, parts=["wipes"])
def keep_no_spare_copy_of_a_turn(patch):
    patch.setattr(turn_record, "save_spare", _nothing)


@breaks("shortcuts", "ran again", first_seed=3)
def forget_which_work_was_skipped(patch):
    patch.setattr(threads.ThreadTracker, "_is_lost", _nothing)


@breaks("terms", "has lost its", first_seed=2)
def post_no_terms(patch):
    patch.setattr(request, "is_plain", lambda record: True)


@breaks("runners", "never reported as stalled", first_seed=3)
def keep_quiet_about_an_interrupted_job(patch):
    patch.setattr(command, "stalled_posts", _nothing)


@breaks("movers", "has no next mover", first_seed=0)
def keep_stranded_work_out_of_the_inbox(patch):
    patch.setattr(owner_inbox, "_deferred_needs", lambda snapshot: [])


@breaks("movers", "qm doctor finds nothing wrong, with", first_seed=1)
def examine_no_agent(patch):
    patch.setattr(doctor, "examine_agent", _nothing)
    patch.setattr(doctor, "without_a_mover", _nothing)
    patch.setattr(dead_ends, "dead_end_finder", lambda snapshot: _nothing)


@breaks("movers", "qm doctor finds nothing wrong, with", first_seed=2, parts=["removals"])
def keep_a_removed_agents_work_out_of_the_inbox(patch):
    patch.setattr(
        owner_inbox,
        "dead_ends",
        SimpleNamespace(
            dead_end_finder=lambda _: _nothing,
            removed_agent=_nothing,
            next_steps=_nothing,
            work_at_risk=lambda _: set(),
        ),
    )


def misjudge(patch, stage, as_stage):
    wrap(patch, acceptance, "_stage", lambda real, *given: as_stage if real(*given) == stage else real(*given))


@breaks("chains", "was accepted", first_seed=0, parts=["reviews"])
def start_what_waits_during_the_review(patch):
    misjudge(patch, acceptance.Stage.IN_REVIEW, acceptance.Stage.ACCEPTED)


@breaks("chains", "taken for done", first_seed=0, parts=["reviews"])
def take_no_verdict_for_approval(patch):
    misjudge(patch, acceptance.Stage.UNREVIEWED, acceptance.Stage.ACCEPTED)


@breaks("reviews", "nothing calls for", first_seed=0)
def send_rejected_work_back_for_ever(patch):
    patch.setattr(acceptance, "MOST_ROUNDS", 99)


@breaks("reviews", "its own work", first_seed=2)
def let_an_author_review(patch):
    patch.setattr(authorship, "is_author", _nothing)


@breaks("reviews", "asked twice", first_seed=0, parts=["relapses"])
def give_a_step_a_new_nonce_at_each_attempt(patch):
    def send(real, overseer, terms, nonce, *given, **named):
        return real(overseer, terms, new_nonce() if named.get("deferred_id") else nonce, *given, **named)

    wrap(patch, request, "send_request", send)


@breaks("reviews", "decision on .* was lost", first_seed=0, parts=["relapses"])
def forget_a_ruling_on_recovered_work(patch):
    def read(real, snapshot, message, said):
        work = snapshot.ledger.find(said.body.split()[0])
        return [] if work and work.terms.recovered else real(snapshot, message, said)

    wrap(patch, review_orders, "interpret", read)


@breaks("movers", "has no next mover", first_seed=0, parts=["reviews"])
def keep_unaccepted_work_out_of_the_inbox(patch):
    patch.setattr(reviews, "impasses", _nothing)


@breaks("movers", "has no next mover", first_seed=0, parts=["goals"])
def keep_a_goal_that_cannot_finish_out_of_the_inbox(patch):
    patch.setattr(owner_inbox, "_unfinished_need", _nothing)


@breaks("goals", "was lost", first_seed=0)
def lose_a_goal_with_the_journal(patch):
    patch.setattr(goal_copies, "take_up_lost_goals", _nothing)


@breaks("goals", "without the owner's yes", first_seed=0)
def start_a_goal_unasked(patch):
    def propose(real, context, *given, **named):
        proposed = real(context, *given, **named)
        tick_goals.start(context.overseer, proposed[0].id)
        return proposed

    wrap(patch, proposals, "propose", propose)


@breaks("goals", "too soon|is shown as done", first_seed=0)
def end_a_goal_with_steps_to_go(patch):
    patch.setattr(goal_status, "unfinished_step", lambda *_: None)


@breaks("goals", "left over", first_seed=4)
def leave_a_cancelled_goals_work_open(patch):
    def closes(real, *given):
        return [event for event in real(*given) if not isinstance(event.data, events.Closed)]

    wrap(patch, goal_lines, "closes_for", closes)


@breaks("children", "outlives a cancel", first_seed=0)
def cancel_a_parent_alone(patch):
    patch.setattr(child_lines, "_cancel_below", _nothing)


@breaks("children", "in a loop", first_seed=0)
def delegate_back_up_the_chain(patch):
    patch.setattr(delegation_rules, "check_helper", _nothing)


@breaks("movers", "has no next mover", first_seed=0, parts=["children"])
def never_wake_a_parent(patch):
    patch.setattr(children, "_report_ending", _nothing)
