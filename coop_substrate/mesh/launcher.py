"""Run an agent's program for one mesh turn, with the same runtimes that rooms use."""

import os
import shutil
import threading
from dataclasses import replace

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.mesh.locks import INSIDE_A_TURN
from coop_substrate.mesh.store import Mesh, MeshStore
from coop_substrate.mesh.topology_files import RUNTIMES
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, new_nonce
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runner.running_turns import mesh_folder
from coop_substrate.runtimes.command import command_argv
from coop_substrate.runtimes.driver import Report
from coop_substrate.runtimes.live_turn import LiveTurn
from coop_substrate.runtimes.registry import cli_for, runtime_for
from coop_substrate.runtimes.runtime import NEW_CONVERSATION, Launch
from coop_substrate.system.files import read_plain, tail
from coop_substrate.system.process import clear_output, describe_exit

INTERRUPTED = "interrupted during this turn, which may be partly done"


def host_root(store: MeshStore) -> Root:
    """Return the root for output streams and brakes: the coop or, with none, a folder among the conversations."""
    if store.root:
        return store.root
    root = Root(store.path(".coop"))
    os.makedirs(root.rooms, exist_ok=True)
    return root


def program_of(mesh: Mesh, name: str) -> Member:
    """Return the member whose program takes this participant's turns.

    A launched member is returned unchanged. Any other agent gets a headless CLI, chosen as agent-chat chooses.
    """
    member = mesh.store.member(name) or Member(name, name)
    if member.launched:
        return member
    if name in mesh.topology.humans:
        raise Refusal(
            "not_launched",
            f"{name} is a human, so there is nothing to run. To speak, use `coop mesh send`. "
            "To have an agent answer, use `COOP_NICK=NICK coop mesh run`.",
        )
    runtime = os.environ.get("AGENT_CHAT_RUNTIME") or mesh.topology.runtimes.get(name)
    runtime = runtime or next(filter(shutil.which, RUNTIMES), RUNTIMES[0])
    if runtime not in RUNTIMES:
        raise Refusal("bad_setting", f'AGENT_CHAT_RUNTIME is "{runtime[:40]}". Set it to {" or ".join(RUNTIMES)}.')
    return replace(member, runtime=runtime, command="", dir=member.dir or os.getcwd())


def run_program(mesh: Mesh, member: Member, name: str, peer: str, prompt: str, stop: threading.Event) -> Report:
    """Run the program on `prompt` and wait for its reply. A report that is not `finished` says why in `error`.

    Each mesh turn is a new conversation for a CLI: the prompt has all that it needs, and the conversation that it uses
    for rooms is left alone.
    """
    root = host_root(mesh.store)
    cli = cli_for(root, member)
    if obstacle := runtime_for(root, member).obstacle():
        return Report(error=f"can't start: {obstacle}")
    files = mesh_folder(root, member.nick)
    if cli:  # Nobody steers a turn in the mesh, or is asked for a permission in it.
        launch = cli.launch(root, member, prompt, NEW_CONVERSATION, live=False)
    else:
        launch = Launch(command_argv(member.command), prompt)
    env = {"AGENT_NAME": name, "AGENT_TOPOLOGY": mesh.topology.name, "COOP_MESH_PEER": peer, INSIDE_A_TURN: "1"}
    env["AGENT_CHAT_CONVERSATIONS_DIR"] = mesh.store.folder
    try:
        stdout, stderr = clear_output(files)
        live = LiveTurn(root, member, replace(launch, env=launch.env | env), files=files, id=new_nonce())
    except (OSError, Refusal) as error:
        return Report(error=f"can't start: {refusal_for(error).reason}")
    try:
        while not (live.join(0.1) or stop.is_set()):
            pass
    finally:
        live.stop(INTERRUPTED)
        live.join()
    if cli:
        report = live.report
    elif len(output := read_plain(stdout, MOST_TEXT_BYTES + 1)) > MOST_TEXT_BYTES:
        report = Report(error=f"its reply is over 10 MB; it is in {stdout}")
    else:
        report = Report(finished=live.exit_status == 0 and not live.trouble, final_text=output.decode(errors="replace"))
    if not report.finished:
        crash = f"{tail(stderr, 400)} ({describe_exit(live.exit_status or 0)})".strip()
        report.error = live.trouble or report.error or crash
    return report
