"""Ranking together the plain list requests that arrive together.

Ranking streams the item table through the cache. Requests that share a pass pay for that once, and
get the same bits as they would alone. They wait only for requests that have come already.
"""

import asyncio
from collections import defaultdict

import numpy as np

from penchant.data.ids import Key
from penchant.model.listing import Lister
from penchant.model.results import Recommendations
from penchant.online.hosted import HostedModel
from penchant.server.clock import time_of_request
from penchant.server.service import Service

_MOST = 64  # users ranked while a write waits


class ListBatcher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting: dict[int, list[tuple[Key, asyncio.Future]]] = defaultdict(list)
        self._count = 0

    def recommend(self, user: Key, length: int) -> asyncio.Future[Recommendations]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, 0)
        future = loop.create_future()
        self._waiting[length].append((user, future))
        self._count += 1
        return future

    def _gather(self, before: int) -> None:
        """A request reaches its route a turn after it is read, so go on until a turn adds none."""
        if before < self._count < _MOST:
            asyncio.get_running_loop().call_soon(self._gather, self._count)
            return
        waiting, self._waiting, self._count = self._waiting, defaultdict(list), 0
        for length, asked in waiting.items():
            for start in range(0, len(asked), _MOST):
                self._answer([e for e in asked[start : start + _MOST] if not e[1].done()], length)

    def _answer(self, asked: list[tuple[Key, asyncio.Future]], length: int) -> None:
        try:
            lists = _lists(self._service.model, [user for user, _ in asked], length)
        except Exception as error:
            for _, future in asked:
                future.set_exception(error)
        else:
            for (_, future), found in zip(asked, lists, strict=True):
                future.set_result(found)


def _lists(model: HostedModel, users: list[Key], length: int) -> list[Recommendations]:
    with model.reading() as state:
        lister = Lister(state, length, time=time_of_request(model.recipe))
        rows = np.array(state.users.known_rows(users), np.int32)
        return lister.named(lister.for_users(users, rows))
