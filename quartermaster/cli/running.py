"""Commands that keep things going, and say whether they are."""

import shlex
import sys
from collections.abc import Mapping
from datetime import tzinfo
from typing import Annotated, Any

import typer

from coop_substrate import clock
from coop_substrate.rooms.grammar import short_form
from coop_substrate.text import counted, printable
from quartermaster.cli.completion import complete_nick
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.ledger import ago, show_unreachable
from quartermaster.cli.output import Cell, heading, table, wrapped

app = group("")


@command(app, "up", "qm up --detach")
def up(
    call: Call,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Run in the background, logging to run/up.log.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="The web desk's port; 0 takes any free one.")
    ] = None,
    no_web: Annotated[bool, typer.Option("--no-web", help="Serve no web desk, and listen on no port.")] = False,
) -> None:
    """Run the tick, the sweep, the web desk and every launched agent."""
    from quartermaster import up as server
    from quartermaster.desk.links import listening_at
    from quartermaster.web.tokens import Tokens

    if no_web and port is not None:
        raise typer.BadParameter("--port is the web desk's, so it can't go with --no-web.")
    overseer = call.as_owner()
    if not detach:
        server.serve(overseer, port, web=not no_web)
        return
    pid, log = server.detach(overseer.home, port, web=not no_web), overseer.home.run / "up.log"
    said = f"Quartermaster is up, as process {pid}. `qm down` stops it."
    if url := listening_at(overseer.home):
        said += "\n" + Tokens(overseer.home).invitation(url, on_terminal=sys.stdout.isatty())
    call.answer({"ok": True, "pid": pid, "log": str(log), "web": url}, said)


@command(app, "down", "qm down")
def down(call: Call) -> None:
    """Stop `qm up`. Jobs that this cuts short are reported as stalled."""
    from quartermaster.up import bring_down

    pid = bring_down(call.home())
    call.answer(
        {"ok": True, "was_running": pid is not None},
        f"Stopped process {pid}." if pid else "qm up was not running.",
    )


@command(app, "status", "qm status")
def status(call: Call) -> None:
    """Say whether `qm up` is running, and how much is open."""
    from coop_substrate.runtimes.brakes import FLEET, paused_nicks
    from quartermaster.desk.links import listening_at
    from quartermaster.tools import registry

    overseer = call.overseer()
    ledger, holder = registry.call(overseer, "assignments", {}), overseer.home.up_holder()
    with overseer.journal.reading():
        last_tick, head = overseer.journal.mark("last_tick"), overseer.journal.head()
    stopped = [one.nick for one in overseer.roster.agents.values() if one.launched and not overseer.runner_is_live(one)]
    result = {
        "ok": True,
        "home": str(overseer.home.path),
        "checked_at": ledger["checked_at"],
        "running": holder is not None,
        "pid": holder[0] if holder else None,
        "web": listening_at(overseer.home),
        "last_tick": last_tick,
        "total_open": ledger["total_open"],
        "overdue": ledger["overdue"],
        "needs_you": [row["id"] for row in ledger["open"] if row["turn"] == "owner"],
        "without_runner": stopped,
        "paused": sorted(paused_nicks(overseer.home.coop)),
        "unreachable": ledger["unreachable"],
        "head": str(head),
    }

    def show(result: dict[str, Any]) -> None:
        print(printable(f"Home: {result['home']}"))
        print(
            f"qm up is {f'running, as process {holder[0]}' if holder else 'not running'}. Last tick: {ago(last_tick)}."
        )
        if result["web"]:
            print(printable(f"Web desk: {result['web']}"))
        print(f"{result['total_open']} open, {len(result['overdue'])} overdue, {len(result['needs_you'])} for you.")
        if result["paused"]:
            print(f"Paused: {', '.join(result['paused']).replace(FLEET, 'the whole fleet')}.")
        if stopped:
            print(f"No runner: {', '.join(stopped)}.")
        show_unreachable(result)

    call.answer(result, show)


