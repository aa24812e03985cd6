"""Draw a topology as text: a row for each agent, and a vertical line for each edge. No I/O."""

from coop_substrate.formats.names import listed
from coop_substrate.mesh.topology import Topology

MOST_LANES = 24


def draw(topology: Topology) -> list[str]:
    """Return the lines of the diagram.

    Humans are left out, since they are joined to everyone. A graph too dense to draw is only listed.
    """
    row = {name: number for number, name in enumerate(topology.agents)}
    spans = [sorted((row[first], row[second])) for first, second in topology.edges]
    lanes: list[dict[int, str]] = []
    for top, bottom in sorted(spans, key=lambda span: (span[1] - span[0], span[0])):
        marks = dict.fromkeys(range(top, bottom), "│") | {top: "┐", bottom: "┘"}
        if not (lane := next((lane for lane in lanes if lane.keys().isdisjoint(marks)), None)):
            lanes.append(lane := {})
        lane.update(marks)
    lanes = lanes if len(lanes) <= MOST_LANES else []
    width, lines = max(map(len, topology.agents), default=0), []
    for name, number in row.items():
        ends = [index for index, lane in enumerate(lanes) if lane.get(number) in ("┐", "┘")]
        cells = ""
        for index, lane in enumerate(lanes):
            mark, reach = lane.get(number, " "), max(ends, default=-1)
            passing = {"┐": "┬", "┘": "┴", "│": "│", " ": "─"}
            cells += "─" + passing[mark] if index < reach else "─" + mark if index == reach else " " + mark
        peers = [peer for peer in topology.neighbours(name) if peer in row]
        lines.append(f"{name:>{width}} {cells}  {listed(peers, 10)}".rstrip())
    return lines
