"""Diagnose why an agent may be quiet, and suggest the command that would fix it. It changes nothing."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Literal

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER, same
from coop_substrate.formats.text import counted, one_line
from coop_substrate.formats.times import format_duration
from coop_substrate.mesh import api as mesh_api
from coop_substrate.protocol.lifecycle import OWNERS_TURN
from coop_substrate.remote import agent_rooms
from coop_substrate.remote.accounts import load_accounts, remote_address
from coop_substrate.remote.services import MATRIX
from coop_substrate.remote.status import LASTING_CODES, Marker
from coop_substrate.rooms.folder import RoomFolder, existing_room, list_rooms
from coop_substrate.rooms.history import history
from coop_substrate.rooms.watermark import has_lost_lines
from coop_substrate.roster.members import Member
from coop_substrate.roster.obstacle import ObstacleKind
from coop_substrate.roster.paths import Root
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner.brakes import FLEET, paused_nicks
from coop_substrate.runner.nick_lock import live_terminal, runner_holder
from coop_substrate.runner.terminal.attach import attachment, plan
from coop_substrate.runtimes.billing import agent_warnings
from coop_substrate.runtimes.briefing.north_star import gates
from coop_substrate.runtimes.cli_version import version_warning, why_one_shot
from coop_substrate.runtimes.registry import expected_obstacle
from coop_substrate.system.files import tail
from coop_substrate.system.lock_holders import holders_of, stays_locked
from quartermaster.dispatch import remote_agents
from quartermaster.dispatch.follow_up import is_in_room
from quartermaster.home.installed_code import REPLACED, up_needs_restart
from quartermaster.ledger.owner_inbox import room_need, without_a_mover
from quartermaster.ledger.rows import assignment_row, next_steps
from quartermaster.ledger.steps import NextStep
from quartermaster.notify import phone
from quartermaster.overseer import Overseer
from quartermaster.publishing import outbox
from quartermaster.views.billing import brain_warning
from quartermaster.views.checkpoint_doctor import examine_checkpoints
from quartermaster.views.disk_doctor import examine_disk
from quartermaster.views.findings import Finding, Qm
from quartermaster.views.project_doctor import examine_project_of, examine_projects

_RECENT_LINES = 200
HELD_LOCK_SECONDS = 3.0


def examine_home(overseer: Overseer) -> Iterator[Finding]:
    with overseer.journal.reading():
        head = overseer.journal.head()
        still_open = overseer.ledger.open().total()
    yield Finding(
        "ok",
        "journal",
        f"The settings and the journal open: {counted(head.seq, 'event')}, {still_open} open.",
    )
    if overseer.coop_missing:
        yield Finding("problem", "coop", overseer.coop_missing.reason, Qm("init --yes"))
    elif problem := _room_problem(overseer, DESK, overseer.config.owner):
        yield problem
    yield from _held_locks(overseer)
    yield from _next_movers(overseer)
    yield from examine_checkpoints(overseer)
    yield from examine_projects(overseer)
    yield from examine_disk(overseer)
    if os.path.exists(overseer.home.coop.remotes):
        yield from _examine_services(overseer)
        yield from _examine_remote_rooms(overseer)
    for reason in phone.describe_failures(overseer):
        yield Finding("problem", "phone", reason, Qm("notify test"))
    for reached in outbox.progress(overseer):
        text, fix = outbox.describe(reached, overseer.now()), Qm("journal checkpoint")
        yield Finding("problem", "audit", text, fix) if reached["failure"] else Finding("ok", "audit", text)
    if warning := brain_warning(overseer):
        yield Finding("note", "billing", warning)
    if not gates(overseer.home.coop):
        yield Finding(
            "note", "gates", f"{overseer.home.northstar} has no section headed Gates, so agents are told of none."
        )
    if up_needs_restart(overseer.home):
        yield Finding("problem", "up", REPLACED, Qm("down", "up --detach"))
    elif holder := overseer.home.up_holder():
        yield Finding("ok", "up", f"qm up is running, as process {holder[0]}.")
    elif (since_tick := _since_a_recent_tick(overseer)) is not None:
        yield Finding(
            "note",
            "up",
            f"qm up is not running. The last tick was {format_duration(since_tick)} ago.",
            Qm("up --detach"),
        )
    else:
        level: Literal["note", "problem"] = "problem" if still_open else "note"
        yield Finding(
            level, "up", "qm up is not running and nothing is ticking, so nobody is chased.", Qm("up --detach")
        )


def _held_locks(overseer: Overseer) -> Iterator[Finding]:
    """Name the process that keeps the journal or a room locked."""
    root, effects = overseer.home.coop, {f"{overseer.home.journal}.lock": "Nothing can be recorded"}
    with suppress(OSError):
        effects |= {RoomFolder(root, room).log: f"Nobody can post in the room {room}" for room in list_rooms(root)}
    for path, effect in effects.items():
        if stays_locked(path, HELD_LOCK_SECONDS):
            holders = holders_of(path)
            who = " or ".join(holders.values()) or "a process that you can't see"
            text = f"{effect}: {path} is locked by {who}. Let it finish, or end it."
            yield Finding("problem", "lock", text, f"ps -fp {','.join(map(str, holders))}" if holders else None)


def _examine_services(overseer: Overseer) -> Iterator[Finding]:
    from coop_substrate.remote import setup

    root = overseer.home.coop
    try:
        accounts = load_accounts(root)
    except Refusal as refusal:
        yield Finding("problem", "remote", refusal.reason)
        return
    for service, account in accounts.items():
        try:
            yield Finding("ok", "remote", setup.check_account(root, account))
        except Refusal as refusal:
            yield Finding("problem", "remote", refusal.reason)
        if service == MATRIX and not account.address(owner := overseer.roster.owner):
            fix = Qm(f"remote map matrix {owner} @YOU:SERVER")
            yield Finding("problem", "remote", "You have no Matrix id here, so no invitation is accepted.", fix)
        if unsent := setup.unsent(root, service):
            text = f"{counted(len(unsent), 'post')} for {account.title} not sent: waiting, or refused."
            yield Finding("note", "remote", text, Qm("remote list"))


def _examine_remote_rooms(overseer: Overseer) -> Iterator[Finding]:
    """Report the remote rooms' problems, but for those that the check of a service, the desk or an agent reports."""
    examined = {DESK, *(overseer.room_of(member).lower() for member in overseer.roster.agents.values())}
    for problem in overseer.room_problems():
        if problem.about == "unheard" or (problem.about == "room" and problem.room.lower() not in examined):
            yield Finding("problem", "room", problem.reason, room_need(problem).steps)


