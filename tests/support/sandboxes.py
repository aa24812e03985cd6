"""A home with an agent in each kind of sandbox."""

import io
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from coop_substrate.isolation import accounts
from support.world import World, needs


def podman_settings(folder):
    """An image that is empty but for the host's /usr, in storage of the test's own."""
    engine = ["podman", "--root", f"{folder}/storage", "--runroot", f"{folder}/run", "--storage-driver", "vfs"]
    engine += ["--runtime", "runc", "--cgroup-manager", "cgroupfs", "--events-backend", "none"]
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name in ("bin", "lib", "lib64", "tmp"):
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode = (tarfile.DIRTYPE, 0o1777) if name == "tmp" else (tarfile.SYMTYPE, 0o777)
            entry.linkname = "" if name == "tmp" else f"usr/{name}"
            tar.addfile(entry)
    subprocess.run([*engine, "import", "-", "coop-agent"], input=archive.getvalue(), check=True, capture_output=True)
    limits = ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
    run_args = ["--network=none", "-v", "/usr:/usr:ro", *limits]
    return f"[sandbox]\nengine = {json.dumps(engine)}\nrun_args = {json.dumps(run_args)}\n"


@pytest.fixture(params=["bwrap", "user", "container"])
def walled(request, monkeypatch):
    """A home that another account can reach, with `bee` isolated and two agents that are not."""
    kind = request.param
    tools = {"bwrap": ["bwrap"], "user": ["setfacl", "/usr/bin/python3"], "container": ["podman", "runc", "setfacl"]}[
        kind
    ]
    needs(all(map(shutil.which, tools)) and (kind == "bwrap" or not os.geteuid()), f"{', '.join(tools)} and root")
    monkeypatch.setenv("PRIVATE", "not for agents")
    folder = Path(tempfile.mkdtemp(prefix="qm-walls-", dir="/tmp"))
    folder.chmod(0o755)
    (folder / "project").mkdir()
    try:
        with World(folder / "home", stopped_clock=False) as live:
            live.kind, live.project = kind, folder / "project"
            live.add("peer", room="den"), live.add("other")
            live.add("bee", command="sh agent.sh", dir=str(live.project), room="den", isolation=kind)
            with open(live.home.coop.config, "a") as config:
                config.write(podman_settings(folder) if kind == "container" else "")
            yield live
    finally:
        live.run("coop", "sandbox", "down")
        for name in accounts.of_this_coop(live.home.coop):
            subprocess.run(["userdel", "--force", name], capture_output=True)
        shutil.rmtree(folder, ignore_errors=True)
