"""Run the `git` program so that it runs and follows nothing that an agent could have written."""

import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from coop_substrate.formats.errors import Refusal, refusal_for

OLDEST_VERSION = (2, 38)  # The first with `merge-tree --write-tree`.
TIME_LIMIT_SECONDS = 600.0
HOST_NAME = "Quartermaster"

# Of the caller's GIT_ variables, only these are kept. They say where the owner's settings and credentials are.
_KEPT_VARIABLES = re.compile(
    r"GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|SSH(_COMMAND|_VARIANT)?|ASKPASS|SSL_\w+|PROXY_\w+|ALLOW_PROTOCOL)"
)
_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_EDITOR": ":",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LANGUAGE": "en",
}
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.fsync": "objects,reference",
    "core.fsyncMethod": "batch",
    "core.quotePath": "false",
    "core.safecrlf": "false",
    "commit.gpgSign": "false",
    "push.gpgSign": "false",
    "log.showSignature": "false",
    "merge.verifySignatures": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "rerere.enabled": "false",
    "submodule.recurse": "false",
    "color.ui": "false",
}
# Git has no switch that turns off all filters, merge drivers or configured hooks, so each is overridden by name.
_OVERRIDES = {
    "filter": {"clean": "", "smudge": "", "process": "", "required": "false"},
    "merge": {"driver": "git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B"},
    "hook": {"enabled": "false"},
}


@dataclass(frozen=True)
class Output:
    """What one git command printed. Bytes that are not UTF-8 are kept as they are in file names."""

    status: int
    stdout: str
    stderr: str

    @property
    def words(self) -> str:
        """Git's own account of what happened, without its hints, for people to read."""
        lines = readable(self.stderr.strip() or self.stdout).splitlines()
        return "\n".join(line for line in lines if line and not line.startswith("hint:"))[-2_000:]