def _next_movers(overseer: Overseer) -> Iterator[Finding]:
    """Check rule 8: all open work is with an agent that can see it, waits for such work, or is in the inbox."""
    with overseer.ledger.reading():
        stuck, rooms = without_a_mover(overseer), overseer.ledger.rooms_in_use()
    for need in stuck:
        yield Finding("problem", "next_mover", f"No agent will move {need.id} on: {need.text}", need.steps)
    for room in (room for room in rooms if has_lost_lines(overseer.home.coop, room)):
        text = f"The room {room} has lost lines. No work starts there until a tick has restated them."
        yield Finding("problem", "lost_lines", text, Qm("tick"))


def examine_agent(overseer: Overseer, member: Member, *, with_work: bool = True) -> Iterator[Finding]:
    """Check what an agent needs in order to hear and to answer. `with_work` adds how its open assignments stand."""
    root, nick = overseer.home.coop, member.nick
    address = remote_address(root, nick)
    if not _secrets_agree(root, nick):
        yield Finding(
            "problem", "secret", f"{nick}'s secret is missing or differs from the host's copy.", Qm("init --yes")
        )
    if member.launched:
        yield from _examine_launched(overseer, member)
    elif address:
        yield Finding("note", "runner", f"{nick} is {address}, on another host. Only that host knows how it runs.")
    elif terminal := live_terminal(root, nick):
        yield Finding("ok", "terminal", f"{nick} is open in {terminal}.")
    elif attached := attachment(root, nick):
        start = f"cd {shlex.quote(attached['dir'])} && {attached['cli']}"
        yield Finding("problem", "terminal", f"No {attached['cli']} session has {nick}'s hooks running.", start)
    else:
        yield Finding(
            "note", "runner", f"Somebody else starts {nick}. It has no hooks, so a silence has no known cause."
        )
    if not (member.launched or member.heir) and _hooks_are_outdated(root, member):
        text = f"{nick}'s hooks or rooms have changed since it was attached."
        yield Finding("problem", "hooks", text, Qm(f"agent attach {nick}"))
    if paused := paused_nicks(root) & {FLEET, nick.lower()}:
        yield Finding("problem", "paused", f"{nick} is paused.", (NextStep("resume", "" if FLEET in paused else nick),))
    yield from examine_project_of(overseer, member)
    if warning := member.warning():
        yield Finding("note", "permissions", warning)
    for warning in agent_warnings(root, [member]):
        yield Finding("note", "billing", warning)
    room = overseer.room_of(member)
    if (account := overseer.far_agents().get(nick.lower())) and not agent_rooms.is_remote(root, room):
        create = Qm(f"remote create-rooms {room}") if account.service == MATRIX else None
        yield Finding("problem", "room", agent_rooms.why_no_room(root, member, account), create)
    elif problem := _room_problem(overseer, room, nick):
        yield problem
    else:
        yield from _examine_room_contents(overseer, member, room)
    with overseer.ledger.reading():
        assignments = overseer.ledger.open(agent=nick).load() if with_work else []
    now = overseer.now()
    for assignment in assignments:
        row = assignment_row(overseer, assignment, now, observed=False)
        is_owners_turn, text = row["turn"] == "owner", f"On record, {assignment.id}: {row['standing']}"
        steps = next_steps(overseer, assignment, now) if is_owners_turn else None
        yield Finding("problem" if is_owners_turn else "note", "assignment", text, steps)
    for reply in remote_agents.find_guest_replies(overseer, member):
        fix = Qm(f"remote map {reply.unmapped_on} {nick} ADDRESS") if reply.unmapped_on else None
        yield Finding("problem", "guest", reply.text, fix)
    for path in (
        root.agent_run_path(nick, "stderr"),
        *(os.path.join(member.folder(root), os.path.expanduser(log_path)) for log_path in member.logs),
    ):
        is_symlinked = (
            member.is_isolated
            and os.path.realpath(path) != os.path.normpath(path)
            and path != root.agent_run_path(nick, "stderr")
        )
        if log := "" if is_symlinked else tail(path, 800):
            yield Finding("note", "log", f"The end of {path}:\n{log}")


