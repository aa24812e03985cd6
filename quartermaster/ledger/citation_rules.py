"""Rules for what a message may be cited for. Checked before each write, and again by `qm journal verify`. Pure."""

from collections.abc import Callable, Container

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from coop_substrate.protocol.grammar import AGENT_VERBS, ALL_WORK, OBSERVATIONS, VERDICTS, ParsedLine, names_id, tags_in
from quartermaster.fold import Assignment
from quartermaster.journal.events import ReassignOrdered, StoredMessage, Terms


def _check_speaker(message: StoredMessage, nick: str, role: str) -> None:
    if not same(message.nick, nick):
        raise Refusal("wrong_sender", f"{message.place} is from {message.nick}, not from {role}, {nick}.")
    if message.trust not in ("verified", "unsigned"):
        raise Refusal(
            "unverified",
            f"{message.place} bears the name {message.nick} but no valid stamp, so anyone could have written it.",
        )


def _check_after_request(assignment: Assignment, message: StoredMessage) -> None:
    asked = [assignment.terms.message, *(sent.message for sent in assignment.sent if sent.verb == "request")]
    here = [request for request in asked if same(request.room, message.room)]
    if not here:
        raise Refusal("wrong_room", f"{message.place} is not in {assignment.room}, where {assignment.id} was asked.")
    if not message.follows(here[0]):
        raise Refusal("before_request", f"{message.place} was said before {assignment.id} was asked ({here[0].place}).")


def check_word(assignment: Assignment, message: StoredMessage) -> ParsedLine:
    """Return the parsed message, or refuse if it could not be the assignee's word on this assignment."""
    is_a_new_decline = ParsedLine(message.text).verb == "declined" and message.nick.lower() not in assignment.declined
    if not assignment.agent and not is_a_new_decline:
        raise Refusal("wrong_sender", f"Nobody has claimed {assignment.id}, so {message.place} is no word on it.")
    by_a_forebear = any(same(message.nick, elder) for elder in assignment.forebears)
    speaker = message.nick if by_a_forebear or not assignment.agent else assignment.agent
    _check_speaker(message, speaker, f"{assignment.id}'s agent")
    _check_after_request(assignment, message)
    said = ParsedLine(message.text)
    tags = [said.tag] if said.tag and said.verb else [tag for tag in tags_in(message.text) if tag.startswith("a-")]
    if said.verb in OBSERVATIONS or (said.tag == ALL_WORK and said.verb):
        raise Refusal("wrong_verb", f"{message.place} is a runner's \"{said.verb}\", which is not the agent's word.")
    if said.command:
        raise Refusal("wrong_verb", f"{message.place} is a /{said.command} line, which is not a word on any work.")
    if tags and assignment.id not in tags:
        raise Refusal("wrong_tag", f"{message.place} is about {', '.join(tags[:5])}, not {assignment.id}.")
    return said


def check_close(
    assignment: Assignment, message: StoredMessage, outcome: str, owner: str, cancelled: Container[str] = ()
) -> bool:
    """Refuse unless the message can close the assignment this way. Return True if that takes someone's judgement.

    `cancelled` has the ids of the assignments that this very message has cancelled already.
    """
    if outcome == "cancelled":
        _check_speaker(message, owner, "the owner")
        if message.trust != "verified":
            raise Refusal("unverified", f"{message.place} has no stamp, and only the owner's stamped word cancels.")
        if _cancels_the_whole(message, assignment.terms, cancelled):
            return True
        if same(message.room, assignment.terms.message.room):
            _check_after_request(assignment, message)
        if not names_id(message.text, assignment.id):
            raise Refusal("wrong_tag", f"{message.place} does not name {assignment.id}.")
        return True
    said = check_word(assignment, message)
    if said.verb in VERDICTS:  # An older release read it as prose, which is how any close but by that verdict takes it.
        return True
    if said.verb and said.verb != outcome:
        meaning = "" if said.verb in AGENT_VERBS else ", which is not an agent's verb"
        raise Refusal("wrong_verb", f'{message.place} says "{said.verb}"{meaning}. It does not say "{outcome}".')
    return not said.verb


def _cancels_the_whole(message: StoredMessage, terms: Terms, cancelled: Container[str]) -> bool:
    """Return whether the message cancels something that this work is part of: its goal, or an assignment above it."""
    said = ParsedLine(message.text)
    cancels_goal = said.command == "cancel" and said.body.partition(" ")[0].strip().lower() == terms.goal
    return cancels_goal or any(ancestor in cancelled for ancestor in terms.ancestors or ())


def check_reassign(assignment: Assignment, to: str) -> None:
    if same(assignment.agent, to):
        raise Refusal("bad_argument", f"{assignment.id} is {to}'s already. Nothing was changed.")
    if to.lower() in assignment.declined:
        raise Refusal("bad_argument", f"{to} has declined {assignment.id}, and work is opt-in. Nothing was changed.")


def pending_reassignment(assignment: Assignment, current: Callable[[str], str]) -> ReassignOrdered | None:
    """Return the owner's order to reassign this assignment, if it has yet to be carried out.

    It lapses once the named agent, or its current heir, has got the work or declined it.
    """
    order = assignment.ordered_to
    return (
        order if order and current(order.to).lower() not in (assignment.agent.lower(), *assignment.declined) else None
    )


def reopened_by(assignment: Assignment, prose: StoredMessage) -> StoredMessage | None:
    """Return any question, answer or amendment that came after this prose, so that it is not the last word."""
    since = [sent.message for sent in assignment.sent if sent.verb in ("amend", "answer")]
    since += [assignment.hold.message] if assignment.hold and assignment.hold.state == "blocked" else []
    in_its_room = [message for message in since if same(message.room, prose.room)]  # Others went to earlier agents.
    return next((message for message in reversed(in_its_room) if message.follows(prose)), None)


def may_accept_prose(work: Assignment) -> bool:
    """Return whether open work's last word is prose that nothing has overtaken. A review needs a verdict instead."""
    prose = work.last_prose
    is_last_word = prose and prose == work.last_word and not reopened_by(work, prose)
    return bool(is_last_word and not (work.closed or work.terms.review_of))
