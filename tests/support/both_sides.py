"""Short ways to ask the ledger and the agent's side the same question."""

import shutil
from contextlib import contextmanager

from coop_substrate.inbox import Inbox

# A job that notes its id and its input, where `runs` finds them.
NOTE_THE_RUN = 'echo "$COOP_TAG" >>"$COOP_NICK.ran"; cat >"$COOP_NICK.$COOP_TAG.stdin"\n'


def runs(world, nick):
    """List the ids of the jobs that the agent's program was started on."""
    path = world.path / f"{nick}.ran"
    return path.read_text().split() if path.exists() else []


def stdin_of(world, nick, id):
    return (world.path / f"{nick}.{id}.stdin").read_text()


@contextmanager
def runners_inbox(world, nick):
    """Open the inbox that the agent's runner keeps, and catch it up."""
    world.home.coop.make_agent_run_dir(nick)
    with Inbox.open(world.home.coop.runner_inbox(nick), world.rooms, nick) as inbox:
        inbox.catch_up()
        yield inbox


def open_threads(world, nick):
    with runners_inbox(world, nick) as inbox:
        return inbox.open_tags()


def lose_run_folder(world):
    shutil.rmtree(world.path / "coop/run", ignore_errors=True)


@contextmanager
def rewound_afterwards(world, room):
    """Put a room's log back as it was before the block, as `git checkout` would."""
    before = world.log(room).read_bytes()
    yield
    world.log(room).unlink()
    world.log(room).write_bytes(before)


@contextmanager
def restored_afterwards(world):
    """Put the journal back as it was before the block, from a backup."""
    world.cli("journal", "backup", "before.db")
    yield
    world.restore("before.db")
