"""Keep an agent's task file in step with the state of its assignment."""

import os

from coop_substrate.protocol.grammar import AGENT_VERBS, WORK, ParsedLine
from coop_substrate.protocol.lifecycle import ASSIGNED, Role, State, next_state, verb_of
from coop_substrate.rooms.reply import latest_request
from coop_substrate.roster.paths import Root


def _can_matter(root: Root, nick: str, said: ParsedLine) -> bool:
    return said.verb == "ack" or os.path.isdir(os.path.join(root.mail, nick.lower(), "issues"))


def sync_task_after_reply(root: Root, nick: str, said: ParsedLine, room: str) -> None:
    """Update the agent's task for a reply that it has just posted or queued in `room`. Raise Refusal or OSError."""
    if said.verb not in AGENT_VERBS or not _can_matter(root, nick, said):
        return
    if request := latest_request(root, nick, said.tag):
        request.take(nick.lower(), said.verb, said.body, room)  # If the room has it already, this changes nothing.
        sync_task(root, nick, said, request.state if request.assignee == nick.lower() else State.UNASKED)
    elif isinstance(state := next_state(State.WORKING, Role.ASSIGNEE, verb_of(said.verb)), State):
        sync_task(root, nick, said, state)


def sync_task(root: Root, nick: str, said: ParsedLine, state: State, *, hurried: bool = False) -> None:
    """Move the agent's task to match the state that a line has left its assignment in. An `ack` opens one.

    Raise Refusal or OSError. A `hurried` caller waits only briefly for the folder's lock.
    """
    if not _can_matter(root, nick, said):
        return
    from coop_substrate.mail import commits, tasks  # Most replies get no further than the line above.

    with tasks.own_folder(root, nick, hurried=hurried) as own:
        queue, live = tasks.Queue(root, nick, own), tasks.read_queue(root, nick, ("open", "blocked"))
        task = next((task for task in live if task.document.get("assignment").lower() == said.tag), None)
        if task is None and said.verb == "ack" and state in ASSIGNED:
            request = latest_request(root, nick, said.tag)
            text, source = (request.text, f"rooms/{request.folder.name}/chat-log.md") if request else ("", "")
            sections = {"What needs doing": text, "How I'll approach it": said.body}
            task = queue.add(text.strip().partition("\n")[0] or said.tag, sections, source=source, assignment=said.tag)
        elif task is None:
            return
        elif state not in ASSIGNED:
            task.document.set("outcome", said.verb)
            task = queue.close(task, f"{said.verb}: {said.body}" if said.body else said.verb)
        elif state is State.BLOCKED and said.verb == "blocked":
            task = queue.block(task, said.body or "the owner")
        elif state is not State.BLOCKED and task.state == "blocked" and said.verb in (*AGENT_VERBS, *WORK):
            task = queue.unblock(task, said.body)
        else:
            return
    commits.record(root, nick, f"{said.verb} {said.tag}: {task.name}", hurried=hurried)
