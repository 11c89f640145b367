"""The viewer's socket and thread."""

import errno
import socket
import threading
from contextlib import ExitStack
from typing import Any, Self

import uvicorn

from axoncore.boards.board import BoardLike
from axoncore.model.errors import SettingsError
from axoncore.model.model import Model
from axoncore.targets import data_for

from .app import make_app
from .description import describe
from .probe import Probe

_LOOPBACK = "127.0.0.1"
_CONNECTIONS = 128  # each may hold a request's body in memory
_PATIENCE_S = 2  # with a client that is still sending or reading at the end


class Viewer:
    """Serves `url` from a thread until it is closed. Use it in a `with` block.

    `data` is there for the page to play, and a `port` of 0 takes any that is free.
    """

    def __init__(
        self,
        model: Model,
        data: Any = None,
        *,
        on: str = "golden",
        board: BoardLike = None,
        port: int = 0,
        **columns: Any,
    ) -> None:
        if columns and data is None:
            raise SettingsError(f"--{next(iter(columns))} describes DATA; give that too.")
        with ExitStack() as resources:
            listener = resources.enter_context(_listen(port))
            self.url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
            dataset = None if data is None else data_for(model, data, True, **columns)
            self._probe = Probe(model, on, board)
            resources.callback(self._probe.close)
            config = uvicorn.Config(
                make_app(self._probe, describe(model, str(on), dataset), dataset),
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                limit_concurrency=_CONNECTIONS,
                timeout_graceful_shutdown=_PATIENCE_S,
            )
            self._server, self._ended = uvicorn.Server(config), threading.Event()
            threading.Thread(target=self._serve, args=(listener,), daemon=True).start()
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def wait(self) -> None:
        """Until it is closed."""
        self._ended.wait()

    def close(self) -> None:
        with self._resources:
            self._server.should_exit = True
            self._probe.close()
            self.wait()

    def _serve(self, listener: socket.socket) -> None:
        try:
            self._server.run([listener])
        finally:
            self._ended.set()  # a join that Ctrl-C interrupts cannot be trusted afterwards


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise SettingsError(f"The port must be from 0 to 65535, not {port}.")
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "is not open to this user"
        raise SettingsError(
            f"Port {port} {cause}; give another with --port, or 0 for any that is free."
        ) from error
    # Connections inherit this. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