def _since_a_recent_tick(overseer: Overseer) -> timedelta | None:
    """Return the time since the last tick. None if there was none, or so long ago that it counts as a gap."""
    last_tick = overseer.last_tick()
    return since if last_tick and (since := overseer.now() - last_tick) <= overseer.config.gap_after else None


def _hooks_are_outdated(root: Root, member: Member) -> bool:
    with suppress(Refusal, OSError):
        if attached := attachment(root, member.nick):
            return bool(plan(root, member.nick, attached["cli"], attached["dir"], [member.room]).changes)
    return False


def _secrets_agree(root: Root, nick: str) -> bool:
    with suppress(Refusal):
        return root.secret_for_posting(nick) in root.secrets_for_checking(nick)
    return False


def _examine_launched(overseer: Overseer, member: Member) -> Iterator[Finding]:
    root, nick = overseer.home.coop, member.nick
    if obstacle := expected_obstacle(root, overseer.roster, member):
        fix: Qm | str | None
        if not os.path.isdir(member.folder(root)):
            fix = f"mkdir -p {shlex.quote(member.folder(root))}"
        elif member.is_isolated:
            fix = Qm(f"agent set {nick} --dir DIR") if obstacle.kind is ObstacleKind.UNSAFE_FOLDER else None
        elif obstacle.kind is ObstacleKind.NOT_EXECUTABLE:
            fix = f"chmod +x {shlex.quote(obstacle.path)}"
        else:
            fix = Qm(f"agent set {nick} --command PROGRAM")
        yield Finding("problem", "program", f"{nick} can't start: {obstacle}.", fix)
    else:
        yield from _examine_cli(root, member)
    if holder := runner_holder(root, nick):
        yield Finding("ok", "runner", f"{nick} has a runner: {holder[1]}, process {holder[0]}.")
    elif not overseer.home.up_holder() and _since_a_recent_tick(overseer) is not None:
        yield Finding("note", "runner", f"{nick} has no runner just now. Cron can run it: coop run {nick} --once")
    else:
        fix = Qm("down", "up --detach") if overseer.home.up_holder() else Qm("up --detach")
        yield Finding("problem", "runner", f"{nick} has no runner, so nothing hands it its requests.", fix)
    for seat in mesh_api.agent(root, nick)["seats"]:
        for row in (row for row in seat["edges"] if row["held"] and row["turn"] == seat["name"]):
            text = f"In the mesh, on {row['topology']}/{row['edge']}: {row['standing']}"
            yield Finding("problem", "mesh", text, (NextStep("resume", nick),))


