"""The page's views of the mesh: its graphs, and one conversation."""

from typing import cast

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.mesh import api as mesh_api
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.web.highlight import Tree
from quartermaster.web.markdown import tree

PAGE_SIZE = 30


class Participant(TypedDict):
    name: str
    nick: str | None
    human: bool
    role: str | None
    neighbours: list[str]


class Link(TypedDict):
    edge: str
    participants: list[str]


class BegunLink(Link):
    turn: str | None
    held: str | None
    standing: str


class Topology(TypedDict):
    topology: str
    description: str
    nodes: list[Participant]
    links: list[Link]
    edges: list[BegunLink]


class ReadError(TypedDict):
    reason: str


class Graphs(TypedDict):
    topologies: list[Topology]
    unreadable: list[ReadError]


class ConversationArguments(ToolArguments):
    topology: Text
    edge: Text
    until: int | None = Field(None, ge=1)  # The number of the last section wanted.


class Section(TypedDict):
    number: int
    author: str
    topic: str
    at: str | None
    tree: Tree


class Conversation(TypedDict):
    participants: list[str]
    standing: str
    total: int
    page_size: int
    sections: list[Section]


def graphs(overseer: Overseer) -> Graphs:
    return cast(Graphs, mesh_api.graphs(overseer.home.coop))


def conversation(overseer: Overseer, arguments: ConversationArguments) -> Conversation:
    """Return one page of a conversation, archived sections included. By default it is the latest."""
    edge = mesh_api.conversation(overseer.home.coop, arguments.topology, arguments.edge)
    page = list(enumerate(edge["sections"], 1))[: arguments.until][-PAGE_SIZE:]
    return {
        "participants": edge["participants"],
        "standing": edge["standing"],
        "total": len(edge["sections"]),
        "page_size": PAGE_SIZE,
        "sections": [
            {
                "number": number,
                "author": said["author"],
                "topic": said["topic"],
                "at": said["at"],
                "tree": tree(said["body"]),
            }
            for number, said in page
        ],
    }
