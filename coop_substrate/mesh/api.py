"""All that the rest of the product may use of the mesh. Only `coop mesh` itself goes further in.

Hooks import this, so each function imports what it needs. The overviews write nothing and raise for nothing that is on
disk: what could not be read is in their `unreadable`.
"""

import os

from coop_substrate.roster.paths import Root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from coop_substrate.mesh.service import MeshService


def service(root: Root) -> "MeshService":
    """Make the host's service that takes launched agents' turns."""
    from coop_substrate.mesh.service import MeshService

    return MeshService(root)


def record_hook_event(root: Root, nick: str, name: str, event: "Mapping[str, object]") -> None:
    """Record a terminal's `prompt` or `stop` event, if the owner has turned that on for this agent."""
    if os.path.exists(root.mesh_recording(nick)):
        from coop_substrate.mesh import terminal

        terminal.on_event(root, nick, name, event)


def edges(root: Root) -> "dict[str, Any]":
    """Return a row under `edges` for each conversation that has begun."""
    from coop_substrate.mesh import overview as views

    return views.edges(root)


def graphs(root: Root) -> "dict[str, Any]":
    """Return, under `topologies`, all that is needed to draw each topology."""
    from coop_substrate.mesh import overview as views

    return views.graphs(root)


def conversation(root: Root, topology: str, edge: str) -> "dict[str, Any]":
    """Return an edge's row, with all that was said on it under `sections`. Raises Refusal."""
    from coop_substrate.mesh import overview as views

    return views.conversation(root, topology, edge)


def agent(root: Root, nick: str) -> "dict[str, Any]":
    """Describe an agent on each topology that it is on, under `seats`."""
    from coop_substrate.mesh import overview as views

    return views.agent(root, nick)


def search(root: Root, words: str, limit: int) -> "dict[str, Any]":
    """Search every topology. Return the newest `hits` that contain every word, and their `total`."""
    from coop_substrate.mesh import overview as views

    return views.search(root, words, limit)
