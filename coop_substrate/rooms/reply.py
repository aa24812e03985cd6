"""Compose an agent's reply on an assignment, and find the room to post it in."""

import mmap
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, POSTMAN, nearest, same
from coop_substrate.protocol.grammar import AGENT_VERBS, TAG, pause_end, tagged
from coop_substrate.protocol.lifecycle import OPEN, Role, State, Verb, next_state, next_taker, role_of
from coop_substrate.protocol.records import CloseRecord, TermsRecord, read_record
from coop_substrate.protocol.result_files import ResultFile, with_files
from coop_substrate.rooms.folder import RoomFolder, rooms_of
from coop_substrate.rooms.interface import Message
from coop_substrate.rooms.parse import LineParser
from coop_substrate.roster.generations import forebears
from coop_substrate.roster.members import visible_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system import clock
from coop_substrate.system.files import open_plain


def check_tag(text: str) -> str:
    """Normalise an assignment id, or raise Refusal if `text` is not one."""
    tag = text.strip().strip("[]").lower()
    if not re.fullmatch(TAG, tag):
        raise Refusal("unknown_id", f'"{text[:40]}" is not an assignment id. Ids look like a-7.')
    return tag


def reply_text(tag: str, status: str, body: str, files: Sequence[ResultFile] = ()) -> str:
    """Validate a reply and format it as a tagged line to the overseer."""
    verb = status.lower().rstrip(":")
    if verb not in AGENT_VERBS:
        raise Refusal(
            "bad_status",
            f'"{status[:40]}" is not a status.{nearest(verb, AGENT_VERBS)} Use one of: {", ".join(AGENT_VERBS)}.',
        )
    if verb == "blocked" and not body.strip():
        raise Refusal("empty_text", f'Say what you need: coop reply {tag} blocked "your question"')
    if verb == "reject" and not body.strip():
        raise Refusal("empty_text", f'Say what has to change: coop reply {tag} reject "your remarks"')
    body = _with_iso_end(tag, body) if verb == "paused" else body
    return tagged(OVERSEER, check_tag(tag), verb, with_files(body, files))


def _with_iso_end(tag: str, body: str) -> str:
    """Rewrite a pause such as "until 5pm, why" or "for 2 hours, why" with an ISO time, which every reader takes alike.

    The words are read in this host's timezone. Raises Refusal if they name no time to come.
    """
    from coop_substrate.formats.time_phrases import UnclearTime
    from coop_substrate.formats.times import parse_future, read_iso

    if read_iso(pause_end(body)):
        return body
    doubt = ""
    if opening := re.match(r"(?i)\s*(?:(until|till)|for)\s", body):
        zone, words = clock.local_zone(), body[opening.end() :]
        ends = [mark.start() for mark in re.finditer(r"[,;\n]|[:.]\s| [-\u2013\u2014(]", words[:80])] + [len(words)]
        for end in reversed(ends):  # The longest first, since "jan 5, 9am" has a comma of its own.
            try:
                when = f"{'until' if opening[1] else 'in'} {words[:end]}"
                moment = parse_future(when, clock.now(), zone, in_sentence=True)
                return f"until {moment.astimezone(zone).isoformat(timespec='seconds')}{words[end:]}"
            except UnclearTime as unclear:
                doubt = f" {unclear.reason}"
                break
            except Refusal:
                continue
    example = f'coop reply {tag} paused "until tomorrow 9am, waiting for the bank"'
    raise Refusal("bad_time", f"A pause needs its end.{doubt} For example: {example}")


class Request:
    """How an assignment stands by the lines of one room, from its latest request on."""

    def __init__(self, folder: RoomFolder, message: Message, terms: TermsRecord) -> None:
        self.folder = folder
        self.text = message.said.body
        self.terms = terms
        self.assignee = "".join(message.said.mentions[:1])  # For a team's request: who has taken it, if anyone has.
        self.is_team_request = terms.team or not self.assignee
        self.declined = frozenset(terms.declined)
        self.state = State(terms.state) if terms.state in OPEN else State.WORKING if self.assignee else State.UNCLAIMED

    def take(self, nick: str, verb: str, body: str, room: str) -> None:
        """Apply a line on this assignment. `nick` is in lower case."""
        role = role_of(nick, self.assignee, is_team_request=self.is_team_request, declined=self.declined)
        said = self.terms.verb_of(verb, body)
        following = next_state(
            self.state, Role.OVERSEER if nick == OVERSEER else role, said, same(room, self.folder.name)
        )
        if isinstance(following, State):
            self.state = following
            if self.is_team_request and nick != OVERSEER:
                self.assignee, self.declined = next_taker(self.assignee, self.declined, nick, verb)


