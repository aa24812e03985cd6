"""`qm doctor`: printing the diagnosis of the home and its agents."""

import shlex
from typing import Annotated, Any

import typer

from coop_substrate.formats.text import counted, printable
from quartermaster.cli.completion import complete_nick
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import heading, wrapped

app = group("")


@command(app, "doctor", "qm doctor librarian")
def doctor(
    call: Call,
    nick: Annotated[
        str | None,
        typer.Argument(metavar="[NICK]", help="Default: every agent.", autocompletion=complete_nick),
    ] = None,
) -> None:
    """Check the home and its agents, and say how to fix each problem.

    It changes nothing, and exits 1 if it finds a problem.
    """
    from quartermaster.views.doctor import examine_agent, examine_home

    overseer = call.overseer_even_on_a_full_disk()
    members = [overseer.roster.agent(nick)] if nick else overseer.roster.agents.values()
    subjects = {
        "": examine_home(overseer),
        **{member.nick: examine_agent(overseer, member) for member in members},
    }
    qm = f"qm --home {shlex.quote(str(overseer.home.path))}" if call.named_home else "qm"
    findings = [{"agent": name or None, **finding.as_json(qm)} for name, found in subjects.items() for finding in found]
    problems = sum(finding["level"] == "problem" for finding in findings)
    verdict = f"Found {counted(problems, 'problem')}." if problems else "Found nothing wrong."

    def show(result: dict[str, Any]) -> None:
        for name in subjects:
            heading(name or "This home")
            for finding in (finding for finding in findings if finding["agent"] == (name or None)):
                print(wrapped(finding["text"], f"  {finding['level']:<8} ", " " * 11))
                if finding["fix"]:
                    print(f"           $ {printable(finding['fix'])}")
        print(f"{verdict} Nothing was changed.")

    refused = {"code": "problems_found", "reason": verdict} if problems else {}
    call.answer({"ok": not problems, **refused, "findings": findings}, show)
    raise typer.Exit(bool(problems))
