"""`coop init`, `coop up` and `coop postman`: create and run a coop with no overseer."""

import os
import threading
import time
from argparse import Namespace

from coop_substrate.cli.output import print_notes, print_result
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import check_new_name, listed
from coop_substrate.formats.text import counted
from coop_substrate.mail import postman
from coop_substrate.membership.enrol import create_coop
from coop_substrate.roster.identity import find_root
from coop_substrate.roster.members import load_roster
from coop_substrate.roster.paths import NOT_FOR_GIT, Root
from coop_substrate.system.files import write_atomic


def init(arguments: Namespace) -> None:
    root = Root(arguments.dir or os.environ.get("COOP_ROOT") or "coop")
    existed = os.path.exists(root.config)
    owner = load_roster(root).owner if existed else check_new_name(arguments.owner or "owner", "the owner")
    if arguments.owner not in (None, owner):
        raise Refusal("bad_argument", f"The owner of {root.path} is {owner}. Nothing was changed.")
    create_coop(root, owner)
    if not os.path.exists(ignore := os.path.join(root.path, ".gitignore")):
        write_atomic(ignore, "".join(f"{pattern}\n" for pattern in NOT_FOR_GIT))
    said = f"Made a coop in {root.path}. Write its agents into {root.config}, then run `coop up`."
    whole = f"The coop in {root.path} is whole. What it held is kept."
    print_result(arguments, whole if existed else said, root=root.path, owner=owner, created=not existed)


def up(arguments: Namespace) -> None:
    from coop_substrate.host import hosted
    from coop_substrate.runner import daemon

    root, stop = find_root(), threading.Event()
    launched = [member for member in load_roster(root).agents.values() if member.launched]
    daemon.set_up_process(stop.set)
    daemon.check_file_limit(len(launched))
    with hosted(root, "coop up", stop.set):
        daemon.log.info(
            "The coop is up in %s, with %s. Ctrl-C stops it.", root.path, counted(len(launched), "launched agent")
        )
        if programs := [member.nick for member in launched if not member.runs_a_cli]:
            daemon.log.info("Only an overseer's request or a mesh turn runs a command agent: %s.", listed(programs))
        stop.wait()
    print_result(arguments, "")


def post_round(arguments: Namespace) -> None:
    root = find_root()
    result = postman.make_round(root, roster := load_roster(root))
    if result.too_fresh:
        time.sleep(postman.MIN_AGE_SECONDS)
        later = postman.make_round(root, roster)
        result = later._replace(done=result.done + later.done)
    lines = [
        f"{letter['room']}: {letter['file']} {letter['outcome']}: {letter.get('to') or letter['reason']}"
        for letter in result.done
    ]
    if result.errors:
        print_notes([] if arguments.json else lines)
        raise Refusal("undelivered", " ".join(result.errors), letters=result.done)
    print_result(arguments, "\n".join(lines) or "No outbox holds a letter.", letters=result.done)
