"""Callers who all wait for one account at once, so that they share a commit if they may."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.waiting import PATIENCE, wait_until


class Gate:
    """A store's clock. While it is shut, a call stops where it would decide, holding no lock."""

    def __init__(self, clock):
        self._clock, self._open = clock, threading.Event()
        self._open.set()

    def __call__(self):
        assert self._open.wait(PATIENCE)
        return self._clock()

    def let_in_together(self, store, calls):
        """Start each call in a thread, and let them go on once every one is in a line."""
        lines = store._executor.runtime._lines

        def settled():
            # A caller who has yet to ask where its statements land is about to change lines.
            jobs = [job for line in [*lines.values()] for job in [*line.callers]]
            return sum(not getattr(job, "must_probe", False) for job in jobs)

        self._open.clear()
        with ThreadPoolExecutor(len(calls)) as pool:
            try:
                futures = []
                for call in calls:
                    futures.append(pool.submit(call))
                    wait_until(lambda: settled() == len(futures))
            finally:
                self._open.set()
        return [future.result() for future in futures]
