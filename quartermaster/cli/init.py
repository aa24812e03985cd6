"""`qm init` and `qm demo`: creating a home, or a scratch one for the guided tour."""

import os
import shlex
import sys
from typing import Annotated

import typer

from quartermaster.cli.frame import Call, command, group, refuse_agents
from quartermaster.cli.output import heading
from quartermaster.home.paths import Home

app = group("")


@command(app, "init", "qm init --owner captain --timezone Europe/Berlin --yes")
def init(
    call: Call,
    owner: Annotated[str | None, typer.Option(metavar="NICK", help="Your nick. Default: your login name.")] = None,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="Default: this machine's.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
) -> None:
    """Make a home here, or restore what is missing from one."""
    from quartermaster.cli.interview import interview, recommend_a_brain, recommend_a_project, save_answers
    from quartermaster.home import create

    home = Home(call.named_home or os.environ.get("QM_HOME") or ".")
    existed, answers = home.config.exists(), None
    if existed:
        refuse_agents(home.load_config().owner)
    elif sys.stdin.isatty() and not (yes or call.as_json):
        answers = interview(home, owner, timezone)
        owner, timezone = answers.owner, answers.timezone
    config = create.create_home(home, owner, timezone)
    if answers:
        save_answers(home, answers)
        for name, given in answers.projects.items():
            call.run("project_add", name=name, **given)
    result = {
        "ok": True,
        "home": str(home.path),
        "owner": config.owner,
        "timezone": str(config.timezone),
        "created": not existed,
    }
    facts = f"{home.path} (owner {config.owner}, timezone {config.timezone})"
    call.done.append(f"The home in {facts} is ready.")
    next_step = 'Next, add an agent: qm agent add counter --command "wc -w"'
    next_step = "Next: qm up --detach, and then qm chat" if answers and answers.agents else next_step
    next_step += "" if answers else recommend_a_brain(home)
    if not (existed or (answers and answers.agents)):
        next_step += recommend_a_project(home, f"qm --home {shlex.quote(str(home.path))}" if call.named_home else "qm")
    call.answer(
        result,
        f"The home in {facts} is intact. What it held is kept." if existed else f"Made a home in {facts}.\n{next_step}",
    )


@command(app, "demo", "qm demo --keep")
def demo(
    call: Call,
    keep: Annotated[bool, typer.Option("--keep", help="Leave the scratch home to explore.")] = False,
) -> None:
    """Watch small programs be overseen and take a goal to main, in a scratch home."""
    from quartermaster.demo.tour import run_demo

    result = run_demo(keep=keep, narrate=None if call.as_json else heading)
    ending = (
        f"The home is kept. Try: qm --home {result['home']} show a-3" if keep else "The scratch home is gone again."
    )
    call.answer(result, f"\n{ending}\nTo begin your own: qm init")
