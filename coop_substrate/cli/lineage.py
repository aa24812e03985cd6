"""`coop remember`, `recall`, `diary` and `retire`: an agent's memory and its hand-off to an heir."""

from argparse import Namespace

from coop_substrate.cli.arguments import text_argument
from coop_substrate.cli.output import print_result
from coop_substrate.cli.speak import confirm, post_or_queue
from coop_substrate.formats.text import excerpt, indented
from coop_substrate.lineage import guidance, memory
from coop_substrate.lineage.memory import Note
from coop_substrate.mail import commits
from coop_substrate.rooms.folder import own_room
from coop_substrate.roster.identity import find_member
from coop_substrate.roster.members import visible_roster

MOST_RECALLED = 20


def remember(arguments: Namespace) -> None:
    root, nick = find_member()
    summary, detail = text_argument(arguments.summary), text_argument(" ".join(arguments.text))
    if arguments.team:
        path = guidance.add_calibration(root, nick, f"{summary} {detail}".strip())
        commits.record(root, nick, "bank a calibration")
    else:
        path = memory.remember(root, nick, summary, detail, arguments.name)
    print_result(arguments, path, path=path)


def recall(arguments: Namespace) -> None:
    root, nick = find_member()
    if not (words := " ".join(arguments.text).casefold().replace("[[", "").replace("]]", "").split()):
        lines = memory.index(root, nick)
        print_result(arguments, "\n".join(lines) or "You have remembered nothing yet.", index=lines)
        return
    everything = [*memory.notes(root, nick), *(Note("the team's", line, []) for line in guidance.calibrations(root))]
    found = [
        note
        for note in everything
        if all(word in f"{note.path.rpartition('/')[2]} {note.text}".casefold() for word in words)
    ]
    shown = [indented(f"{note.path}\n{excerpt(note.text, 20_000)}") for note in found[:MOST_RECALLED]]
    shown += [f"{len(found) - MOST_RECALLED} more match. Add a word."] if len(found) > MOST_RECALLED else []
    nothing = f"None of {len(everything)} memories, diary days and calibrations holds all of those words."
    print_result(arguments, "\n\n".join(shown) or nothing, notes=[note._asdict() for note in found])


def diary(arguments: Namespace) -> None:
    root, nick = find_member()
    path = memory.write_diary(root, nick, text_argument(" ".join(arguments.text)))
    print_result(arguments, path, path=path)


def retire(arguments: Namespace) -> None:
    root, nick = find_member()
    letter = text_argument(" ".join(arguments.text))
    memory.check_note(letter, "hand-off letter")
    roster = visible_roster(root)
    room = own_room(root, nick, roster.active_agent(nick).room if roster else "")
    memory.write_diary(root, nick, letter, ", on retiring")
    with memory.open_lineage(root, nick) as lineage:
        lineage.write(memory.LETTER, letter.strip() + "\n")
    said = "Asked ({place}). Your heir is made when this turn ends, and takes over what is open."
    confirm(arguments, room, post_or_queue(root, room, nick, "/retire"), said)
