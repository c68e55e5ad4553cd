"""The process: its socket, its signals, and uvicorn."""

import gc
import logging
import os
import signal
import socket
from dataclasses import replace

import uvicorn
from starlette.types import ASGIApp

from penchant.errors import SettingsError
from penchant.online.precompiling import on_first_compile, precompile_for
from penchant.server.http.app import application
from penchant.server.http.guard import is_loopback
from penchant.server.http.protocol import HttpProtocol
from penchant.server.http.tokens import MAKE_ONE, Tokens
from penchant.server.service import Service
from penchant.server.settings import Settings

logger = logging.getLogger(__name__)

_COMPILING = "Compiling the kernels that are not in the cache. This can take a minute."
_GRACE_SECONDS = 10  # for requests under way when the server is told to stop
_IDLE_SECONDS = 75  # longer than most proxies keep a connection, so that they close it first


def run(settings: Settings, host: str, port: int, tokens: Tokens) -> None:
    """Serve until SIGTERM or Ctrl-C. Connections are refused until everything is ready."""
    check_access(host, tokens)
    # Starting is as safe to cut short as a crash, and the compiler would swallow an exception.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    with (
        _bound(host, port) as listener,
        on_first_compile(lambda: logger.info(_COMPILING)),
        Service(replace(settings, name=_name(listener))) as service,
    ):
        precompile_for(service.model.state)
        server = Server(application(service, tokens), service)
        for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes them on once it has stopped
            signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
        gc.freeze()  # a full collection of the compiler's objects would stall requests
        server.run([listener])
    if service.writer.broken:
        raise service.writer.broken
    logger.info("Stopped.")


def check_access(host: str, tokens: Tokens) -> None:
    if not tokens and not is_loopback(host):
        raise SettingsError(
            f"Other machines could reach --host {host!r}, so it needs a token in the environment "
            f"variable PENCHANT_TOKEN. {MAKE_ONE}"
        )


def configuration(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=HttpProtocol,
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,  # queries hold users' ids
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, service: Service) -> None:
        super().__init__(configuration(app))
        self._service = service

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            host, port = listener.getsockname()[:2]
            counts = self._service.model.counts()
            logger.info(
                f"Serving {counts['users']:,} users and {counts['items']:,} items at "
                f"http://{f'[{host}]' if ':' in host else host}:{port}/"
            )

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._service.writer.broken is not None


def _name(listener: socket.socket) -> str:
    return f"{socket.gethostname()}:{listener.getsockname()[1]}"


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise SettingsError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from error
    return listener
