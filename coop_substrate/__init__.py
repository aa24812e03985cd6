"""The file-based layer that agents use: rooms, inboxes, mail and runners. `Room` is its only public Python name.

Agents run `coop` all day, so the modules behind `coop say` and `coop reply` keep paths as strings
and stay clear of `typing`, `dataclasses` and `pathlib`: together those double the start-up time.
`tests/substrate/cli/test_help.py` lists what `coop say` and `coop hook` may import.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from coop_substrate.room import Room

__all__ = ["Room"]


def __getattr__(name: str) -> object:
    if name == "Room":
        from coop_substrate.room import Room

        return Room
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
