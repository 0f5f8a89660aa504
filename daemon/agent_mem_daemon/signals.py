"""Telling a task that there is work, without knowing the task."""

import anyio


class Signal:
    """For one waiter. Several raised while it works count as one."""

    def __init__(self) -> None:
        self._event = anyio.Event()

    def set(self) -> None:
        self._event.set()

    def clear(self) -> None:
        if self._event.is_set():
            self._event = anyio.Event()

    async def wait(self) -> None:
        await self._event.wait()
        self.clear()
