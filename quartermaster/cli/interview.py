"""The questions that `qm init` asks on a terminal. Nothing is written until all are answered."""

import shlex
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import check_name, check_new_name
from coop_substrate.membership.enrol import add_member
from coop_substrate.roster.members import MEMBER_SETTINGS
from coop_substrate.roster.runtime_kinds import CLI_KINDS, CLI_PROGRAMS
from coop_substrate.system import toml_file
from coop_substrate.system.files import write_atomic
from coop_substrate.workspaces import repository
from quartermaster.home import create
from quartermaster.home.config import URGENT_KINDS, parse_config, parse_timezone, read_urgent
from quartermaster.home.paths import Home
from quartermaster.home.quiet_hours import QuietHours
from quartermaster.tools.owner.agent_settings import stored_form
from quartermaster.tools.owner.rule_presets import coding_preset
from quartermaster.views.projects import holds_workspaces
from quartermaster.views.shared_folders import checkout_around, project_name_for

_BRAINS = ("claude", "codex")


@dataclass
class Answers:
    owner: str
    timezone: str
    agents: dict[str, dict[str, object]] = field(default_factory=dict)
    projects: dict[str, dict[str, str]] = field(default_factory=dict)  # The arguments of each `project_add`.
    hard_nos: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)


def _ask(question: str, default: str = "", check: Callable[[str], object] = str) -> str:
    """Prompt until `check` accepts the answer. An empty answer is always accepted."""
    while True:
        answer = str(typer.prompt(question, default, show_default=bool(default))).strip()
        try:
            if answer:
                check(answer)
            return answer
        except (Refusal, ValueError) as error:
            print(f"  {error}")


def interview(home: Home, owner: str | None, timezone: str | None) -> Answers:
    """Ask for the owner's nick and timezone, the first agents, the hard nos and the main settings."""
    print("A few questions; Enter takes the default or skips one. All of it can be changed later.\n")
    answers = Answers(
        owner or _ask("Your nick", create.default_owner(), lambda nick: check_new_name(nick, "the owner")),
        timezone or _ask("Your timezone", create.default_timezone(), parse_timezone),
    )

    def check_nick(nick: str) -> None:
        if check_new_name(nick, "an agent").lower() in map(str.lower, (answers.owner, *answers.agents)):
            raise ValueError(f'"{nick}" is taken.')

    def describe(nick: str, given: dict[str, object]) -> None:
        if given["runtime"] != "attached":
            given["dir"] = _ask("  Which folder does it work in", ".", lambda dir: stored_form(home, {"dir": dir}))
            given["project"] = _offer_project(home, answers, Path(str(given["dir"])).expanduser())
        given["owns"] = [_ask("  What does it own (words, with commas)")]
        given["expect"] = _ask("  How long does it usually take (such as 30m)", check=toml_file.duration)
        answers.agents[nick] = stored_form(home, given)

    for cli in _on_path(CLI_PROGRAMS):
        if typer.confirm(f"{CLI_KINDS[cli].title} is on your PATH. Add it as an agent?", default=True):
            describe(_ask("  Its nick", cli, check_nick), {"runtime": cli, **_ask_about_permissions(cli)})
    while nick := _ask("Another agent's nick" if answers.agents else "An agent's nick", check=check_nick):
        program = _ask("  Its command (none if you start it yourself)", check=MEMBER_SETTINGS["command"])
        describe(nick, {"runtime": "command" if program else "attached", "command": program})
    while hard_no := _ask("Another hard no" if answers.hard_nos else "A hard no: what must no agent ever do"):
        answers.hard_nos.append(hard_no)
    if quiet := _ask("Quiet hours (such as 23:00-07:00)", check=QuietHours.parse):
        answers.settings["quiet_hours"] = quiet
    if urgent := _ask(f"What is worth waking you for ({', '.join(URGENT_KINDS)})", check=read_urgent):
        answers.settings["notify"] = {"urls": [], "urgent": list(read_urgent(urgent))}
    if found := _on_path(_BRAINS):
        brains = ("rules", *found)
        print(f"{_recommendation(found[0])} It spends some of your usage; rules uses no model.")
        if brain := _ask(f"The overseer's brain ({', '.join(brains)})", "rules", toml_file.one_of(*brains)):
            answers.settings["brain"] = {"kind": brain.lower()}
    return answers


