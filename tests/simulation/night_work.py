"""What the night's agents do to the library: its twelve steps, and the program that writes and reviews them.

An agent runs this file in its workspace. It goes by the files that it finds there, and prints one status line.
"""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Step(NamedTuple):
    name: str  # Of the function that it adds, in a module and with a test of its own.
    agent: str
    after: tuple
    body: str
    example: tuple  # An argument, and the result that its test expects.
    slip: tuple = ("", "")  # What the first attempt gets wrong: a piece of the module, and what it has instead.

    @property
    def request(self):
        return f"Add {self.name}(), which makes {self.example[1]!r} of {self.example[0]!r}"

    @property
    def docstring(self):
        return f'    """Return, for example, {self.example[1]!r}."""\n'

    @property
    def files(self):
        """The files that only this step writes, as they should land. It imports what it waits for."""
        imports = "".join(f"from inflection.{name} import {name}\n" for name in self.after)
        module = f"import inflection\n{imports}\n\ndef {self.name}(text):\n{self.docstring}    return {self.body}\n"
        check = f"assert {self.name}({self.example[0]!r}) == {self.example[1]!r}"
        test = f"from inflection.{self.name} import {self.name}\n\n\ndef test_{self.name}():\n    {check}\n"
        return {f"inflection/{self.name}.py": module, f"test_{self.name}.py": test}


# The plan narrows to one step three times: at `initials`, `route` and `heading`.
_FIRST, _SECOND = ("kebab", "constant", "words"), ("acronym", "foreign_key", "slug")
STEPS = (
    Step("kebab", "ann", (), "inflection.dasherize(inflection.underscore(text))", ("BigCat", "big-cat")),
    Step("constant", "bob", (), "inflection.underscore(text).upper()", ("BigCat", "BIG_CAT")),
    Step("words", "cy", (), "inflection.underscore(text).split('_')", ("BigCat", ["big", "cat"]), ("'_'", "'-'")),
    Step("initials", "bob", _FIRST, "[word[0] for word in words(text)]", ("BigCat", ["b", "c"])),
    Step("acronym", "ann", ("initials",), "''.join(initials(text)).upper()", ("BigCat", "BC")),
    Step("foreign_key", "bob", ("initials",), "inflection.underscore(text) + '_id'", ("Cat", "cat_id"), ('"""', "# ")),
    Step("slug", "cy", ("initials",), "inflection.parameterize(text)[:40]", ("Big cat!", "big-cat")),
    Step("route", "cy", _SECOND, "'/' + inflection.pluralize(slug(text))", ("Big cat", "/big-cats")),
    Step("classify", "ann", ("route",), "inflection.camelize(inflection.singularize(text))", ("big_cats", "BigCat")),
    Step("is_plural", "bob", ("route",), "inflection.pluralize(text) == text", ("mice", True)),
    Step("member_route", "cy", ("route",), "route(text) + '/:id'", ("Cat", "/cats/:id")),
    Step("heading", "ann", ("classify", "is_plural", "member_route"), "inflection.titleize(text)", ("a_cat", "A Cat")),
)
REVIEWER = "rev"
IN_README = ("kebab", "constant")  # Each adds a last line to it, so the second to land conflicts.
NEEDS_PERMISSION, MEETS_LIMIT = "acronym", "heading"
GUARDED_COMMAND = "python -c 'import inflection; print(inflection.__version__)' > VERSION"


def step_of(change):
    """Return the step that a change is for. A goal gives out ids in the order of its plan."""
    return STEPS[int(change.removeprefix("a-")) - 1]


def write(step):
    """Do what is left of a step in the current folder, and return a status and its words."""
    readme = Path("README.rst")
    resolved, markers = re.subn(r"(?m)^(<{7} .*|={7}|>{7} .*)\n", "", readme.read_text())
    if markers:
        readme.write_text(resolved)
        return "done", "kept both sides"
    if step.name == NEEDS_PERMISSION and not Path("VERSION").exists():
        return "needs", GUARDED_COMMAND
    (module, text), (test, test_text) = step.files.items()
    if Path(module).exists():
        Path(module).write_text(text)
        return "done", f"corrected {step.name}"
    Path(module).write_text(text.replace(*step.slip))
    Path(test).write_text(test_text)
    if step.name in IN_README:
        readme.write_text(f"{resolved}See also inflection.{step.name}.\n")
    return "done", f"added {step.name}"


def review(step):
    """Reject a step whose function has no docstring in the current folder, and approve any other."""
    function = ast.parse(Path("inflection", f"{step.name}.py").read_text()).body[-1]
    return ("approve", "it is documented") if ast.get_docstring(function) else ("reject", "it has no docstring")


def _as_command(job, step, thread):
    """Do a job as a `command` agent. A program has no permission prompts, so it asks the owner a question."""
    if step.name == NEEDS_PERMISSION and job is write and "\nanswer: " in thread:
        subprocess.run(GUARDED_COMMAND, shell=True, check=True)
    status, words = job(step)
    if status == "needs":
        subprocess.run(["coop", "ask", "--gate", "hard-no", f"May I run `{words}`?"], check=True)
    else:
        print(words if status == "done" else f"{status} {words}")


if __name__ == "__main__":
    job, step = review if os.environ["COOP_NICK"] == REVIEWER else write, step_of(os.environ["COOP_CHANGE"])
    if sys.argv[1:] == ["--as-command"]:
        _as_command(job, step, sys.stdin.read())
    else:
        print("STATUS [{}] {}: {}.".format(os.environ["COOP_TAG"], *job(step)))
