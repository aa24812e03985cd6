"""The web desk's listening socket. The server is loaded at the first connection, so an unused desk costs nothing."""

import errno
import ipaddress
import selectors
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack

from coop_substrate.formats.errors import Refusal
from coop_substrate.runner.daemon import log
from quartermaster.home.paths import Home
from quartermaster.home.web_config import DEFAULT_PORT
from quartermaster.home.web_tokens import Tokens
from quartermaster.web.pool import OverseerPool
from quartermaster.web.sse import ChangeFeed

_NEIGHBOURING_PORTS = 20


def _listen(host: str, port: int | None) -> socket.socket:
    """Open a listening socket on `port`.

    With None, use the usual port or the next free one, so that links keep working across restarts.
    """
    ports = [*range(DEFAULT_PORT, DEFAULT_PORT + _NEIGHBOURING_PORTS), 0] if port is None else [port]
    for candidate in ports:
        try:
            return socket.create_server((host, candidate), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                raise Refusal(
                    "bad_config",
                    f'Could not listen on "{host}": {error.strerror}. Change host under [web], or use --no-web.',
                ) from None
            why = "it is in use" if error.errno == errno.EADDRINUSE else "that is not permitted"
    raise Refusal("port_in_use", f"Could not listen on port {ports[-1]}: {why}. Choose another --port.")


class WebDesk:
    """A context manager that serves the web desk.

    If the server stops by itself, `on_failure` is called, and the block ends in a Refusal.
    """

    def __init__(self, home: Home, port: int | None, on_failure: Callable[[], None]) -> None:
        self.change_feed = ChangeFeed()
        self.url = ""
        self._home, self._port, self._on_failure = home, port, on_failure
        self._resources = ExitStack()
        self._has_failed = False

    def __enter__(self) -> "WebDesk":
        with ExitStack() as resources:
            pool = OverseerPool(self._home)
            resources.callback(pool.close)
            settings = pool.shared_reader().config.web
            listener = resources.enter_context(
                _listen(settings.host, settings.port if self._port is None else self._port)
            )
            self._announce(listener)
            stopped, stop = map(resources.enter_context, socket.socketpair())
            thread = threading.Thread(target=self._serve, args=(listener, stopped, pool), name="web", daemon=True)
            thread.start()
            resources.callback(thread.join, 5)
            resources.callback(stop.close)  # The other end then reads as ready.
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.change_feed.ended = True
        self._resources.close()
        if self._has_failed:
            raise Refusal("up_failed", "qm up has stopped, since its web desk failed. Start it again.")

    def _announce(self, listener: socket.socket) -> None:
        """Set `url` and log it, with a warning if the address is not loopback."""
        host, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(host)
        shown = ("127.0.0.1" if address.version == 4 else "::1") if address.is_unspecified else host
        self.url = f"http://[{shown}]:{port}" if address.version == 6 else f"http://{shown}:{port}"
        log.info("%s", Tokens(self._home).invitation(self.url, on_terminal=sys.stderr.isatty()))
        log.info("Health check: %s/healthz", self.url)
        if not address.is_loopback:
            log.warning("The web desk listens on %s in plain HTTP, so whoever can see that network sees tokens.", host)

    def _serve(self, listener: socket.socket, stopped: socket.socket, pool: OverseerPool) -> None:
        """Wait for the first connection, then load the server and run it until stopped."""
        try:
            with selectors.DefaultSelector() as selector:
                for sock in (listener, stopped):
                    selector.register(sock, selectors.EVENT_READ)
                selector.select()
            if not self.change_feed.ended:
                from quartermaster.web import app, server

                server.run(app.build(pool, self.change_feed), listener, stopped)
        except Exception:
            log.exception("The web desk failed.")
        finally:
            if not self.change_feed.ended:
                self._has_failed = True
                self._on_failure()