@dataclass(frozen=True)
class Git:
    """Git, pointed at one work tree and its git dir. Neither is ever found through a `.git` file."""

    work_tree: str
    git_dir: str = ""  # Empty only while the owner's repository is being looked for.
    common_dir: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    required_filters: frozenset[str] = frozenset()
    locks: tuple[int, ...] = ()  # Descriptors that each command inherits, and so holds until it has finished.

    def at(self, work_tree: str, git_dir: str, settings: Mapping[str, str] | None = None) -> "Git":
        """Return git for a work tree of this repository, with every program that its settings name turned off."""
        plain = Git(work_tree, git_dir, self.common_dir, locks=self.locks)
        found = plain.run("config", "-z", "--get-regexp", rf"^({'|'.join(_OVERRIDES)})\..*\.", ok=(0, 1))
        overrides, required = dict(settings or {}), set()
        for entry in split(found.stdout):
            key, has_value, value = entry.partition("\n")
            section, _, name = key.rpartition(".")[0].partition(".")
            overrides |= {f"{section}.{name}.{option}": off for option, off in _OVERRIDES[section].items()}
            if key == f"filter.{name}.required" and (not has_value or value.lower() in ("true", "yes", "on", "1")):
                required.add(name)
        return replace(plain, settings=overrides, required_filters=frozenset(required))

    def holding(self, descriptors: Sequence[int]) -> "Git":
        return replace(self, locks=(*self.locks, *descriptors))

    def with_variables(self, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables})

    def run(
        self, *arguments: str, stdin: str = "", ok: Sequence[int] | None = (0,), seconds: float | None = None
    ) -> Output:
        """Run one command. Refuse if it outlasts its time limit, or if its exit status is not in `ok`.

        It has its own session, and files in place of pipes, so that it finishes even if this process is killed.
        """
        try:
            output = self._run(arguments, stdin, seconds or TIME_LIMIT_SECONDS)
        except OSError as error:
            if error.filename == "git":
                raise Refusal("git_missing", "Projects need the `git` program, which is not on PATH.") from None
            raise refusal_for(error, f"run git in {self.work_tree}") from None
        if output.status < 0 or (ok is not None and output.status not in ok):
            raise self.failure(arguments[0], output)
        return output

    def failure(self, command: str, output: Output) -> Refusal:
        words = output.words or f"It ended with status {output.status}."
        return Refusal("git_failed", f"`git {command}` failed in {self.work_tree}: {words}")

    def text(self, *arguments: str, stdin: str = "") -> str:
        return self.run(*arguments, stdin=stdin).stdout.strip()

    def fields(self, *arguments: str, stdin: str = "") -> list[str]:
        """Run a command that was given `-z`, and return what it lists."""
        return split(self.run(*arguments, stdin=stdin).stdout)

    def find(self, name: str) -> str:
        """Return the commit that `name` stands for, or "" if there is none."""
        found = self.run("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", ok=(0, 1))
        return "" if found.status else found.stdout.strip()

    def tree_of(self, commit: str) -> str:
        return self.text("rev-parse", "--verify", f"{commit}^{{tree}}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or not self.run("merge-base", "--is-ancestor", older, newer, ok=(0, 1)).status

    def merge_base(self, one: str, other: str) -> str:
        """Return the latest commit that both hold, or "" if they share no history."""
        return self.run("merge-base", one, other, ok=(0, 1)).stdout.strip()

    def paths_changed(self, old: str, new: str) -> list[str]:
        return self.fields("diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", old, new)

    def commit_tree(self, tree: str, parents: Iterable[str], message: str, author: str = HOST_NAME) -> str:
        """Make a commit that is on no branch."""
        options = [word for parent in dict.fromkeys(parents) if parent for word in ("-p", parent)]
        git = self.with_variables(**_identity("AUTHOR", author))
        return git.text("commit-tree", tree, *options, stdin=readable(message).replace("\0", "").strip() + "\n")

    def merge_trees(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Merge two commits without touching a file. Return the tree, with any conflict markers, and the conflicts."""
        options = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
        merged = self.run("merge-tree", *options, ours, theirs, ok=(0, 1))
        if not merged.stdout:
            raise self.failure("merge-tree", merged)
        tree, *conflicts = split(merged.stdout)
        return tree, conflicts

    def needing_filters(self, paths: Sequence[str]) -> list[str]:
        """Return those of `paths` that are unusable without a filter, as files in Git LFS are."""
        if not (self.required_filters and paths):
            return []
        found = self.run("check-attr", "-z", "--stdin", "filter", stdin=joined(paths)).stdout.split("\0")
        return [path for path, name in zip(found[::3], found[2::3], strict=False) if name in self.required_filters]

    def _run(self, arguments: Sequence[str], stdin: str, seconds: float) -> Output:
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            given.write(os.fsencode(stdin))
            given.seek(0)
            child = subprocess.Popen(
                ["git", *arguments],
                stdin=given,
                stdout=out,
                stderr=err,
                cwd=self.work_tree,
                env=self._environment(),
                start_new_session=True,
                pass_fds=self.locks,
            )
            started, timer = time.monotonic(), threading.Timer(seconds, _end_group, (child,))
            timer.daemon = True
            timer.start()
            try:
                status = child.wait()
            finally:
                timer.cancel()
            if status == -signal.SIGTERM and time.monotonic() - started >= seconds:
                raise Refusal("git_timeout", f"`git {arguments[0]}` did not finish in {seconds:g} s, and was ended.")
            out.seek(0)
            err.seek(0)
            return Output(status, os.fsdecode(out.read()), os.fsdecode(err.read()))

    def _environment(self) -> dict[str, str]:
        env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or _KEPT_VARIABLES.fullmatch(k)}
        # A relative entry would find programs in the work tree.
        env["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if os.path.isabs(folder))
        env |= {**_VARIABLES, **_identity("AUTHOR", HOST_NAME), **_identity("COMMITTER", HOST_NAME), **self.variables}
        if self.git_dir:
            env |= {"GIT_DIR": self.git_dir, "GIT_COMMON_DIR": self.common_dir, "GIT_WORK_TREE": self.work_tree}
        settings = {**_SETTINGS, **self.settings}
        for number, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env | {"GIT_CONFIG_COUNT": str(len(settings))}


def _identity(role: str, name: str) -> dict[str, str]:
    return {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": f"{name.lower()}@quartermaster.invalid"}


def _end_group(child: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGTERM)  # On which git deletes its lock files.


@cache
def require_recent_git() -> None:
    """Refuse if the installed git is too old."""
    said = Git(os.sep).text("version")
    if tuple(int(number) for number in re.findall(r"\d+", said)[:2]) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise Refusal("git_too_old", f"Projects need git {oldest} or later, and this is {said}. Upgrade git.")


def split(listing: str) -> list[str]:
    return [entry for entry in listing.split("\0") if entry]


def joined(entries: Iterable[str]) -> str:
    return "".join(f"{entry}\0" for entry in entries)


def readable(text: str) -> str:
    """Replace the bytes that are not UTF-8, so that the text can be stored and shown."""
    return os.fsencode(text).decode(errors="replace")


def listed(paths: Sequence[str], most: int = 10) -> str:
    """Name some files in a sentence."""
    more = f" and {len(paths) - most:,} more" if len(paths) > most else ""
    return readable(", ".join(paths[:most])) + more