@command(app, "doctor", "qm doctor librarian")
def doctor(
    call: Call,
    nick: Annotated[
        str | None,
        typer.Argument(metavar="[NICK]", help="Default: every agent.", autocompletion=complete_nick),
    ] = None,
) -> None:
    """Say why an agent may be quiet, and what would mend it.

    It changes nothing, and exits 1 if it finds a problem.
    """
    from quartermaster.doctor import examine_agent, examine_home

    overseer = call.overseer()
    members = [overseer.roster.agent(nick)] if nick else overseer.roster.agents.values()
    subjects = {
        "": examine_home(overseer),
        **{member.nick: examine_agent(overseer, member) for member in members},
    }
    findings = [{"agent": name or None, **finding._asdict()} for name, found in subjects.items() for finding in found]
    for finding in findings:
        if call.named_home and (finding["fix"] or "").startswith("qm "):
            qm = f"qm --home {shlex.quote(str(overseer.home.path))} "
            finding["fix"] = " && ".join(qm + step.removeprefix("qm ") for step in finding["fix"].split(" && "))
    problems = sum(finding["level"] == "problem" for finding in findings)
    verdict = f"Found {counted(problems, 'problem')}." if problems else "Found nothing wrong."

    def show(result: dict[str, Any]) -> None:
        for name in subjects:
            heading(name or "This home")
            for finding in (one for one in findings if one["agent"] == (name or None)):
                print(wrapped(finding["text"], f"  {finding['level']:<8} ", " " * 11))
                if finding["fix"]:
                    print(f"           $ {printable(finding['fix'])}")
        print(f"{verdict} Nothing was changed.")

    refused = {"code": "problems_found", "reason": verdict} if problems else {}
    call.answer({"ok": not problems, **refused, "findings": findings}, show)
    raise typer.Exit(bool(problems))


@command(app, "tick", "qm tick")
def tick(call: Call) -> None:
    """Read the rooms, chase what is late and tell you what is new, once."""
    from quartermaster.desk.rounds import full_tick

    def show(result: Mapping[str, Any]) -> None:
        for line in [notice["text"] for notice in result["told"]] + [f"Chased {one}." for one in result["chased"]]:
            print(wrapped(line, indent="  "))
        show_unreachable(result)
        for reason in result["not_notified"]:
            print(printable(f"{reason} The next tick tries again."))
        if not (result["not_notified"] or result["told"] or result["chased"] or result["unreachable"]):
            print("Read every room. Nothing was due.")

    call.answer(full_tick(call.overseer()), show)


def _show_report(report: Mapping[str, Any], zone: tzinfo) -> None:
    from quartermaster.wording import local_time

    since = f" since {local_time(report['since'], clock.now(), zone)}" if report["since"] else ""
    sections = {
        "needs_you": "Needs you",
        "late": "Late",
        "finished": f"Finished{since}",
        "open": "Under way",
        "unattributed": "Said, but not of which assignment",
        "unreachable": "Could not be read",
        "notes": "Also",
    }
    print(f"Sweep at {local_time(report['at'], clock.now(), zone)}" + ("" if report["news"] else f": no news{since}"))
    for section, title in sections.items():
        if items := report[section]:
            heading(title)
            labels = [name for name in ("id", "agent") if items[0][name]]
            more = [item["next_step"] or short_form(item["message"] or "") for item in items]
            table(
                (),
                [
                    (*(item[name] for name in labels), Cell(item["text"], more=extra))
                    for item, extra in zip(items, more, strict=True)
                ],
            )
    if not any(report[section] for section in sections):
        print("Every room was read. Nothing is open.")
    print(f"Journal head {report['head']}")


@command(app, "sweep", "qm sweep")
def sweep(call: Call) -> None:
    """Report what needs you, what is late and what has finished."""
    from quartermaster.desk import phone
    from quartermaster.tick.sweep import sweep as one_sweep

    overseer = call.overseer()
    result = one_sweep(overseer)
    result["not_notified"] = list(phone.deliver(overseer).values())
    call.answer(result, lambda report: _show_report(report, overseer.config.timezone))


@command(app, "report", "qm report --last 3")
def report(
    call: Call,
    last: Annotated[int, typer.Option("--last", "-n", metavar="N", min=1, max=10**9, help="How many.")] = 1,
) -> None:
    """Show earlier sweep reports, newest first."""
    from quartermaster.tick.sweep import earlier_reports

    overseer = call.overseer()
    reports = earlier_reports(overseer, last + 1)
    note = "There are earlier reports; --last N shows more." if len(reports) > last else None

    def show(result: dict[str, Any]) -> None:
        for number, one in enumerate(result["reports"]):
            print(end="\n" if number else "")
            _show_report(one, overseer.config.timezone)

    result = {
        "ok": True,
        "reports": reports[:last],
        "note": note if reports else "No sweep has had news yet. `qm sweep` makes one now.",
    }
    call.answer(result, show)
