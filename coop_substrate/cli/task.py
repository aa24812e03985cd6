"""`coop task`: manage an agent's own task queue."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from coop_substrate.cli.arguments import text_argument
from coop_substrate.cli.output import print_result
from coop_substrate.cli.parsing import TEXT_HELP, command, subcommands
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed
from coop_substrate.formats.text import one_line
from coop_substrate.mail import commits, tasks
from coop_substrate.mail.tasks import Queue, Task
from coop_substrate.roster.identity import find_member, find_nick, find_root

_TASK_HELP = "its number, its file's name, or its assignment's id"


def define(group: ArgumentParser) -> None:
    commands = subcommands(group)
    new = command(commands, "open", "task:open_", "Put a task in your queue.", 'coop task open "Index the archive"')
    new.add_argument("text", metavar="TITLE", nargs="+")
    new.add_argument("--plan", default="", metavar="TEXT", help="how you will go about it, or - to read stdin")
    new.add_argument("--priority", choices=tasks.PRIORITIES, default="normal", help=", ".join(tasks.PRIORITIES))
    new.add_argument("--effort", help="small, medium or large")
    new.add_argument("--source", metavar="PATH", help="the mail or file behind it")
    new.add_argument("--parent", metavar="TASK", help="the task that it is part of")
    for name, summary, example in (
        ("block", "Say what a task waits for.", 'coop task block 3 "the 2025 folder is missing"'),
        ("unblock", "Take a blocked task up again.", 'coop task unblock 3 "found it"'),
        ("close", "Close a task, with its outcome.", 'coop task close 3 "indexed 1,200 files"'),
    ):
        change = command(commands, name, f"task:{name}", summary, example)
        change.add_argument("task", metavar="TASK", help=_TASK_HELP)
        change.add_argument("text", metavar="TEXT", nargs="+" if name == "block" else "*", help=TEXT_HELP)
    show = command(commands, "list", "task:list_", "List open and blocked tasks.", "coop task list --team")
    show.add_argument("--all", action="store_true", help="done ones too")
    whose = show.add_mutually_exclusive_group()
    whose.add_argument("--agent", metavar="NICK", help="that agent's instead of yours")
    whose.add_argument("--team", action="store_true", help="everyone's")


def _change(arguments: Namespace, verb: str, change: Callable[[Queue, str], Task]) -> None:
    root, nick = find_member()
    text = text_argument(" ".join(arguments.text))
    with tasks.own_folder(root, nick) as own:
        task = change(Queue(root, nick, own), text)
    commits.record(root, nick, f"{verb} {task.name}")
    print_result(arguments, task.path, **task.as_json())


def open_(arguments: Namespace) -> None:
    def add(queue: Queue, title: str) -> Task:
        return queue.add(
            title,
            {"How I'll approach it": plan},
            priority=arguments.priority,
            source=arguments.source,
            estimated_effort=arguments.effort,
            parent=arguments.parent and queue.get(arguments.parent).path,
        )

    plan = text_argument(arguments.plan)
    _change(arguments, "open", add)


def block(arguments: Namespace) -> None:
    _change(arguments, "block", lambda queue, text: queue.block(queue.get(arguments.task), text))


def unblock(arguments: Namespace) -> None:
    _change(arguments, "unblock", lambda queue, text: queue.unblock(queue.get(arguments.task), text))


def close(arguments: Namespace) -> None:
    _change(arguments, "close", lambda queue, text: queue.close(queue.get(arguments.task), text))


def list_(arguments: Namespace) -> None:
    root = find_root()
    keepers = tasks.agents_with_folders(root)
    if arguments.agent and arguments.agent.lower() not in keepers:
        raise Refusal(
            "unknown_agent", f'"{arguments.agent[:60]}" keeps no queue. These do: {listed(keepers) or "none"}.'
        )
    nicks = keepers if arguments.team else [arguments.agent or find_nick()]
    states = tasks.STATES if arguments.all else ("open", "blocked")
    rows = [task.as_json() for nick in nicks for task in tasks.read_queue(root, nick, states)]
    lines = [_line(row, with_agent=arguments.team) for row in rows]
    nothing = "No task has been opened." if arguments.all else "No task is open or blocked."
    print_result(arguments, "\n".join(lines) or nothing, tasks=rows)


def _line(row: dict[str, object], *, with_agent: bool) -> str:
    notes = [row["assignment"], row["priority"] != "normal" and row["priority"], row["trouble"]]
    notes.append(row["blocked_on"] and f"on: {row['blocked_on']}")
    aside = f"  ({one_line('; '.join(map(str, filter(None, notes))), 200)})" if any(notes) else ""
    number = "---" if row["number"] is None else f"{row['number']:03}"
    return f"{str(row['agent']) + ' ' if with_agent else ''}{number} {row['state']:<8}{row['title']}{aside}"
