"""`coop run`: be the runner of one launched agent."""

import threading
from argparse import Namespace

from coop_substrate.cli.output import print_result
from coop_substrate.formats.errors import Refusal
from coop_substrate.remote.service import linked
from coop_substrate.roster.identity import find_root
from coop_substrate.roster.members import load_roster
from coop_substrate.runner import daemon
from coop_substrate.runner.pool import RunnerPool


def run(arguments: Namespace) -> None:
    root = find_root()
    roster = load_roster(root)
    member = roster.agent(arguments.nick)
    if not member.launched:
        raise Refusal(
            "not_launched",
            f"{member.nick} is attached: somebody else starts it, so there is nothing to run. "
            f"To give it a program: qm agent set {member.nick} --runtime command --command CMD",
        )
    crew = RunnerPool(root, holder=f"coop run {member.nick}", only=member.nick)
    daemon.set_up_process(crew.stop)
    stop = threading.Event()
    with linked(root) as courier:
        watcher = daemon.watch_in_background(root, stop, crew.notice, courier.notice)
        try:
            if arguments.once:
                crew.run_until_idle()
            else:
                heir = f", which has retired, and {roster.current(member.nick)}" if member.heir else ""
                daemon.log.info("Running %s%s. Ctrl-C stops it.", member.nick, heir)
                crew.run()
        finally:
            stop.set()
            watcher.join()
    print_result(arguments, "", nick=member.nick)
