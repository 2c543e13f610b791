"""Waiting by blocking. The first caller in a line runs the commit for those behind it."""

import time
from collections.abc import Callable, Hashable
from threading import Lock, RLock, get_ident
from typing import Any, TypeVar

from budgetstore.storage import faults, forks
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job
from budgetstore.work.sharing import Line, line_for
from budgetstore.work.unit import UnitOfWork

T = TypeVar("T")


class _ThreadLine(Line[Lock]):
    leader: Job | None = None  # its caller runs the next batch
    thread: int | None = None  # the one that is running a batch


class Threads:
    is_async = False

    def __init__(self) -> None:
        self.after_fork_in_child()
        forks.watch(self)

    def after_fork_in_child(self) -> None:
        self._mutex = RLock()
        self._lines: dict[Hashable, _ThreadLine] = {}

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def shielded(self, work: Callable[[], T]) -> T:
        return work()

    def offload(self, work: Callable[..., T], *arguments: Any) -> T:
        return work(*arguments)

    def submit(self, context: Context, job: Job) -> None:
        while not job.finished:
            key = line_for(context, job)
            line, signal, batch = None, None, []
            try:
                with self._mutex:
                    line = self._lines.get(key)
                    if line is None:
                        line = self._lines[key] = _ThreadLine()
                        line.leader = job
                    elif line.thread == get_ident():
                        # A finalizer or signal handler is calling from inside this thread's commit.
                        return job.fail(faults.locked())
                    else:
                        signal = line.signals[job] = Lock()
                        signal.acquire()
                    line.waiting.append(job)
                if signal is not None:
                    signal.acquire()
                while line.leader is job:
                    with self._mutex:
                        batch, line.thread = line.next_batch(), get_ident()
                    UnitOfWork(context, batch).run()
                    self._hand_on(context, key, line, batch)
            except BaseException:
                job.withdrawn = True
                if line is not None:
                    self._leave(context, key, line, job, batch)
                raise
        return None

    def _hand_on(
        self, context: Context, key: Hashable, line: _ThreadLine, batch: list[Job]
    ) -> None:
        with self._mutex:
            waking = line.after(batch, context, key)
            batch.clear()
            line.leader, line.thread = line.waiting[0] if line.waiting else None, None
            if line.leader is None:
                del self._lines[key]
            else:
                waking.append(line.leader)
            for job in waking:
                if job in line.signals:
                    line.signals.pop(job).release()

    def _leave(
        self, context: Context, key: Hashable, line: _ThreadLine, job: Job, batch: list[Job]
    ) -> None:
        """Step out of the line after an interrupt, without stranding anyone behind."""
        with self._mutex:
            signal = line.signals.get(job)
            if job in line.waiting:
                line.waiting.remove(job)
                line.signals.pop(job, None)
                signal = None
            if line.leader is job:
                self._hand_on(context, key, line, batch)
        if signal is not None:
            signal.acquire()  # another thread is deciding it