def _examine_cli(root: Root, member: Member) -> Iterator[Finding]:
    """Report a CLI that is older than any that was tested, and one that keeps to one-shot turns."""
    if warning := version_warning(root, member):
        yield Finding("note", "version", f"{member.nick}'s turns may fail, or undercount their cost: {warning}.")
    if why := why_one_shot(root, member):
        text = (
            f"{member.nick} keeps one-shot turns, so it can't ask for permission, and an amendment waits for its "
            f"turn to end. The cause: {why}"
        )
        yield Finding("problem" if member.asks_owner else "note", "one_shot", text)


def _room_problem(overseer: Overseer, room: str, nick: str) -> Finding | None:
    root = overseer.home.coop
    try:
        RoutedRooms(root, overseer.roster, as_stored=True).check_open(room, OVERSEER)
        if (marker := Marker.of(existing_room(root, room))) and marker.code:
            can_create = marker.service == MATRIX and marker.code in LASTING_CODES
            return Finding("problem", "room", marker.reason, Qm(f"remote create-rooms {room}") if can_create else None)
        if not is_in_room(overseer, room, nick):
            if marker and (address := remote_address(root, nick)):
                return Finding("problem", "room", f"{nick} is not in the room {room}. Invite {address} from your app.")
            invite = NextStep("room_invite", room, nick)
            return Finding("problem", "room", f"{nick} is not in the room {room}.", (invite,))
    except Refusal as refusal:
        log = shlex.quote(os.path.join(overseer.home.coop.rooms, room, "chat-log.md"))
        if refusal.code == "room_missing":
            add = NextStep("room_add", room)
            return Finding("problem", "room", f"The room {room} is missing, or part of it is.", (add,))
        return Finding("problem", "room", refusal.reason, f"chmod u+rw {log}")
    return None


def _examine_room_contents(overseer: Overseer, member: Member, room: str) -> Iterator[Finding]:
    rooms, nick = RoutedRooms(overseer.home.coop, overseer.roster, as_stored=True), member.nick
    try:
        recent = list(history(rooms, room, rooms.cursor_near_end(room, _RECENT_LINES)))
        read_up_to = rooms.read_up_to(room, nick)
    except Refusal as refusal:
        yield Finding("problem", "room", refusal.reason, Qm("init --yes"))
        return
    spoke_at = max((message.line for message in recent if message.proven and same(message.nick, nick)), default=0)
    unread = [
        message
        for message in recent
        if message.line > max(read_up_to, spoke_at) and nick.lower() in message.said.mentions
    ]
    if unread and remote_address(overseer.home.coop, nick):
        text = f"No receipt has come for {counted(len(unread), 'message')}, from {unread[0].place}. Is its host up?"
        yield Finding("note", "cursor", text)
    elif unread:
        identity = f"COOP_ROOT={shlex.quote(overseer.home.coop.path)}"
        fix = f"{identity} coop run {nick} --once" if member.launched else f"{identity} COOP_NICK={nick} coop read"
        behind = f"Its cursor is behind: {counted(len(unread), 'message')} not picked up, from {unread[0].place}."
        who = "" if member.launched else " The agent itself should run:"
        yield Finding("problem", "cursor", behind + who, None if overseer.runner_is_live(member) else fix)
    else:
        yield Finding("ok", "cursor", f"No message for {nick} is waiting in the room {room}.")
    with overseer.journal.reading():
        recorded_through = overseer.bookmarks.get(room).line
    for message in [message for message in recent if message.proven and same(message.nick, nick) and message.said.verb][
        -1:
    ]:
        if message.said.verb in OWNERS_TURN and message.line > recorded_through:
            yield Finding(
                "problem", "unrecorded", f"Just seen at {message.place}: {one_line(message.text, 300)}", Qm("tick")
            )
    if unstamped := [
        message for message in recent if message.line > spoke_at and not message.proven and same(message.nick, nick)
    ]:
        text = f"{unstamped[-1].place} bears its name but no valid stamp, so it is not its word. If it uses echo:"
        yield Finding("problem", "stamps", text, Qm(f"agent set {nick} --unsigned"))
