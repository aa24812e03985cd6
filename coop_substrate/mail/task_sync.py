"""Keep an agent's task in step with what it says on an assignment."""

import os

from coop_substrate.protocol.grammar import AGENT_VERBS, ParsedLine
from coop_substrate.roster.paths import Root

_ENDINGS = ("done", "failed", "declined", "cancel", "handover")


def sync_task(root: Root, nick: str, said: ParsedLine) -> str:
    """Update the agent's task for one of its replies: `ack` opens it, and later verbs change its state.

    Return the task's path if it changed. Raise Refusal or OSError.
    """
    has_queue = os.path.isdir(os.path.join(root.mail, nick.lower(), "issues"))
    if said.verb != "ack" and not (has_queue and said.verb in (*AGENT_VERBS, *_ENDINGS)):
        return ""
    # Imported here, since most replies get no further than the line above.
    from coop_substrate.mail import commits, tasks
    from coop_substrate.rooms.reply import request_text

    with tasks.own_folder(root, nick) as own:
        queue = tasks.Queue(root, nick, own)
        known = tasks.read_queue(root, nick, tasks.STATES if said.verb == "ack" else ("open", "blocked"))
        task = next(
            (candidate for candidate in known if candidate.document.get("assignment").lower() == said.tag), None
        )
        if task is None and said.verb == "ack":
            room, request = request_text(root, nick, said.tag)
            sections = {"What needs doing": request, "How I'll approach it": said.body}
            title = request.strip().partition("\n")[0] or said.tag
            task = queue.add(title, sections, source=room and f"rooms/{room}/chat-log.md", assignment=said.tag)
        elif task is None or task.state == "done":
            return ""
        elif said.verb in _ENDINGS:
            task.document.set("outcome", said.verb)
            task = queue.close(task, f"{said.verb}: {said.body}" if said.body else said.verb)
        elif said.verb == "blocked":
            task = queue.block(task, said.body or "the owner")
        elif task.state == "blocked":
            task = queue.unblock(task, said.body)
        else:
            return ""
    commits.record(root, nick, f"{said.verb} {said.tag}: {task.name}")
    return task.path
