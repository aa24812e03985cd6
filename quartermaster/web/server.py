"""Running uvicorn on a background thread, with no polling between requests."""

import asyncio
import logging
import socket

import uvicorn
from starlette.types import ASGIApp


class _Server(uvicorn.Server):
    stopped: socket.socket

    async def main_loop(self) -> None:
        """Sleep until told to stop. uvicorn's own loop polls for that ten times a second."""
        self.stopped.setblocking(False)
        await asyncio.get_running_loop().sock_recv(self.stopped, 1)


def run(app: ASGIApp, listener: socket.socket, stopped: socket.socket) -> None:
    """Take over `listener`, and serve until `stopped` can be read."""
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level=logging.ERROR,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    server.stopped = stopped
    # asyncio turns Nagle's 40 ms delay off only on a socket that names its protocol.
    named = socket.socket(listener.family, listener.type, socket.IPPROTO_TCP, listener.detach())
    asyncio.run(server.serve([named]))
