"""The server on a port of loopback, in this process, where a test can pause, stop and watch it."""

import asyncio
import socket
import threading
from functools import cache

import httpx
import uvicorn

from penchant.online.precompiling import precompile
from penchant.server.running import configuration
from tests.server.harness import Inside, wait_for

_precompile = cache(precompile)  # or a first request could outlast the console's time-out


class Site(Inside):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        model = self.service.model
        _precompile(model.recipe, described=model.state.scorer.content is not None)
        self.is_paused = False  # requests are carried out, and their answers held back
        self.requests = []  # (method, path) of each one from a browser
        self.queries = {}  # the latest for each path
        self._port = 0
        self.listen()
        self.url = f"http://127.0.0.1:{self._port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def listen(self):
        listener = socket.create_server(("127.0.0.1", self._port))
        self._port = listener.getsockname()[1]
        self._server = uvicorn.Server(configuration(self._watched()))
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        wait_for(lambda: self._server.started)

    def hang_up(self):
        self.is_paused, self._server.should_exit = False, True
        self._thread.join()

    def stop(self):
        self.http.close()
        self.hang_up()
        super().stop()

    def writes(self):
        """What browsers have asked for, other than to read."""
        return [each for each in self.requests if each[0] != "GET" and each[1] != "/v1/recommend"]

    def _watched(self):
        async def app(scope, receive, send):
            is_browser = b"Mozilla" in dict(scope["headers"])[b"user-agent"]

            async def held(message):
                while self.is_paused and is_browser:
                    await asyncio.sleep(0.02)
                await send(message)

            if is_browser:
                self.requests.append((scope["method"], scope["path"]))
                self.queries[scope["path"]] = scope["query_string"].decode()
            await self.app(scope, receive, held)

        return app
