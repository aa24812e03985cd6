"""`coop mesh search`."""

from argparse import Namespace

from coop_substrate.cli.mesh.common import answer, edges_asked_for, find_mesh, format_sections
from coop_substrate.formats.text import counted
from coop_substrate.mesh import search


def grep(arguments: Namespace) -> None:
    wanted, edges = search.patterns(" ".join(arguments.text), regex=arguments.regex), edges_asked_for(arguments)
    found, lines = search.grep(edges, wanted, arguments.limit), []
    for hit in found["hits"]:
        about = (hit["edge"], hit["at"], hit["author"] or "summary", hit["archive"])
        lines.append("  ".join(map(str, filter(None, about))) + f"\n    {hit['excerpt']}")
    if len(lines) < found["total"]:
        lines.append(f"The newest {len(lines)} of {found['total']}. --limit shows more.")
    lines = lines or [f"Nothing matches in {counted(len(edges), 'conversation')}."]
    answer(
        arguments,
        found,
        *lines,
        *(f"Not searched: {error['what']}: {error['reason']}" for error in found["unreadable"]),
    )


def describe(arguments: Namespace) -> None:
    archive = search.find(find_mesh(arguments), arguments.id)
    summary = archive.summary()
    answer(arguments, {"archive": archive.as_result(), "summary": summary}, summary.rstrip())


def expand(arguments: Namespace) -> None:
    mesh = find_mesh(arguments)
    if (text := search.scratch_overflow(mesh, arguments.id)) is not None:
        answer(arguments, {"id": arguments.id, "sections": [], "scratchpad": text}, text)
        return
    sections = search.expand(search.find(mesh, arguments.id))
    answer(
        arguments,
        {"id": arguments.id, "sections": [section.as_result() for section in sections]},
        *format_sections(sections),
    )
