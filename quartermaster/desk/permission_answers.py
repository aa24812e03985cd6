"""Recognise the owner's answer to a permission request in a plain message. No model takes part, whatever the brain.

An answer names its request ("allow p-1"), replies to its notice, or is a bare word straight after that notice. The
last two allow a call only if the notice showed it whole.
"""

import re
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from quartermaster.desk.brains.intents import named_agents, yes_or_no
from quartermaster.desk.brains.options import call
from quartermaster.desk.owner_view import OwnerView
from quartermaster.journal.events import OwnerTold
from quartermaster.ledger import permission_text, permissions
from quartermaster.ledger.permissions import Permission
from quartermaster.overseer import Overseer

_ID = r"(?<![\w-])p-[0-9]{1,18}(?![\w-])"
_OTHER_ID = r"(?i)\b[aq]-[0-9]"
_ALWAYS = r"(?:yes )?(?:always(?: allow)?|allow (?:--)?always|allow always=true)"
_ONCE = r"(?:yes )?(?:allow|approve)(?: it| once)?|yes"
_DENIAL = r"(?is)(?:please )?(deny|no)\b(?: it\b)?([\s,.:;!-]*)(because\b)?\s*(.*)"
_MOST_READ = 5_000
_MOST_WORDS_BEFORE_ID = 3


def recognise(overseer: Overseer, view: OwnerView) -> dict[str, Any] | None:
    """Return the call that the message makes on a permission request, or None if it is about something else.

    Raises Refusal for words about a request that are not a clear answer to it. Call it inside a transaction.
    """
    text = re.sub(rf"(?i)\A@{OVERSEER}[,:]?\s*", "", view.text[:_MOST_READ].strip()).removeprefix("/")
    if named := re.search(_ID, text, re.IGNORECASE):
        return _recognise_named(overseer, view, text, named)
    return _recognise_reply(overseer, view, text) if view.is_reply else _recognise_bare_answer(overseer, view, text)


def _recognise_named(overseer: Overseer, view: OwnerView, text: str, id: re.Match[str]) -> dict[str, Any] | None:
    """Read a message that names a request near its start. One that is for an agent, or about other work, is left."""
    before, after = text[: id.start()], text[id.end() :]
    if len(before.split()) > _MOST_WORDS_BEFORE_ID:
        return None
    if answer := _read_answer(f"{before.rstrip()} {after.lstrip(' :')}".strip(), is_addressed=True):
        permission = permissions.get(overseer, id[0])
        return _call(permission, answer, view.version_of_permission(permission))
    is_about_more = re.search(_OTHER_ID, text) or named_agents(text, overseer.roster.agents)
    if not is_about_more and (meant := permissions.find(overseer.journal, id[0])):
        raise _not_an_answer(overseer, meant)
    return None


def _read_answer(words: str, *, is_addressed: bool) -> dict[str, Any] | None:
    """Read words as an answer. Unless they are addressed to a request, "no problem" is not a denial."""
    plain = " ".join(word for word in re.split(r"[\s,.!]+", words.lower()) if word not in ("", "please"))
    if re.fullmatch(_ALWAYS, plain):
        return call("allow", always=True)
    if re.fullmatch(_ONCE, plain):
        return call("allow")
    if denial := re.fullmatch(_DENIAL, words):
        verb, gap, because, reason = denial.groups()
        if not reason or because or is_addressed or (gap.strip() and verb.lower() == "no"):
            return call("deny", reason=reason)
    return None


def _call(permission: Permission, answer: dict[str, Any], version: str) -> dict[str, Any]:
    return call(answer["action"], **answer["arguments"], id=permission.id, if_version=version)


def _recognise_reply(overseer: Overseer, view: OwnerView, text: str) -> dict[str, Any] | None:
    ids = list(view.replied_to)
    if len(ids) != 1 or not permissions.is_id(ids[0]) or re.search(_OTHER_ID, text):
        return None
    permission = permissions.get(overseer, ids[0])
    if not (answer := _read_answer(text, is_addressed=True)):
        raise _not_an_answer(overseer, permission)
    _check_shown_whole(overseer, permission, answer, view.line_replied_to.text if view.line_replied_to else "")
    return _call(permission, answer, view.replied_to[permission.id])


def _recognise_bare_answer(overseer: Overseer, view: OwnerView, text: str) -> dict[str, Any] | None:
    answer = _read_answer(text, is_addressed=False)
    last = view.last_shown_as_waiting() if answer or yes_or_no(text) else None
    if not last or not all(map(permissions.is_id, last[1].waiting)):
        return None
    seq, shown = last
    permission, waiting = permissions.get(overseer, shown.waiting[-1]), permissions.pending(overseer)
    said_last = next(view.said_above())
    is_straight_after = said_last.seq == seq and isinstance(said_last.data, OwnerTold)
    if not (is_straight_after or permission in waiting):
        return None
    above = next(view.overseer_lines_above(), None)
    is_above = above is not None and above.nonce == shown.nonce
    if not (answer and is_straight_after and is_above and all(other == permission for other in waiting)):
        raise _not_an_answer(overseer, *(waiting or [permission]))
    _check_shown_whole(overseer, permission, answer, above.text if above else "")
    return _call(permission, answer, shown.versions[permission.id])


def _check_shown_whole(overseer: Overseer, permission: Permission, answer: dict[str, Any], line: str) -> None:
    id, is_pending = permission.id, permissions.state_of(overseer, permission) == permissions.PENDING
    if answer["action"] == "allow" and is_pending and permission_text.in_full(permission.asked) not in line:
        raise Refusal(
            "not_shown",
            f'{id} was not shown whole, so nothing is allowed. Read it with `qm show {id}`, then say "allow {id}".',
        )


def _not_an_answer(overseer: Overseer, *candidates: Permission) -> Refusal:
    """Build the refusal that shows some requests, and says how to answer each."""
    lines = ["I took that as no answer, so nothing is allowed."]
    for permission in candidates[-5:]:
        id, asked = permission.id, permission.asked
        is_pending = permissions.state_of(overseer, permission) == permissions.PENDING
        lines.append(permission_text.for_a_notice(asked))
        stands = permission_text.how_it_stands(overseer, permission)
        lines.append(f'To answer it, say "allow {id}" or "deny {id}".' if is_pending else f"It {stands}.")
    return Refusal("ambiguous_name", "\n".join(lines))
