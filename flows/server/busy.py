"""Requests wait their turn at the private servers' database.

SQLite refuses at once a transaction that has read and then wants to write while another is writing. Prefect answers
503 and leaves the rest to the client, but ours retries only once, so that it never waits long for a dead server.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

PATIENCE = 60
"""Seconds that a request may wait for the database."""


class _Busy(Exception):
    pass


class RetryWhileBusy:
    def __init__(self, app: Callable[[Message, Receive, Send], Awaitable[None]]) -> None:
        self._app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = [await receive()]
        while request[-1].get("more_body"):
            request.append(await receive())
        deadline = time.monotonic() + PATIENCE
        unread: list[Message] = []

        async def replay() -> Message:
            return unread.pop(0) if unread else await receive()

        async def send_unless_busy(message: Message) -> None:
            if message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE and time.monotonic() < deadline:
                raise _Busy
            await send(message)

        while True:
            unread[:] = request
            with suppress(_Busy):
                return await self._app(dict(scope), replay, send_unless_busy)
            await asyncio.sleep(random.uniform(0.02, 0.2))
