"""`qm up`, `qm down` and `qm status`: starting, stopping and inspecting the daemon."""

import os
import sys
from typing import Annotated, Any

import typer

from coop_substrate.formats.text import printable
from quartermaster.cli.display import ago, show_unreachable
from quartermaster.cli.frame import Call, command, group, print_note, refuse_agents
from quartermaster.cli.output import wrapped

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
    from quartermaster.daemon import up as server
    from quartermaster.daemon.log_file import LogFile
    from quartermaster.home.web_tokens import Tokens
    from quartermaster.notify.web_url import current_url
    from quartermaster.views.billing import all_warnings

    if no_web and port is not None:
        raise typer.BadParameter("--port is the web desk's, so it can't go with --no-web.")
    log_file = LogFile(call.home().up_log)
    log_file.rotate_if_full()  # Before anything can refuse, since launchd would start it again for ever.
    overseer = call.as_owner()
    if not detach:
        server.serve(overseer, port, log_file, web=not no_web)
        return
    pid, log = server.detach(overseer.home, port, web=not no_web), overseer.home.up_log
    said = f"Quartermaster is up, as process {pid}. `qm down` stops it."
    call.done.append(said)
    if url := current_url(overseer.home):
        said += "\n" + Tokens(overseer.home).invitation(url, on_terminal=sys.stdout.isatty())
    warning = "\n".join(all_warnings(overseer))
    call.answer({"ok": True, "pid": pid, "log": str(log), "web": url} | ({"warning": warning} if warning else {}), said)
    if warning:
        print_note(warning)


@command(app, "down", "qm down")
def down(call: Call) -> None:
    """Stop `qm up`. Jobs that this cuts short are reported as stalled."""
    from quartermaster.daemon.up import bring_down

    if os.environ.get("COOP_NICK"):  # Otherwise the config is not read, so that a broken one can't keep it up.
        refuse_agents(call.home().load_config().owner)
    pid = bring_down(call.home())
    call.done.append(said := f"Stopped process {pid}." if pid else "qm up was not running.")
    call.answer({"ok": True, "was_running": pid is not None}, said)


@command(app, "status", "qm status")
def status(call: Call) -> None:
    """Say whether `qm up` is running, and how much is open."""
    from coop_substrate.runner.brakes import FLEET, paused_nicks
    from quartermaster.home.installed_code import RESTART_ADVICE, up_needs_restart
    from quartermaster.ledger.owner_inbox import list_needs, room_need
    from quartermaster.notify import phone
    from quartermaster.notify.web_url import current_url
    from quartermaster.publishing import outbox
    from quartermaster.tools import registry

    overseer = call.overseer()
    ledger, holder = registry.read(overseer, "assignments"), overseer.home.up_holder()
    with overseer.ledger.reading():
        last_tick, head, inbox = overseer.journal.mark("last_tick"), overseer.journal.head(), list_needs(overseer)
    rooms = [
        {"room": problem.room, "code": problem.code, "reason": problem.reason, "command": room_need(problem).command}
        for problem in overseer.room_problems()
    ]
    stopped = [
        member.nick
        for member in overseer.roster.agents.values()
        if member.launched and not overseer.runner_is_live(member)
    ]
    result = {
        "ok": True,
        "home": str(overseer.home.path),
        "checked_at": ledger["checked_at"],
        "running": holder is not None,
        "pid": holder[0] if holder else None,
        "needs_restart": up_needs_restart(overseer.home),
        "web": current_url(overseer.home),
        "last_tick": last_tick,
        "total_open": ledger["total_open"],
        "overdue": ledger["overdue"],
        "needs_you": list(dict.fromkeys(need.id for need in inbox)),
        "without_runner": stopped,
        "paused": sorted(paused_nicks(overseer.home.coop)),
        "not_notified": phone.describe_failures(overseer),
        "published": list(outbox.progress(overseer)),
        "unreachable": ledger["unreachable"],
        "room_problems": rooms,
        "head": str(head),
    }

    def show(result: dict[str, Any]) -> None:
        print(printable(f"Home: {result['home']}"))
        print(
            f"qm up is {f'running, as process {holder[0]}' if holder else 'not running'}. Last tick: {ago(last_tick)}."
        )
        if result["needs_restart"]:
            print(RESTART_ADVICE)
        if result["web"]:
            print(printable(f"Web desk: {result['web']}"))
        print(f"{result['total_open']} open, {len(result['overdue'])} overdue, {len(result['needs_you'])} for you.")
        if result["paused"]:
            print(f"Paused: {', '.join(result['paused']).replace(FLEET, 'the whole fleet')}.")
        if stopped:
            print(f"No runner: {', '.join(stopped)}.")
        for reason in result["not_notified"]:
            print(printable(reason))
        for reached in result["published"]:
            print(wrapped(outbox.describe(reached, overseer.now())))
        show_unreachable(result)
        for room in rooms:
            if not any(room["reason"] in problem["reason"] for problem in result["unreachable"]):
                print(wrapped(room["reason"]))
                print(printable(f"  {room['command']}"))

    call.answer(result, show)
