"""`coop mesh` commands about the graph and who is on it."""

from argparse import Namespace
from dataclasses import asdict

from coop_substrate.cli.mesh.common import answer, find_mesh, reader, writer
from coop_substrate.cli.parsing import given_twice
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed
from coop_substrate.formats.text import counted, one_line
from coop_substrate.mesh import identity, locks, messaging, overview, peer_ratings, recorder, sessions
from coop_substrate.mesh.diagram import draw
from coop_substrate.mesh.sessions import Session
from coop_substrate.mesh.store import MeshStore


def create(arguments: Namespace) -> None:
    store = MeshStore.find(arguments.conversations)
    topology = store.create(arguments.shape, arguments.name or arguments.shape, arguments.nicks).topology
    lines = [f"Wrote {topology.path}", "", *draw(topology), ""]
    lines += [f"In the mesh, {nick} is called {topology.find(nick)}." for nick in arguments.nicks if "." in nick]
    humans = [name for name in map(topology.find, arguments.nicks) if name in topology.humans]
    lines += [f"{name} is a human, and so is not on the graph but is everyone's neighbour." for name in humans]
    if store.roster and (strangers := [name for name in topology.agents if not store.member(name)]):
        lines.append(f"Not in the coop, so `qm up` takes no turns for: {listed(strangers)}.")
    lines.append(f"Next: coop mesh init {topology.default_human or 'NAME'} {topology.name}")
    answer(arguments, {"topology": topology.name, "file": topology.path, "agents": topology.agents}, *lines)


def show(arguments: Namespace) -> None:
    mesh = find_mesh(arguments)
    unreadable: overview.ReadErrors = []
    topology, graph = mesh.topology, overview.graph(mesh, unreadable)
    size = f"{counted(len(topology.agents), 'agent')}, {counted(len(topology.edges), 'edge')}"
    lines = [f"{topology.name}: {size}, diameter {topology.diameter}. {one_line(topology.description, 200)}".strip()]
    lines += ["", *draw(topology), ""]
    lines += [f"Humans, each a neighbour of everyone: {listed(topology.humans)}"] if topology.humans else []
    width = max((len(row["edge"]) for row in graph["edges"]), default=0)
    lines += [f"{row['edge']:{width}}  {row['standing']}" for row in graph["edges"]]
    lines += [f"{error['what']}: {error['reason']}" for error in unreadable]
    lines += [] if graph["edges"] or unreadable else ["No conversation has begun."]
    answer(arguments, graph | {"unreadable": unreadable}, *lines)


def init(arguments: Namespace) -> None:
    locks.check_not_inside_a_turn()
    store, named = MeshStore.find(arguments.conversations), arguments.topology or arguments.on
    mesh = store.mesh(named) if named else identity.choose_mesh(store, arguments.name)
    name, session = mesh.topology.named(store.name_for(arguments.name)), Session.current(store)
    session.begin(mesh, name, take_over=arguments.force)
    neighbours, speaker = mesh.topology.neighbours(name), session.speaker()
    answer(
        arguments,
        {"agent": name, "topology": mesh.topology.name, "neighbours": neighbours, "speaker": speaker or None},
        f"This session is {name}, on {mesh.topology.name}. Neighbours: {listed(neighbours) or 'none'}.",
    )


def leave(arguments: Namespace) -> None:
    locks.check_not_inside_a_turn()
    store, archived = MeshStore.find(arguments.conversations), []
    session = identity.recorded_session(store)
    if not session:
        answer(
            arguments, {"agent": None, "archived": []}, "This session has taken no name, so there is none to give up."
        )
        return
    name, lines = session.record()["agent"], []
    try:
        archived = messaging.archive_what_is_due(reader(arguments))
    except Refusal as refusal:  # A topology that has been edited since must not trap the session.
        lines.append(f"Archiving was left for later. {refusal.reason}")
    session.end()
    lines += [f"Archived {archive_id}." for archive_id in archived]
    answer(arguments, {"agent": name, "archived": archived}, *lines, f"This session is no longer {name}.")


def who(arguments: Namespace) -> None:
    found, you = sessions.present(MeshStore.find(arguments.conversations)), None
    try:
        me = reader(arguments)
        you = {"agent": me.name, "topology": me.mesh.topology.name, "source": me.source}
        first = f"You are {me.name}, on {me.mesh.topology.name} (from: {me.source})."
    except Refusal as refusal:
        first = refusal.reason
    lines = [
        one_line("{agent} on {topology}: {state}, process {pid} on {host}, since {started_at}".format(**session), 200)
        for session in found
    ]
    answer(arguments, {"you": you, "sessions": found}, first, *(lines or ["No session has taken a name."]))


def gc(arguments: Namespace) -> None:
    removed = sessions.collect_garbage(MeshStore.find(arguments.conversations))
    answer(arguments, {"removed": removed}, *([f"Removed {path}" for path in removed] or ["Nothing was left over."]))


def speaker(arguments: Namespace) -> None:
    me = reader(arguments)
    if arguments.name or arguments.clear:
        name = sessions.human(me.mesh.topology, arguments.name) if arguments.name else ""
        if not me.session.record():
            raise Refusal("no_identity", f"A speaker belongs to a session. Run `coop mesh init {me.name}` first.")
        me.session.set_speaker(name)
    name = recorder.current_speaker(me)
    answer(arguments, {"speaker": name or None}, f"The speaker is {name or 'nobody'}.")


def dot(arguments: Namespace) -> None:
    me = writer(arguments)
    given: dict[str, str] = {}
    for axis, _, score in (pair.partition("=") for pair in arguments.scores):
        if given.setdefault(axis, score) != score:
            raise Refusal("bad_argument", given_twice(axis, given[axis], score))
    scores = peer_ratings.rate(me.mesh, me.name, arguments.peer, given, arguments.note).scores
    peer, described = me.mesh.topology.named(arguments.peer), ", ".join(f"{axis} {n:g}" for axis, n in scores.items())
    answer(arguments, {"agent": peer, "axes": scores}, f"Rated {peer}: {described}.")


def ratings(arguments: Namespace) -> None:
    mesh = find_mesh(arguments)
    found, lines = peer_ratings.compute_ratings(mesh.store, mesh.topology.everyone), []
    for name, rating in found.items():
        means = ", ".join(f"{axis} {mean:.1f}" for axis, mean in rating.weighted.items())
        detail = f" ({counted(rating.count, 'dot')}: {means})" if rating.count else ""
        lines.append(f"{name:{max(map(len, found))}}  {peer_ratings.describe_rating(rating)}{detail}")
    answer(arguments, {"ratings": {name: asdict(rating) for name, rating in found.items()}}, *lines)
