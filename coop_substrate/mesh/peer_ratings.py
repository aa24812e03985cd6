"""Peer ratings: the scores ("dots") that participants give one another, weighted by each grader's believability."""

import logging
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import nearest
from coop_substrate.formats.text import excerpt, well_formed
from coop_substrate.mesh.json_files import read_record, timestamp
from coop_substrate.mesh.store import AGENT_CHAT_CONFIG, Mesh, MeshStore
from coop_substrate.system.json_lines import append_line, json_lines

log = logging.getLogger("coop")

DEFAULT_AXES = ("clarity", "depth", "reliability", "speed")
NEUTRAL_SCORE, NEUTRAL_BELIEVABILITY = 5, 0.5


@dataclass(frozen=True)
class Dot:
    """One grader's scores for one participant, by axis."""

    grader: str
    scores: dict[str, float]
    at: str = ""
    note: str = ""


@dataclass(frozen=True)
class Rating:
    """The totals of all the dots that one participant has received."""

    count: int
    believability: float
    composite: float | None  # None until somebody has rated it.
    weighted: dict[str, float]
    unweighted: dict[str, float]


def load_axes(store: MeshStore) -> tuple[str, ...]:
    """Return the rating axes: `dot_axes` in the folder's config.json, else in agent-chat's, else the defaults.

    An invalid list is skipped with a warning.
    """
    for path in (store.path("config.json"), os.path.expanduser(AGENT_CHAT_CONFIG)):
        config = read_record(path)
        given = config.get("dot_axes")
        names = [str(name).lower() for name in given] if isinstance(given, list) else []
        if 1 <= len(names) == len(set(names)) <= 8 and all(re.fullmatch(r"[a-z0-9_-]{1,32}", name) for name in names):
            return tuple(names)
        if given is not None or (not config and os.path.isfile(path) and os.path.getsize(path) > 3):
            log.warning('%s is passed over. It should hold JSON such as {"dot_axes": ["clarity"]}: 1 to 8 names.', path)
    return DEFAULT_AXES


def _file(store: MeshStore, name: str) -> str:
    return store.path(".dots", f"{name}.jsonl")


def rate(mesh: Mesh, grader: str, gradee: str, given: Mapping[str, str], note: str = "") -> Dot:
    """Validate and store a grader's scores for another participant. An axis that is left out counts as 5."""
    gradee, known = mesh.topology.named(gradee), load_axes(mesh.store)
    if gradee == grader:
        raise Refusal("bad_argument", f"{grader} can't rate itself. Name another participant.")
    if not given:
        raise Refusal("bad_argument", f"A dot needs a score from 1 to 10 on at least one of: {', '.join(known)}.")
    scores: dict[str, float] = dict.fromkeys(known, NEUTRAL_SCORE)
    for axis, score in given.items():
        if axis.lower() not in known:
            raise Refusal(
                "bad_argument", f'There is no axis "{axis[:40]}".{nearest(axis, known)} The axes: {", ".join(known)}.'
            )
        if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,9})?", score.strip()) or not 1 <= float(score) <= 10:
            raise Refusal("bad_argument", f'The score for {axis} should be from 1 to 10, not "{score[:20]}".')
        scores[axis.lower()] = float(score) if "." in score else int(score)
    dot = Dot(grader, scores, timestamp(), excerpt(well_formed(note), 2_000))
    entry = {"ts": dot.at, "grader": grader, "axes": scores}
    append_line(_file(mesh.store, gradee), entry | ({"note": dot.note} if note else {}))
    return dot


def _is_score(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e9 and not math.isnan(value)


def load_dots(store: MeshStore) -> dict[str, list[Dot]]:
    """Read every dot by gradee, across topologies. Malformed lines and self-ratings are skipped."""
    files = sorted(os.listdir(store.path(".dots"))) if os.path.isdir(store.path(".dots")) else []
    return {
        name: [
            Dot(
                line["grader"],
                {axis: score for axis, score in line["axes"].items() if _is_score(score)},
                str(line.get("ts") or ""),
                str(line.get("note") or ""),
            )
            for line in json_lines(_file(store, name))
            if isinstance(line.get("grader"), str) and isinstance(line.get("axes"), dict) and line["grader"] != name
        ]
        for name in (file.removesuffix(".jsonl") for file in files if file.endswith(".jsonl"))
    }


def _mean(dots: Sequence[Dot], over: Sequence[str], weights: Mapping[str, float]) -> float | None:
    terms = [
        (weights.get(dot.grader, NEUTRAL_BELIEVABILITY), dot.scores[axis])
        for dot in dots
        for axis in over
        if axis in dot.scores
    ]
    total = sum(weight for weight, _ in terms)
    return sum(weight * score for weight, score in terms) / total if total else None


def believability(dots: Mapping[str, Sequence[Dot]], over: Sequence[str]) -> dict[str, float]:
    """Compute each participant's weight as a grader, from 0 to 1.

    It is the fixed point at which each weight is the mean of that participant's scores, weighted by its graders'
    weights.
    """
    current = dict.fromkeys(dots, NEUTRAL_BELIEVABILITY)
    for _ in range(20):
        means = {name: _mean(own, over, current) for name, own in dots.items()}
        before = current
        current = {
            name: NEUTRAL_BELIEVABILITY if mean is None else min(1.0, max(0.0, mean / 10))
            for name, mean in means.items()
        }
        if all(abs(current[name] - before[name]) < 0.001 for name in dots):
            break
    return current


def compute_ratings(store: MeshStore, names: Sequence[str]) -> dict[str, Rating]:
    dots, over = load_dots(store), load_axes(store)
    weights = believability(dots, over)

    def rating(name: str) -> Rating:
        own = dots.get(name, [])
        weighted, unweighted = (
            {axis: mean for axis in over if (mean := _mean(own, [axis], by)) is not None} for by in (weights, {})
        )
        composite = sum(weighted.values()) / len(over) if own else None
        return Rating(len(own), weights.get(name, NEUTRAL_BELIEVABILITY), composite, weighted, unweighted)

    return {name: rating(name) for name in names}


def describe_rating(rating: Rating) -> str:
    score = "not rated" if rating.composite is None else f"rated {rating.composite:.1f}/10"
    return f"{score}, believability {rating.believability:.2f}"
