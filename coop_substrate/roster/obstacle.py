"""`Obstacle`: why an agent's program can't be started."""

from dataclasses import dataclass
from enum import Enum, auto


class ObstacleKind(Enum):
    NO_FOLDER = auto()  # Its working folder does not exist.
    UNSAFE_FOLDER = auto()  # A sandbox may not be given its working folder.
    UNSAFE_SEES = auto()  # A sandbox may not be shown a path in its `sees`.
    NO_SANDBOX = auto()  # This machine or account can't make its kind of sandbox.
    NO_PROGRAM = auto()
    NOT_EXECUTABLE = auto()


@dataclass(frozen=True)
class Obstacle:
    """An obstacle to starting an agent. Code decides by `kind`; `str()` gives a clause for the owner."""

    kind: ObstacleKind
    text: str
    path: str = ""  # The folder or file at fault, if there is one.

    def __str__(self) -> str:
        return self.text


def not_in_repository(path: str) -> Obstacle:
    """Describe a program with a relative path that a project's checkout or workspace does not have."""
    hint = "in a project, a relative path starts at the repository: commit the program, or give its full path"
    return Obstacle(ObstacleKind.NO_PROGRAM, f"the program {path} does not exist ({hint})", path)


def missing_folder(folder: str) -> Obstacle:
    return Obstacle(ObstacleKind.NO_FOLDER, f"its folder {folder} does not exist", folder)