def _offer_project(home: Home, answers: Answers, folder: Path) -> str | None:
    """Offer to make a project of the repository that an agent's folder is in, and return the project's name."""
    if not (found := _repository_at(folder)):
        return None
    if holds_workspaces(home.coop.workspaces, found.top):
        print(f"  {_why_no_project(found.top)}")
        return None
    if name := next((name for name, given in answers.projects.items() if given["path"] == found.top), None):
        return name
    print("  That is a git repository.")
    print(f"  In a project, each assignment has its own worktree, and you land it on {found.default_branch}.")
    if not typer.confirm("  Make it a project?", default=True):
        return None

    def check_project_name(name: str) -> None:
        if check_name(name, "a project").lower() in map(str.lower, answers.projects):
            raise ValueError(f'"{name}" is taken.')

    name = _ask("  The project's name", project_name_for(Path(found.top)), check_project_name)
    command = _ask("  A command that tests it (such as make test)", check=MEMBER_SETTINGS["command"])
    answers.projects[name] = {"path": found.top, **({"check_command": command} if command else {})}
    return name


def _repository_at(folder: Path) -> repository.Repository | None:
    with suppress(Refusal):
        if checkout_around(folder) and (found := repository.describe(folder)).default_branch:
            return found
    return None


def _why_no_project(top: str) -> str:
    return (
        f"This home is inside the git repository {top}, which therefore can't be a project. "
        "For a worktree per assignment, make the home outside it: qm init --home ~/quartermaster"
    )


def recommend_a_project(home: Home, qm: str) -> str:
    """Return a line on how to make a project of the repository that `qm init` is run in, or "" if it is in none."""
    if not (found := _repository_at(Path.cwd())):
        return ""
    if holds_workspaces(home.coop.workspaces, found.top):
        return f"\n{_why_no_project(found.top)}"
    command = f"{qm} project add {project_name_for(Path(found.top))} {shlex.quote(found.top)}"
    return f"\nThis is a git repository. To give each assignment in it its own worktree: {command}"


def _ask_about_permissions(cli: str) -> dict[str, object]:
    """Return the settings that have a coding agent ask the owner, with the coding preset if the owner wants it."""
    print("  When it needs permission it will ask you, and wait for `qm allow` or `qm deny`.")
    rules = coding_preset(cli, {}).rules
    is_wanted = rules and typer.confirm("  Let it run read-only git commands without asking?", default=True)
    return {"prompts": "ask", "allowed_tools": rules if is_wanted else None}


def _on_path(clis: tuple[str, ...]) -> list[str]:
    return [cli for cli in clis if shutil.which(cli)]


def _recommendation(cli: str) -> str:
    title = CLI_KINDS[cli].title
    return f"Recommended: {title} as the overseer's brain, which understands far more than the built-in rules."


def recommend_a_brain(home: Home) -> str:
    """Return a line that recommends a model brain and says how to choose it, or "" if no CLI is on the PATH."""
    found = _on_path(_BRAINS)
    return (
        f'\n{_recommendation(found[0])} Set kind = "{found[0]}" under [brain] in {home.config.name}.' if found else ""
    )


def save_answers(home: Home, answers: Answers) -> None:
    """Save the answers to the settings, roster and north star of a newly created home."""
    with toml_file.editing(str(home.config), parse_config) as document:
        document.update(answers.settings)
    for nick, given in answers.agents.items():
        add_member(home.coop, nick, given)
    urgent = answers.settings.get("notify", {}).get("urgent")
    gates = "".join(f"- **Hard no**: {text}\n" for text in answers.hard_nos)
    waking = f"\n## Waking the owner\n\nIn quiet hours, only for: {', '.join(urgent)}.\n" if urgent else ""
    write_atomic(str(home.northstar), home.charter() + gates + waking)
