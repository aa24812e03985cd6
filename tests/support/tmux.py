"""A tmux server of a test's own, for the web desk's panes."""

import json
import shutil
import subprocess
import tempfile

import pytest

from support.world import needs


@pytest.fixture
def tmux(live):
    """A tmux server of this test's own, whose session `workshop` copies what is typed to the file `typed`.

    It yields a function that runs a tmux command there.
    """
    needs(shutil.which("tmux"), "tmux")
    with tempfile.TemporaryDirectory(prefix="qm-") as folder:  # A socket's path must be short.
        program = ["tmux", "-f", "/dev/null", "-S", f"{folder}/tmux"]
        session = ["new-session", "-d", "-s", "workshop", "-n", "shell", "echo '<b>ready</b>'; cat > typed"]
        (live.path / "typed").touch()  # Tests read it, and the session's shell may be slow to make it.
        subprocess.run([*program, *session], cwd=live.path, check=True)
        try:
            live.configure_table("web", tmux_socket=f"{folder}/tmux")
            yield lambda *arguments: subprocess.run([*program, *arguments], check=True)
        finally:
            subprocess.run([*program, "kill-server"], check=True)


def allow_typing(live, *nicks):
    live.home.config.write_text(live.home.config.read_text() + f"type_into = {json.dumps(nicks)}\n")
