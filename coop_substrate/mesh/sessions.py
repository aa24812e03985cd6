"""Session and presence records: which name a terminal goes by, and which names are live."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, same
from coop_substrate.mesh import hosts
from coop_substrate.mesh.json_files import read_record, timestamp, write_record
from coop_substrate.mesh.processes import ProcessId, ancestors, session_pid
from coop_substrate.mesh.store import Mesh, MeshStore
from coop_substrate.mesh.topology import Topology, mesh_name
from coop_substrate.runner.nick_lock import runner_holder
from coop_substrate.system.files import Lock, remove

_SPEAKER_SUFFIX = ".current_speaker.json"
_DRAFTS_LAST_SECONDS = 300


@dataclass(frozen=True)
class Session:
    store: MeshStore
    key: str
    owner: ProcessId

    @classmethod
    def current(cls, store: MeshStore) -> "Session":
        pid = session_pid()
        key = os.environ.get("CLAUDE_SESSION_ID") or os.environ.get("CLAUDE_CODE_SESSION_ID") or f"pid:{pid}"
        return cls(store, key, ProcessId.of(pid))

    def _file(self, suffix: str = ".json") -> str:
        return self.store.path(".sessions", re.sub(r"[^A-Za-z0-9_:.-]", "_", self.key)[:200] + suffix)

    def record(self) -> dict[str, Any]:
        """Return this session's record. Empty if `init` was not run here.

        A record left by an earlier process with the same pid does not count.
        """
        record = read_record(self._file())
        owner = _process_of(self.store, record)
        outlived = self.key.startswith("pid:") and not (owner and owner.is_here() and not owner.is_gone())
        return {} if outlived or not owner else record

    def speaker(self) -> str:
        return str(read_record(self._file(_SPEAKER_SUFFIX)).get("name") or "")

    def set_speaker(self, name: str) -> None:
        if name:
            write_record(self._file(_SPEAKER_SUFFIX), {"name": name, "set_at": timestamp()})
        else:
            remove(self._file(_SPEAKER_SUFFIX))

    def note(self, **more: object) -> None:
        if record := self.record():
            write_record(self._file(), record | more)

    def begin(self, mesh: Mesh, name: str, *, take_over: bool) -> None:
        speaker = default_speaker(mesh.topology) if name in mesh.topology.agents else ""
        check_not_posing(mesh, name)
        os.makedirs(self.store.path(".presence"), exist_ok=True)
        with Lock(self.store.path(".presence", ".lock")):
            if not take_over:
                check_free(self, name)
                member, root = self.store.member(name), self.store.root
                if member and root and (runner := runner_holder(root, member.nick)):
                    raise _in_use(name, f"{runner[1]}, process {runner[0]}")
            if earlier := presence(self.store, name):
                Session(self.store, earlier["session_key"], self.owner).end()
            self.end()
            record = {
                "agent": name,
                "topology": mesh.topology.name,
                "topology_file": mesh.topology.path,
                "session_key": self.key,
                **({} if self.key.startswith("pid:") else {"claude_session_id": self.key}),
                "host": self.owner.host,
                "pid": self.owner.pid,
                **({"pid_starttime": self.owner.started} if self.owner.started else {}),
                "started_at": timestamp(),
                "cwd": os.getcwd(),
                **({"coop_nick": nick} if (nick := os.environ.get("COOP_NICK")) else {}),
            }
            hosts.claim_name(self.store.folder)
            write_record(self._file(), record)
            write_record(_presence_file(self.store, name), record)
            self.set_speaker(speaker)
        os.makedirs(self.store.path(mesh.topology.name), exist_ok=True)

    def end(self) -> None:
        for path, record in _records(self.store, ".presence"):
            if record["session_key"] == self.key:
                remove(path)
        remove(self._file())
        self.set_speaker("")


def _process_of(store: MeshStore, record: dict[str, Any]) -> ProcessId | None:
    """Return the process that a session record names. None if the record is incomplete."""
    started = record.get("pid_starttime")
    texts = all(isinstance(record.get(key), str) for key in ("agent", "topology", "session_key", "host"))
    if texts and isinstance(record.get("pid"), int):
        host = hosts.present_name(store.folder, record["host"])
        return ProcessId(host, record["pid"], started if isinstance(started, int) else 0)
    return None


def _presence_file(store: MeshStore, name: str) -> str:
    return store.path(".presence", f"{name}.json")


def _records(store: MeshStore, kind: str) -> list[tuple[str, dict[str, Any]]]:
    names = sorted(os.listdir(store.path(kind))) if os.path.isdir(store.path(kind)) else []
    found = [(store.path(kind, name), read_record(store.path(kind, name))) for name in names if name.endswith(".json")]
    return [(path, record) for path, record in found if _process_of(store, record)]


def _state(store: MeshStore, record: dict[str, Any]) -> str:
    owner = _process_of(store, record)
    return "ended" if not owner or owner.is_gone() else "live" if owner.is_here() else "elsewhere"


def presence(store: MeshStore, name: str) -> dict[str, Any]:
    """Return the record of the session that has this name. Empty if there is none, or it has ended."""
    record = read_record(_presence_file(store, name))
    return {} if _state(store, record) == "ended" else record


def present(store: MeshStore) -> list[dict[str, Any]]:
    keys = ("agent", "topology", "host", "pid", "started_at")
    return [
        {key: record.get(key) for key in keys} | {"state": _state(store, record)}
        for _, record in _records(store, ".presence")
    ]


def _in_use(name: str, holder: str) -> Refusal:
    advice = f"Stop that first, or take over with `coop mesh init {name} --force`."
    return Refusal("nick_in_use", f"{name} is live elsewhere: {holder}. {advice}")


def check_free(session: Session, name: str) -> None:
    """Refuse if another session has the name. A subshell of the session that has it is allowed."""
    record = presence(session.store, name)
    if record and record["session_key"] != session.key:
        is_live_here = _state(session.store, record) == "live"
        if not is_live_here or record["session_key"] not in (f"pid:{pid}" for pid, _ in ancestors()):
            raise _in_use(name, f"process {record['pid']} on {record['host']}, since {record.get('started_at')}")


def check_not_posing(mesh: Mesh, name: str) -> None:
    nick = os.environ.get("COOP_NICK")
    if nick and name in mesh.topology.humans and not same(mesh_name(nick), name):
        raise Refusal("not_the_owner", f"COOP_NICK is {nick}, and an agent can't speak as the human {name}.")


def default_speaker(topology: Topology) -> str:
    """Return the human assumed to be at the keyboard: AGENT_CHAT_USER, the login name, or the default. May be empty."""
    if asked := os.environ.get("AGENT_CHAT_USER"):
        return human(topology, asked)
    login = topology.find(os.environ.get("USER", ""))
    return login if login in topology.humans else topology.default_human


def human(topology: Topology, name: str) -> str:
    if (found := topology.find(name)) in topology.humans:
        return found
    known = f"The humans are {listed(topology.humans)}." if topology.humans else "There are none."
    raise Refusal(
        "no_speaker", f'"{name[:60]}" is not a human on {topology.name}. {known} agents.users.yaml lists them.'
    )


def collect_garbage(store: MeshStore) -> list[str]:
    """Remove the records of this machine's ended sessions, and drafts that a crash left. Returns their paths."""
    if not os.path.isdir(store.folder):
        return []
    os.makedirs(store.path(".presence"), exist_ok=True)
    with Lock(store.path(".presence", ".lock")):
        records = [*_records(store, ".presence"), *_records(store, ".sessions")]
        garbage = [path for path, record in records if _state(store, record) == "ended"]
        for folder, _, names in os.walk(store.folder):
            for path in (os.path.join(folder, name) for name in names):
                if path.endswith(_SPEAKER_SUFFIX):
                    session = path.removesuffix(_SPEAKER_SUFFIX) + ".json"
                    garbage += [path] if session in garbage or not os.path.exists(session) else []
                elif re.fullmatch(r"\..*\.[0-9a-f]{8}\.tmp|.*\.tmp\.\d+(\.\d+)?", os.path.basename(path)):
                    with suppress(FileNotFoundError):
                        garbage += [path] if time.time() - os.lstat(path).st_mtime > _DRAFTS_LAST_SECONDS else []
        for path in garbage:
            remove(path)
    return garbage
