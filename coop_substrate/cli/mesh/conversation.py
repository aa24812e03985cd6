"""`coop mesh` commands that send and read messages, or have an agent's program reply."""

import json
import signal
import threading
from argparse import Namespace
from dataclasses import asdict

from coop_substrate.cli.arguments import text_argument
from coop_substrate.cli.mesh.common import answer, format_sections, reader, writer
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.mesh import (
    archive_store,
    launcher,
    locks,
    messaging,
    overview,
    prompt,
    recorder,
    service,
    terminal,
    turn_runner,
)
from coop_substrate.mesh.identity import Me
from coop_substrate.mesh.topology import PARKED
from coop_substrate.mesh.turn_runner import MeshTurnOutcome
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.runner import daemon


def send(arguments: Namespace) -> None:
    me = writer(arguments)
    edge, text = me.edge(arguments.peer), text_argument(" ".join(arguments.text))
    result = messaging.send(me, edge, text, one_line(arguments.topic, 200) or "message", park=arguments.park)
    then = "It is parked." if result.next == PARKED else f"It is {result.next}'s turn."
    if result.waiting_for:
        then = f"You keep the turn while you wait for {', '.join(result.waiting_for)}."
    lines = [f"Sent on {edge.id}. {then}", *(f"Not applied, {why}" for why in result.not_applied)]
    if result.next == edge.other(me.name) and (why := overview.why_unattended(me.mesh, result.next)):
        lines.append(f"It may wait: {why}.")
    answer(arguments, {"edge": edge.id, **asdict(result)}, *lines)


def read(arguments: Namespace) -> None:
    me = reader(arguments)
    edge = me.edge(arguments.peer)
    transcript, archives = archive_store.load_edge(edge)
    sections, row = (
        archive_store.history(edge) if arguments.all else transcript.sections,
        overview.edge_row(me.mesh, edge),
    )
    complete = arguments.all or not archives
    lines = [] if complete else ["Some sections are archived. --all prints them too.\n"]
    result = row | {"sections": [section.as_result() for section in sections], "complete": complete}
    answer(arguments, result, *lines, *format_sections(sections), f"{edge.id}: {row['standing']}")


def brief(arguments: Namespace) -> None:
    me = reader(arguments)
    if arguments.peer:
        text = prompt.for_turn(me.mesh, me.edge(arguments.peer), me.name)
    else:
        text = "\n\n".join(prompt.briefing(me.mesh, me.name))
    answer(arguments, {"prompt": text}, text.rstrip())


def _result(outcome: MeshTurnOutcome) -> dict[str, object]:
    result = {"agent": outcome.agent, "edge": outcome.edge.id, "state": outcome.state, "why": outcome.why or None}
    return result | asdict(outcome.sent)


def _runner(arguments: Namespace) -> Me:
    locks.check_not_inside_a_turn()
    me = writer(arguments)
    if warning := launcher.program_of(me.mesh, me.name).warning():
        daemon.log.warning("%s", warning)
    return me


def run(arguments: Namespace) -> None:
    me, stop, outcomes = _runner(arguments), threading.Event(), []
    edges = [me.edge(peer) for peer in arguments.peers] or me.mesh.begun_edges(me.name)
    before = signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        for edge in edges:
            for outcome in turn_runner.run(me.mesh, edge, me.name, stop, retry=True):
                outcomes.append(outcome)
                if not arguments.json:
                    answer(arguments, {}, str(outcome))
    finally:
        signal.signal(signal.SIGTERM, before)
    turns, archived = list(map(_result, outcomes)), messaging.archive_what_is_due(me)
    if failed := [f"{outcome.agent} on {outcome.edge.id}" for outcome in outcomes if outcome.state == "failed"]:
        reason = f"No reply came from {', '.join(failed)}. The turn has not moved, so `coop mesh run` tries again."
        raise Refusal("turn_failed", reason, turns=turns)
    if arguments.json or not outcomes:
        where = "any of those edges" if arguments.peers else "any edge"
        answer(arguments, {"turns": turns, "archived": archived}, f"It is not {me.name}'s turn on {where}.")


def watch(arguments: Namespace) -> None:
    me, stop = reader(arguments) if arguments.notify else _runner(arguments), threading.Event()
    peers = [me.mesh.topology.neighbour(me.name, peer) for peer in arguments.peers]
    daemon.set_up_process(stop.set)
    if arguments.notify:
        for edge in service.arrivals(me.mesh, me.name, peers, stop):
            last, peer = edge.last(), edge.other(me.name)
            result = {"edge": edge.id, "peer": peer, "last": last.as_result() if last else None}
            said = f" {last.author}: {one_line(last.body, 160)}" if last else ""
            answer(arguments, result, f"Your turn with {peer}.{said}")
            if arguments.once:
                return
        return
    daemon.log.info("Taking %s's turns on %s. Ctrl-C stops it.", me.name, me.mesh.topology.name)
    for outcome in service.keep_running(me.mesh, me.name, peers, stop):
        answer(arguments, _result(outcome), str(outcome))
        if arguments.once and outcome.state == "failed":
            raise Refusal("turn_failed", f"No reply came from {outcome.agent}. `coop mesh run` tries again.")
        if arguments.once and outcome.agent == me.name and outcome.sent.next not in ("", me.name):
            return


def record_turn(arguments: Namespace) -> None:
    me, text = writer(arguments), text_argument("-")
    if len(text.encode()) > MOST_TEXT_BYTES:
        raise Refusal("too_long", "The exchange is over 10 MB. Nothing was recorded.")
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict) or not all(isinstance(given.get(key), str) for key in ("user", "assistant")):
        raise Refusal(
            "bad_argument", 'Nothing was recorded. Stdin should be JSON such as {"user": "hi", "assistant": "hello"}.'
        )
    edge, digest, repeated = recorder.record(me, given["user"], given["assistant"], arguments.key)
    message = f"That is on {edge.id} already." if repeated else f"Recorded on {edge.id}."
    answer(arguments, {"edge": edge.id, "sha256": digest, "repeated": repeated}, message)


def switch_recording(arguments: Namespace) -> None:
    me, on = reader(arguments), arguments.action == "on"
    terminal.switch(me, on=on)
    message = (
        f"What is typed in {me.name}'s terminal, and its answers, {'are now' if on else 'are no longer'} recorded."
    )
    answer(arguments, {"agent": me.name, "recording": on}, message)
