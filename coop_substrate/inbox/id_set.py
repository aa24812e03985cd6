"""A set of assignment ids that stays small when it is stored: 50,000 in a row take 15 kB of JSON."""

import re
from collections.abc import Iterable, Iterator

ID = re.compile("a-[1-9][0-9]{0,17}")
_BLOCK = 1024


class IdSet:
    """A view of `blocks`, which has one bit for each id. Changes are made there."""

    def __init__(self, blocks: dict[str, int]) -> None:
        self.blocks = blocks

    def __contains__(self, tag: str) -> bool:
        if not ID.fullmatch(tag):
            return False
        block, bit = _position(tag)
        return bool(self.blocks.get(block, 0) & bit)

    def __iter__(self) -> Iterator[str]:
        for block, bits in self.blocks.items():
            yield from (f"a-{int(block) * _BLOCK + index}" for index in range(_BLOCK) if bits >> index & 1)

    def add(self, tags: Iterable[str]) -> None:
        for block, bit in map(_position, tags):
            self.blocks[block] = self.blocks.get(block, 0) | bit

    def discard(self, tags: Iterable[str]) -> None:
        for block, bit in map(_position, tags):
            if bits := self.blocks.pop(block, 0) & ~bit:
                self.blocks[block] = bits


def _position(tag: str) -> tuple[str, int]:
    block, index = divmod(int(tag.removeprefix("a-")), _BLOCK)
    return str(block), 1 << index
