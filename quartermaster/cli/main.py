"""The entry point of `qm`. Commands that scripts run often start without importing all the others."""

import gc
import importlib
import sys

from coop_substrate.cli.streams import run_guarded

# The fast-starting commands, by the module that declares them. A command missing here only starts more slowly.
FAST_START_COMMANDS = {
    "fleet": ("fleet",),
    "ledger": ("assignments", "result", "show"),
    "daemon": ("status",),
    "tick": ("tick",),
    "wait": ("wait",),
    "work": ("close", "delegate", "follow-up"),
}


def main() -> None:
    """Run `qm`, importing only the module of the requested command if it is a fast-starting one."""
    run_guarded(_dispatch)


def _dispatch() -> None:
    gc.set_threshold(100_000)  # Importing makes many objects and no garbage, so the usual 700 only costs time.
    wanted = "".join(sys.argv[1:2])
    if module := next((module for module, names in FAST_START_COMMANDS.items() if wanted in names), None):
        from quartermaster.cli.frame import create_root_app

        app, declared = (
            create_root_app(),
            importlib.import_module(f"quartermaster.cli.{module}").app.registered_commands,
        )
        app.registered_commands = [command for command in declared if command.name == wanted]
    else:
        from quartermaster.cli.commands import app
    try:
        app(prog_name="qm" if sys.argv[0].endswith(".py") else None)
    finally:
        gc.freeze()  # All that matters has been closed, and the last collection would only delay the exit.
