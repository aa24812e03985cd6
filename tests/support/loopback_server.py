"""An HTTP server of the tests' own, for the length of a `with`."""

import threading
from http.server import ThreadingHTTPServer


class Loopback:
    def __init__(self, handler):
        """The handler finds this object as `self.server.owner`."""
        self._listener = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self._listener.owner = self
        self._listener.handle_error = lambda *_: None  # A caller that has given up. It reports that itself.
        self.url = f"http://127.0.0.1:{self._listener.server_port}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown()
        self._listener.server_close()
