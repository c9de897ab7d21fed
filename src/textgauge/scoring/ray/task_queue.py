"""The queue between the driver and its workers, as an actor on the driver's node."""

import asyncio

from textgauge.scoring.ray.connection import living_nodes

_SECONDS_BETWEEN_CHECKS = 2


class TaskQueue:
    """The driver puts tasks in, and each worker takes the next."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._nodes: set[str] = set()

    async def put(self, task: bytes) -> None:
        self._queue.put_nowait(task)

    async def take(self, node: str) -> bytes | None:
        """The next task for a worker on `node`, or None once the node of any worker is gone."""
        self._nodes.add(node)
        return await self._queue.get()

    async def watch(self) -> None:
        """Ray would hold a lost node's work until the cluster had room for its workers again, which may be never."""
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
            if self._nodes - living_nodes().keys():
                self._queue.put_nowait(None)
