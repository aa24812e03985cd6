"""The desk's port. The web server is loaded only when somebody first connects, so an unused desk costs nothing."""

import errno
import ipaddress
import selectors
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack

from coop_substrate.errors import Refusal
from coop_substrate.runtimes.serving import log
from quartermaster.home import Home
from quartermaster.web.overseers import Overseers
from quartermaster.web.pulse import Pulse
from quartermaster.web.tokens import Tokens
from quartermaster.web_settings import USUAL_PORT

_NEIGHBOURING_PORTS = 20


def _listen(host: str, port: int | None) -> socket.socket:
    """On exactly `port`. With None, on the usual one or the next that is free, so that a link keeps working."""
    ports = [*range(USUAL_PORT, USUAL_PORT + _NEIGHBOURING_PORTS), 0] if port is None else [port]
    for one in ports:
        try:
            return socket.create_server((host, one), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                raise Refusal(
                    "bad_config",
                    f'Could not listen on "{host}": {error.strerror}. Change host under [web], or use --no-web.',
                ) from None
            why = "it is in use" if error.errno == errno.EADDRINUSE else "that is not permitted"
    raise Refusal("port_in_use", f"Could not listen on port {ports[-1]}: {why}. Choose another --port.")


class WebDesk:
    """Listens from when it is entered until it is left. `on_failure` is called if it stops by itself."""

    def __init__(self, home: Home, port: int | None, on_failure: Callable[[], None]) -> None:
        self.pulse = Pulse()
        self.url = ""
        self._home, self._port, self._on_failure = home, port, on_failure
        self._held = ExitStack()

    def __enter__(self) -> "WebDesk":
        with ExitStack() as held:
            overseers = Overseers(self._home)
            held.callback(overseers.close)
            settings = overseers.glance().config.web
            listener = held.enter_context(_listen(settings.host, settings.port if self._port is None else self._port))
            self._announce(listener)
            stopped, stop = map(held.enter_context, socket.socketpair())
            thread = threading.Thread(target=self._serve, args=(listener, stopped, overseers), name="web", daemon=True)
            thread.start()
            held.callback(thread.join, 5)
            held.callback(stop.close)  # The other end then reads as ready.
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.pulse.ended = True
        self._held.close()

    def _announce(self, listener: socket.socket) -> None:
        host, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(host)
        shown = ("127.0.0.1" if address.version == 4 else "::1") if address.is_unspecified else host
        self.url = f"http://[{shown}]:{port}" if address.version == 6 else f"http://{shown}:{port}"
        log.info("%s", Tokens(self._home).invitation(self.url, on_terminal=sys.stderr.isatty()))
        log.info("Health check: %s/healthz", self.url)
        if not address.is_loopback:
            log.warning("The web desk listens on %s in plain HTTP, so whoever can see that network sees tokens.", host)

    def _serve(self, listener: socket.socket, stopped: socket.socket, overseers: Overseers) -> None:
        try:
            with selectors.DefaultSelector() as selector:
                for one in (listener, stopped):
                    selector.register(one, selectors.EVENT_READ)
                selector.select()
            if not self.pulse.ended:
                from quartermaster.web import app, server

                server.run(app.build(overseers, self.pulse), listener, stopped)
        except Exception:
            log.exception("The web desk failed.")
        finally:
            if not self.pulse.ended:
                self._on_failure()
