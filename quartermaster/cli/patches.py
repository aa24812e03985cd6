"""Show a patch on a terminal: in colour, through a pager, and with nothing in it able to act or to hide."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from coop_substrate.formats.text import spelled_out

_BOLD, _RED, _GREEN, _CYAN, _REVERSE = "1", "31", "32", "36", "7"
_IN_A_HUNK = {"+": _GREEN, "-": _RED}


def for_terminal(patch: Iterable[bytes], *, stat: bool = False) -> Iterator[str]:
    """Yield each line of a patch, or of its summary, as it is to be shown. NO_COLOR turns the colours off."""
    has_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def painted(text: str, style: str) -> str:
        return f"\033[{style}m{text}\033[0m" if has_colour and style and text else text

    in_hunk = False
    for raw in patch:
        line = raw.removesuffix(b"\n").decode(errors="backslashreplace")
        body = line.removesuffix("\r")
        text = "\t".join(map(spelled_out, body.split("\t")))
        if stat:
            graph = re.fullmatch(r"(.*\| +\d+ )(\+*)(-*)", text)
            text = graph[1] + painted(graph[2], _GREEN) + painted(graph[3], _RED) if graph else text
        elif line.startswith("@@"):
            in_hunk, text = True, painted(text, _CYAN)
        else:
            in_hunk = in_hunk and not line.startswith("diff ")
            text = painted(text, _IN_A_HUNK.get(line[:1], "") if in_hunk else _BOLD)
        yield text + painted("^M" * (body != line), _REVERSE) + "\n"


def page(lines: Iterable[str]) -> None:
    """Send lines through $PAGER, or else `less`. With neither, print them."""
    pager = os.environ.get("PAGER", "less" if os.environ.get("TERM") != "dumb" else "").strip()
    if not (pager and shutil.which(pager.split()[0])):
        sys.stdout.writelines(lines)
        return
    sys.stdout.flush()
    env = {"LESS": "FRX", **os.environ}  # As git has it: no paging for one screenful, and colours pass.
    if "R" not in env["LESS"].upper():
        env["LESS"] = f"-R {env['LESS']}"
    process = subprocess.Popen(
        pager, shell=True, stdin=subprocess.PIPE, env=env, encoding=sys.stdout.encoding, errors="backslashreplace"
    )
    assert process.stdin
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the pager's, which must restore the terminal.
    try:
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.writelines(lines)
        process.wait()
    finally:
        signal.signal(signal.SIGINT, before)