def room_of_request(root: Root, nick: str, tag: str) -> RoomFolder | None:
    """Find the room where `nick`, or its team, was given this request. Refuse if it is somebody else's."""
    if not (request := latest_request(root, nick, tag)):
        return None
    if request.assignee not in ("", nick.lower()):
        raise Refusal("not_yours", f"{tag} is {request.assignee}'s, not {nick}'s. Nothing was sent.")
    if nick.lower() in request.declined:
        raise Refusal("not_yours", f"{nick} has declined {tag}, which left it to the others. Nothing was sent.")
    return request.folder


def latest_request(root: Root, nick: str, tag: str) -> Request | None:
    """Find the latest request for an assignment in the agent's rooms. Its forebears' lines count as its own."""
    roster, me = visible_roster(root), nick.lower()
    own_names = dict.fromkeys((elder.lower() for elder in forebears(root, nick)), me)
    bystanders, requests = {POSTMAN, roster.owner.lower() if roster else POSTMAN}, []
    for folder in rooms_of(root, nick):
        with (
            suppress(OSError, ValueError),  # ValueError: the log is empty.
            open(open_plain(folder.log), "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log,
        ):
            requests += _replay(LineParser(root, roster, folder, folder.id()), folder, log, tag, own_names, bystanders)

    def recency(request: Request) -> tuple[int, bool, float]:
        """Order by revision. An old room's requests have none, so there the log that changed last has to do."""
        return request.terms.revision, request.assignee in ("", me), os.stat(request.folder.log).st_mtime

    return max(requests, key=recency, default=None)


def _replay(
    parser: LineParser, folder: RoomFolder, log: mmap.mmap, tag: str, own_names: dict[str, str], bystanders: set[str]
) -> list[Request]:
    """Return the room's last request for `tag`, if it has one, with the lines since applied."""
    candidates = _overseer_lines_backwards(parser, log, f" [{tag}] request: ", len(log))
    requests = ((at, line) for at, line in candidates if (line.said.tag, line.said.verb) == (tag, "request"))
    start, message = next(requests, (0, None))
    if message is None:
        return []
    terms = TermsRecord(tag)
    for _, earlier in _overseer_lines_backwards(parser, log, f'> /terms {tag} {{"request": "{message.nonce}"', start):
        if isinstance(record := read_record(earlier.text), TermsRecord):
            terms = record
            break
    request = Request(folder, message, terms)
    request.assignee = own_names.get(request.assignee, request.assignee)
    seen = set()
    for raw in _lines_with(log, tag, start):
        if (later := parser.parse(0, raw)) and later.trust != "unverified" and later.said.tag == tag:
            speaker = later.nick.lower()
            if speaker in bystanders or (later.nonce and (speaker, later.nonce) in seen):
                continue
            seen.add((speaker, later.nonce))
            is_close = speaker == OVERSEER and isinstance(read_record(later.text), CloseRecord)
            verb = Verb.CLOSED if is_close else later.said.verb
            request.take(own_names.get(speaker, speaker), verb, later.said.body, folder.name)
    return [request]


def _lines_with(log: mmap.mmap, tag: str, start: int) -> Iterator[bytes]:
    """Yield each line from `start` on that holds `[tag]`, in either letter case."""
    pattern = re.compile(rb"\[[%b%b]%b\]" % (tag[:1].encode(), tag[:1].upper().encode(), re.escape(tag[1:].encode())))
    while (found := pattern.search(log, start)) and (start := log.find(b"\n", found.end())) >= 0:
        yield log[log.rfind(b"\n", 0, found.start()) + 1 : start]


def _overseer_lines_backwards(
    parser: LineParser, log: mmap.mmap, marker: str, end: int
) -> Iterator[tuple[int, Message]]:
    """Yield the overseer's messages before `end` that contain `marker`, the last first, each with its offset."""
    while (found := log.rfind(marker.encode(), 0, end)) >= 0:
        end = log.rfind(b"\n", 0, found) + 1
        message = parser.parse(0, raw := log[end : log.find(b"\n", found)])
        # A copy of an earlier line is no new message.
        if message and message.trust != "unverified" and same(message.nick, OVERSEER) and log.rfind(raw, 0, end) < 0:
            yield end, message
