"""Does a very long diff show its first file on the web desk as fast as a short one?"""

import http.client
import json
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import Figure, new_home
from coop_substrate import Room
from coop_substrate.membership.enrol import change_member
from coop_substrate.workspaces import worktrees
from quartermaster import Quartermaster
from quartermaster.home.paths import Home
from quartermaster.home.web_tokens import Tokens
from quartermaster.ledger import changes
from quartermaster.overseer import Overseer
from quartermaster.web.listener import WebDesk

SHAPES = [(1, 200), (100, 200), (1, 20_000)]  # Files, and lines in each.
ROUNDS = 30


def run(scratch: Path) -> list[Figure]:
    home, repository = new_home(scratch / "home"), scratch / "shop"
    subprocess.run(["git", "init", "-q", "-b", "main", repository], check=True)
    identity = ["-c", "user.name=owner", "-c", "user.email=owner@example.invalid"]
    subprocess.run(["git", "-C", repository, *identity, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    with open(home.coop.config, "a") as config:
        config.write(f"\n[projects.shop]\npath = {json.dumps(str(repository))}\n")
    change_member(home.coop, "bee", {"project": "shop"})
    ids = [_make_change(home, files, lines) for files, lines in SHAPES]
    with WebDesk(home, 0, on_failure=lambda: None) as desk:
        short, *long = _medians(desk.url, Tokens(home).issue("owner"), ids)
    return [
        Figure(
            f"The first file of a 20,000-line diff in {shape} on the web desk, against a 200-line diff",
            taken / short,
            2,
            f"medians {taken:.1f} ms and {short:.1f} ms, for all that the page requests",
        )
        for shape, taken in zip(("100 files", "one file"), long, strict=True)
    ]


def _make_change(home: Home, files: int, lines: int) -> str:
    overseer = Overseer(home)
    with Quartermaster(overseer) as qm:
        id = qm.delegate("bee", "Add the prices")["id"]
        with overseer.ledger.reading():
            workspace = changes.get(overseer, id).workspace()
        worktrees.prepare(home.coop, workspace)
        for file in range(files):
            text = "".join(f'price_{file}_{line} = round(cost("item {line}") * 1.2)\n' for line in range(lines))
            Path(workspace.folder(home.coop), f"prices_{file}.py").write_text(text)
        Room("bee", root=home.coop.path, nick="bee").say(f"[{id}] done")
        qm.tick()
    return id


def _medians(url: str, token: str, ids: list[str]) -> list[float]:
    """The changes take turns, so that a noisy moment falls on all alike. The first round only warms up."""
    taken: dict[str, list[float]] = {id: [] for id in ids}
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as desk:

        def get(path: str) -> dict:
            desk.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            return json.load(desk.getresponse())

        for _ in range(ROUNDS + 1):
            for id, shape in zip(ids, SHAPES, strict=True):
                start = time.perf_counter()
                get("/page/session")
                diff = get(f"/page/changes/{id}/files?commit={get(f'/page/changes/{id}')['commit']}")
                taken[id].append((time.perf_counter() - start) * 1000)
                assert (len(diff["files"]), diff["files"][0]["added"]) == shape
                assert len(diff["first"]["lines"]) >= 200
    return [statistics.median(times[1:]) for times in taken.values()]
