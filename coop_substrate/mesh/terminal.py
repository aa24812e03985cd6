"""Record an attached terminal's exchanges from its hooks. The prompt and the answer come in separate events."""

import os
from collections.abc import Mapping

from coop_substrate.formats.errors import Refusal
from coop_substrate.mesh import recorder
from coop_substrate.mesh.identity import Me
from coop_substrate.mesh.json_files import write_state
from coop_substrate.mesh.processes import ProcessId
from coop_substrate.mesh.sessions import Session
from coop_substrate.mesh.store import MeshStore
from coop_substrate.roster.members import load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.runner.terminal_session import WAKE_MARK
from coop_substrate.system.files import Lock, remove
from coop_substrate.system.state_file import StateFormat

_RECORDING = StateFormat(
    required={"conversations": str, "topology": str},
    optional={"session": str, "typed": list, "owed": list},
    remedy="Delete it, and turn the recording on again.",
)


def switch(me: Me, *, on: bool) -> None:
    store = me.mesh.store
    member = store.member(me.name)
    if not store.root or not member or member.launched:
        raise Refusal(
            "not_attached", f"{me.name} is not an attached agent of a coop, so it has no hooks. See `qm agent attach`."
        )
    if on and not me.mesh.topology.humans:
        raise Refusal("no_speaker", f"{me.mesh.topology.name} has no humans. List them in agents.users.yaml.")
    path = store.root.mesh_recording(member.nick)
    if on:
        earlier = _RECORDING.read_unless_damaged(path) or {}
        write_state(_RECORDING, path, earlier | {"conversations": store.folder, "topology": me.mesh.topology.path})
    else:
        remove(path)


def _with_prompt(typed: list[str], prompt: str) -> list[str]:
    """Add a prompt to those that await an answer.

    Prompts pile up when the owner interrupts, or types while the agent works. One answer serves them all.
    """
    if WAKE_MARK in prompt[:2_000]:
        return []  # The next answer is to a room.
    return [*typed, prompt] if prompt.strip() and not prompt.startswith("<task-notification>") else typed


def on_event(root: Root, nick: str, name: str, event: Mapping[str, object]) -> None:
    """Handle a hook event: save the prompt if `name` is `prompt`, and record the exchange if it is `stop`.

    An exchange that can't be recorded now is kept, and retried at the next stop.
    """
    path, session_id = root.mesh_recording(nick), str(event["session_id"])
    with Lock(root.agent_run_path(nick, "mesh-recording.lock")):
        if not (state := _RECORDING.read(path)):
            return
        typed = state.get("typed", []) if state.get("session") == session_id else []
        if name == "prompt":
            typed = _with_prompt(typed, str(event.get("prompt") or ""))
            write_state(_RECORDING, path, state | {"session": session_id, "typed": typed})
            return
        answer, owed = str(event.get("last_assistant_message") or ""), state.get("owed", [])
        if typed and answer and not event.get("error"):
            owed, typed = [*owed, ["\n\n".join(typed), answer, os.urandom(8).hex()]], []
            write_state(_RECORDING, path, state := state | {"typed": typed, "owed": owed})
        if owed:
            store = MeshStore(state["conversations"], root, load_roster(root))
            mesh, parent = store.mesh(state["topology"]), ProcessId.of(os.getppid())
            agent = mesh.topology.named(store.name_for(nick))
            sessions = [Session(store, key, parent) for key in (session_id, f"pid:{parent.pid}")]
            session = next(
                (candidate for candidate in sessions if candidate.record().get("agent") == agent), sessions[0]
            )
            me = Me(mesh, agent, session, "hook")
            for number, (user, assistant, key) in enumerate(owed, 1):
                if recorder.current_speaker(me) or not session.record():  # `speaker --clear` is off the record.
                    recorder.record(me, user, assistant, key)
                write_state(_RECORDING, path, state | {"owed": owed[number:]})
