"""Whether an agent has a runner right now. The answer comes from a lock, so it is never stale."""

from coop_substrate.files import Lock
from coop_substrate.root import Root


def runner_lock(root: Root, nick: str) -> Lock:
    return Lock(root.run(nick, "runner.lock"))


def runner_holder(root: Root, nick: str) -> tuple[int, str] | None:
    return runner_lock(root, nick).holder()
