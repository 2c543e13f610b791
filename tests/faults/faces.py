"""A blocking store and an async one, behind the same blocking calls."""

import asyncio
import os
import selectors
from collections import defaultdict

from budgetstore import AsyncBudgetStore, BudgetStore
from tests.support.ways import way_in


class Awaited:
    """An async store whose calls block, on a loop of its own, so that one client drives both."""

    def __init__(self, url, way=None, **options):
        self._store = AsyncBudgetStore(way_in(url, way, is_async=True), **options)
        self._runners = defaultdict(lambda: asyncio.Runner(loop_factory=_new_loop))
        self._task = None

    @property
    def _runner(self):
        return self._runners[os.getpid()]  # no event loop survives a fork

    @property
    def engine(self):
        return self._store.engine

    def run(self, work):
        """Await `work(store)`."""

        async def as_a_task():
            self._task = asyncio.current_task()
            return await work(self._store)

        return self._runner.run(as_a_task())

    def cancel(self):
        """Cancel the call that is under way, if any, as an async program's signal handlers do."""
        if self._task is not None:
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def __getattr__(self, name):
        def call(*arguments, **options):
            return self.run(lambda store: getattr(store, name)(*arguments, **options))

        return call

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._runner:
            self.close()


def _new_loop():
    # With epoll, a forked child's exit would unregister its parent's sockets.
    return asyncio.SelectorEventLoop(selectors.SelectSelector())


def blocking(url, way=None, **options):
    return BudgetStore(way_in(url, way), **options)


FACES = {"sync": blocking, "async": Awaited}
