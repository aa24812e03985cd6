"""A project whose requests are posted by hand, and a runner in this process. No overseer commits or lands here."""

import os
import threading
from contextlib import contextmanager
from pathlib import Path

from coop_substrate.protocol.grammar import ParsedLine, tagged
from coop_substrate.protocol.records import CloseRecord, TermsRecord
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.members import load_roster
from coop_substrate.runner.brakes import Brakes
from coop_substrate.runner.pool import RunnerPool
from support.repositories import make_repository
from support.world import eventually


def post_request(world, tag="a-1", nick="bee", text="fix the total", **terms):
    """Post a request in the project, as the overseer does. With project="" it is in none."""
    change, nonce = terms.get("change", tag), new_nonce()
    in_shop = {"project": "shop", "change": change, "branch": f"qm/{change}-1f3c"}
    record = TermsRecord(tag, request=nonce, **(in_shop if terms.get("project") != "" else {}) | terms)
    room = load_roster(world.home.coop).agent(nick).room
    world.say("quartermaster", record.line(), room)
    world.rooms.post(room, "quartermaster", tagged(nick, tag, "request", text), nonce)


class Shop:
    """The project `shop`. Its setup is the script `setup.sh` in the home, which at first does nothing."""

    def __init__(self, world, files=None, **settings):
        self.world, self.root = world, world.home.coop
        self.repository = make_repository(world.path.parent / "shop", files)
        self.set_up_with("true")
        settings = {"path": self.repository, "setup": f"sh {world.path}/setup.sh"} | settings
        with open(self.root.config, "a") as config:
            config.write("\n[projects.shop]\n" + "".join(f'{name} = "{value}"\n' for name, value in settings.items()))
        self._pool = None

    def set_up_with(self, script):
        (self.world.path / "setup.sh").write_text(script)

    def folder(self, name="a-1"):
        return Path(self.root.workspaces, "shop", name)

    def ask(self, *arguments, **terms):
        post_request(self.world, *arguments, **terms)

    def tell(self, verb, text="go on", tag="a-1", nick="bee"):
        self.world.say("quartermaster", tagged(nick, tag, verb, text), load_roster(self.root).agent(nick).room)
        if self._pool:
            self.nudge()

    def close(self, tag="a-1", room="bee"):
        self.world.say("quartermaster", CloseRecord(tag, "done").line(), room)

    def said(self, verb, tag="a-1", room="bee"):
        """Return the text of each line with this verb on an assignment."""
        return [line.body for line in map(ParsedLine, self.world.texts(room)) if (line.tag, line.verb) == (tag, verb)]

    def run(self, nick="bee"):
        """Take all of the agent's waiting turns."""
        RunnerPool(self.root, holder="a test", only=nick).run_until_idle()

    @contextmanager
    def running(self):
        """Keep every agent's runner going. Of new lines, it notices only those of `tell` and `nudge`."""
        self._pool = RunnerPool(self.root, holder="a test")
        (thread := threading.Thread(target=self._pool.run)).start()
        try:
            yield
        finally:
            self._pool.stop()
            thread.join()
            self._pool = None

    def nudge(self):
        self._pool.notice(set(os.listdir(self.root.rooms)))

    def at_work_in(self, folder):
        with Brakes.open(self.root) as brakes:
            return brakes.running.at_work_in(os.path.realpath(folder), load_roster(self.root))

    def hang_setup(self):
        """Have the setup hang. Return a function that waits until it does, and returns its process id."""
        pid = self.world.path / "setup.pid"
        self.set_up_with(f"echo installing; echo $$ >{pid}; exec sleep 600")
        return lambda: int(eventually(lambda: pid.exists() and pid.read_text()))
