"""The demo's second part: three agents and a reviewer take a goal to main, in a scratch git repository."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.membership.enrol import add_member
from coop_substrate.workspaces.git import require_recent_git
from quartermaster.demo.agents import settings_for
from quartermaster.demo.terminal import TIMEOUT, Terminal

_FILES = {
    "prices.txt": "tea 3.00\ncake 4.50\npie 5.00\n",
    "welcome.txt": "Welcom to the shop. Evrything is baked today.\n",
    "words.txt": "baked everything is shop the to today welcome\n",
    "check.sh": "# Each line of the price list is a name and a number.\n! grep -Ev '^[a-z]+ [0-9.]+$' prices.txt\n",
}
_PLAN = """\
title = "A new menu"

[[step]]
name = "prices"
agent = "pricer"
request = "Raise the prices by 10%"

[[step]]
name = "spelling"
agent = "speller"
request = "Fix the spelling in welcome.txt"

[[step]]
name = "menu"
agent = "printer"
request = "Print menu.txt"
after = ["prices", "spelling"]
"""


def has_git() -> bool:
    """Say whether a git that projects can use is installed."""
    try:
        require_recent_git()
    except Refusal:
        return False
    return True


def play(terminal: Terminal) -> None:
    """Make the shop's repository, run the goal until it has landed, and show what the owner then reads."""
    _make_repository(terminal)
    (terminal.home.path / "plan.toml").write_text(_PLAN, encoding="utf-8")
    add_member(terminal.home.coop, "critic", settings_for("critic"))
    terms = ("--check-command", "sh check.sh", "--reviewer", "critic", "--land", "auto")
    terminal.qm("project", "add", "shop", "shop", *terms, shown=False)
    for nick in ("pricer", "speller", "printer"):
        add_member(terminal.home.coop, nick, {**settings_for(nick), "project": "shop"})

    terminal.explain("Now some work on code. `shop` is a git repository with three agents and a reviewer.")
    terminal.qm("project", "list")
    terminal.explain("You approve a plan once. Two steps start side by side, each in a git worktree of its own.")
    terminal.qm("goal", "add", "plan.toml", "--yes")
    terminal.explain("While you are away, each change is checked, reviewed and landed on main.")
    terminal.qm("wait", "g-1", *TIMEOUT)
    terminal.git("-C", "shop", "show", "main:menu.txt")
    terminal.explain("In the morning, the digest says what happened. The prices took two rounds.")
    terminal.qm("digest")
    terminal.explain("`qm why` traces the prices' commit. Each line has a fact, then |, then its source.")
    terminal.qm("why", terminal.git("-C", "shop", "rev-list", "-1", "main", "prices.txt", shown=False)[:10])


def _make_repository(terminal: Terminal) -> None:
    (shop := terminal.home.path / "shop").mkdir()
    for name, text in _FILES.items():
        (shop / name).write_text(text, encoding="utf-8")
    identity = ("-c", "user.name=you", "-c", "user.email=you@example.invalid")
    for command in (("init", "--template=", "-b", "main"), ("add", "."), ("commit", "-m", "Open the shop")):
        terminal.git("-C", "shop", *identity, *command, shown=False)
