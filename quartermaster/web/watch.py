"""The page's view of the latest turn on an assignment, which it reads on from once a second."""

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.runner.brakes import paused_nicks
from coop_substrate.runner.latest_turn import latest_turn
from coop_substrate.runtimes.activity import result_word
from quartermaster.overseer import Overseer
from quartermaster.views.activity import Entry, LogFollower, words
from quartermaster.views.watch import obstacle_to_turn
from quartermaster.web.assignment import AssignmentArguments

MAX_BYTES_READ = 300_000


class WatchArguments(AssignmentArguments):
    turn: str = ""  # With `position`, how far the page has read.
    position: int = Field(0, ge=0, le=2**40)


class TurnEntry(TypedDict):
    at: str
    kind: str
    call: str  # The id that a tool call and its result share.
    title: str  # A call's tool, or how a result ended.
    text: str


class Turn(TypedDict):
    agent: str
    turn: str  # Empty if the agent's latest turn was not on this assignment.
    position: int
    entries: list[TurnEntry]
    is_running: bool
    is_paused: bool  # The agent itself, and not the whole fleet.
    obstacle: str


def turn(overseer: Overseer, arguments: WatchArguments) -> Turn:
    """Return what is new in the agent's latest turn, if that is on this assignment."""
    root = overseer.home.coop
    with overseer.ledger.reading():
        work = overseer.ledger.get(arguments.id)
    member = overseer.roster.agent(work.agent)
    latest = latest_turn(root, member.nick)  # First, so that a turn is never shown as over without its last entries.
    entries, position = LogFollower(root, member.nick).read_from(arguments.turn, arguments.position, MAX_BYTES_READ)
    shown = str(entries[0]["turn"]) if entries and work.id in entries[0]["tags"] else ""
    return {
        "agent": member.nick,
        "turn": shown,
        "position": position,
        "entries": [_for_page(entry) for entry in entries[shown == arguments.turn :]] if shown else [],
        "is_running": bool(latest and latest.is_running and work.id in latest.status.tags),
        "is_paused": member.nick.lower() in paused_nicks(root),
        "obstacle": obstacle_to_turn(overseer, member),
    }


def _for_page(entry: Entry) -> TurnEntry:
    def field(name: str) -> str:
        return str(entry.get(name) or "")

    match kind := field("kind"):
        case "call" | "asked":
            title, text = field("tool"), field("detail")
        case "result":
            title, text = result_word(entry), field("output").strip("\n")
        case "text":
            title, text = "", field("text").strip("\n")
        case "left_out":
            title, text = "", "some of the turn is left out here"
        case _:
            title, text = "", words(entry)
    return {"at": field("at"), "kind": kind, "call": field("id"), "title": title, "text": text}
