"""`qm chat`: an interactive client for the room `desk`. It posts there, and prints what the overseer posts."""

import json
import threading
import time
from contextlib import suppress

from coop_substrate.cli.arguments import piped_lines
from coop_substrate.cli.output import print_whole
from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import DESK, OVERSEER, same
from coop_substrate.remote.service import linked
from coop_substrate.rooms import history
from coop_substrate.routing.rooms import open_rooms
from quartermaster.cli.frame import Call, print_note
from quartermaster.cli.output import wrapped
from quartermaster.daemon import workers
from quartermaster.desk import conversation, summaries
from quartermaster.desk.full_tick import full_tick
from quartermaster.ingest.catch_up import catch_up
from quartermaster.overseer import Overseer
from quartermaster.tools import registry
from quartermaster.tools.principal import Principal, Role, Via

_POLL_SECONDS = 0.15
_TICK_SECONDS = 2.0
_QUIT_COMMANDS = ("/quit", "/exit", "quit", "exit")
_PHRASES = ("what's late?", "what's open?", "what needs me?", "chase", "cancel", "accept", "amend", "help")


class _Screen:
    """A printer of the lines that the overseer posts at the desk after this object is created."""

    def __init__(self, overseer: Overseer, as_json: bool) -> None:
        self._rooms = open_rooms(overseer.home.coop, as_stored=True)
        self._cursor = self._rooms.cursor_near_end(DESK, 0)
        self._greeting = f"@{overseer.config.owner} "
        self._as_json = as_json
        self._counted: set[tuple[str, str]] = set()

    def show_new(self) -> None:
        for page in history.pages(self._rooms, DESK, self._cursor):
            self._cursor = page.cursor
            for message in history.without_repeats(page, self._counted):
                if message.proven and same(message.nick, OVERSEER):
                    plain = wrapped(message.text.removeprefix(self._greeting), "qm: ", "    ")
                    print_whole(json.dumps(history.as_json(message)) if self._as_json else plain)


def piped_chat(call: Call) -> None:
    """Read one message per line from stdin, and answer each before reading the next."""
    overseer = call.overseer()
    screen, failed = _Screen(overseer, call.as_json), None
    for line in piped_lines():
        if line.lower() in _QUIT_COMMANDS:
            break
        try:
            if line:
                overseer.refresh()
                call.run("say", text=line)
                full_tick(overseer)
        except Refusal as refusal:
            if refusal.code != "not_done":  # The reply at the desk says why.
                print_note(refusal.reason)
            failed = refusal
        screen.show_new()
    if failed:
        raise Refusal(failed.code, "Not every line was handled; see above.")


def terminal_chat(call: Call) -> None:
    """Run the chat prompt, with history and completion, and print the overseer's lines as they arrive."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.history import FileHistory
    from prompt_toolkit.patch_stdout import patch_stdout

    overseer = call.overseer()
    slash_names = [f"/{name}" for name in registry.offered_to(Principal(Role.OWNER, Via.HOST_CHAT))]

    def completions() -> list[str]:
        nicks = [member.nick for member in overseer.roster.agents.values()]
        with suppress(Refusal), overseer.ledger.reading():
            return [*(f"@{nick}" for nick in nicks), *nicks, *overseer.ledger.open().ids(), *_PHRASES, *slash_names]
        return nicks

    screen, leaving = _Screen(overseer, as_json=False), threading.Event()
    print(wrapped(summaries.of_inbox(overseer), "qm: ", "    "))
    print_note(f'The brain is {overseer.config.brain.kind}. Say "help" for examples; Ctrl-D leaves.')
    if not overseer.home.up_holder():
        print_note("qm up is not running: this chat ticks while it is open, but starts no agent.")
    overseer.home.run.mkdir(exist_ok=True)
    session: PromptSession[str] = PromptSession(
        "you: ",
        history=FileHistory(str(overseer.home.run / "chat-history")),
        completer=WordCompleter(completions, ignore_case=True, WORD=True),
        complete_while_typing=False,
    )
    # With qm up running, that does the work. Otherwise a thread does, so that the prompt never waits for a model.
    worker = workers.Worker(overseer.home, lambda own: own.home.up_holder() or full_tick(own))

    def follow() -> None:
        ticked_at = 0.0
        while not leaving.wait(_POLL_SECONDS):
            with suppress(Refusal):  # The desk may be being recreated. The next post reports the error.
                screen.show_new()
            if time.monotonic() - ticked_at > _TICK_SECONDS:
                ticked_at = time.monotonic()
                worker.wake()

    follower = threading.Thread(target=follow, daemon=True)
    with linked(overseer.home.coop), patch_stdout(), suppress(EOFError):
        follower.start()
        try:
            while True:
                try:
                    if (line := session.prompt().strip()).lower() in _QUIT_COMMANDS:
                        break
                    if line:
                        overseer.refresh()
                        call.run("say", text=line, wait=False)
                        worker.wake()
                except KeyboardInterrupt:
                    continue
                except (Refusal, OSError) as error:
                    refusal = refusal_for(error)
                    print_note(refusal.reason if refusal.details.get("queued") else f"Not posted. {refusal.reason}")
        finally:
            leaving.set()
            follower.join()
            worker.stop()
    if conversation.owes_a_reply(overseer):
        print_note("Finishing your last message. Ctrl-C leaves it for the next tick.")
    catch_up(overseer)
    conversation.handle_pending(
        overseer, wait_seconds=overseer.config.brain.timeout.total_seconds() + 30, owner_only=True
    )
    screen.show_new()
