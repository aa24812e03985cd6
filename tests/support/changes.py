"""A project with real git, and steps for tests that play its agents' part."""

from pathlib import Path

import pytest

from coop_substrate.roster.members import load_roster
from coop_substrate.workspaces import worktrees
from quartermaster.ledger import changes
from support.repositories import add_remote, files_at, make_repository, write

# It fails on a file named `bad`, and on `left` and `right` together.
CHECK = "if [ -e bad ] || [ -e left -a -e right ]; then echo broken; exit 1; fi"


class Shop:
    """The project `shop`, in which bee and ann work."""

    def __init__(self, world, *, remote=False, check=CHECK, **settings):
        self.world, files = world, {"README.md": "A shop.\n", ".gitignore": "*.local\n"}
        self.repository = make_repository(world.path.parent / "shop", files)
        self.remote = remote and add_remote(self.repository, world.path.parent / "shop.git")
        world.add("ann"), world.add("rev")
        world.set_member("ann", project="shop"), world.set_member("bee", project="shop")
        if check:
            world.configure_table("checks.tests", command=check)
        settings = {"path": str(self.repository), "check": "tests" if check else "", **settings}
        with open(world.home.coop.config, "a") as config:
            config.write("\n[projects.shop]\n" + "".join(f"{key} = '''{value}'''\n" for key, value in settings.items()))

    def change(self, id="a-1"):
        self.world.qm.fleet()
        with self.world.overseer.ledger.reading():
            return changes.get(self.world.overseer, id)

    def state(self, id="a-1"):
        return self.change(id).state.value

    def terms(self, id):
        with self.world.overseer.ledger.reading():
            return self.world.overseer.ledger.get(id).terms

    def folder(self, id="a-1"):
        """Prepare the workspace of an assignment as its runner would, and return its folder."""
        with (ledger := self.world.overseer.ledger).reading():
            record = ledger.posted_terms(id, ledger.get(id).asked.nonce)
        workspace = load_roster(root := self.world.home.coop).workspace_for(record)
        worktrees.prepare(root, workspace)
        return Path(workspace.folder(root))

    def done(self, id, files, *, tick=True):
        """Have an assignment's agent write files and say done. Return the ids that the tick then asks."""
        write(self.folder(id), files)
        self.world.say(self.world.row(id)["agent"], f"[{id}] done: written")
        return self.world.qm.tick()["asked"] if tick else []

    def make(self, files, agent="bee", **options):
        """Ask for a change, and have it done. Return its id."""
        self.done(id := self.world.ask(f"Add {', '.join(files)}", agent, **options), files)
        return id

    def files(self):
        """Return the names of the files that have been added to the target."""
        return sorted(files_at(self.remote or self.repository).keys() - {"README.md", ".gitignore"})

    def notices(self):
        return [text.removeprefix("@sam ") for text in self.world.texts("desk") if text.startswith("@sam a-")]


@pytest.fixture
def shop(world):
    return Shop(world)


@pytest.fixture
def auto(world):
    return Shop(world, land="auto")
