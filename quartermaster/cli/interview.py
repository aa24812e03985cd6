"""The questions that `qm init` asks on a terminal. Nothing is written until all are answered."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import check_new_name
from coop_substrate.membership.enrol import add_member
from coop_substrate.roster.members import MEMBER_SETTINGS
from coop_substrate.roster.runtime_kinds import CLI_KINDS, CLI_PROGRAMS
from coop_substrate.system import toml_file
from coop_substrate.system.files import write_atomic
from quartermaster.home import create
from quartermaster.home.config import URGENT_KINDS, parse_config, parse_timezone, read_urgent
from quartermaster.home.paths import Home
from quartermaster.home.quiet_hours import QuietHours
from quartermaster.tools.owner.agent_settings import stored_form
from quartermaster.tools.owner.rule_presets import coding_preset

_BRAINS = ("claude", "codex")


@dataclass
class Answers:
    owner: str
    timezone: str
    agents: dict[str, dict[str, object]] = field(default_factory=dict)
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
