"""Waiting by blocking. A caller that finds its line idle runs the commit for all who are in it.

A signal handler may raise between any two steps, so each step that others depend on can be
repeated. `threading` and `time` are looked into at each use, as gevent may patch them later.
"""

from __future__ import annotations

import contextvars
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from budgetstore.errors import OutcomeUnknownError
from budgetstore.storage.connections import faults, forks
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job
from budgetstore.work.unit import UnitOfWork
from budgetstore.work.waiting.runtime import Lock, Tick
from budgetstore.work.waiting.sharing import line_for, next_batch

T = TypeVar("T")

_LONGEST_COMMIT = 10  # times the store's patience, after which its leader is given up for lost


class _Line:
    def __init__(self) -> None:
        # Every caller that is present, with the lock that it sleeps on. Each removes itself.
        self.callers: dict[Job, threading.Lock | None] = {}
        self.leader: Job | None = None
        # Only while there is a leader: what it is committing, in which thread, and by when.
        self.batch: list[Job] = []
        self.thread = 0
        self.overdue = 0.0

    @property
    def waiting(self) -> list[Job]:
        return [job for job in self.callers if not (job.finished or self.is_deciding(job))]

    def is_deciding(self, job: Job) -> bool:
        return self.leader is not None and job in self.batch

    def depose(self) -> None:
        """An overdue leader may only be stalled, so no job of its batch can go into another."""
        if self.leader is not None:
            self.callers.pop(self.leader, None)
            for job in self.batch:
                if not (job is self.leader or job.finished):
                    _give_up_on(job)
            self.leader = None

    def wake(self) -> None:
        """Those that have been through a commit, and the first of the rest to lead the next."""
        for job in [*self.batch, *self.waiting[:1]]:
            signal = self.callers.get(job)
            if signal is not None and signal.locked():
                signal.release()
        self.batch = []


class _Timer:
    def __init__(self, name: str, delay: float, tick: Tick) -> None:
        self._stopping = stopping = threading.Event()

        def run(delay: float | None) -> None:
            # A delay of 0 ticks at once, even if the timer has been stopped meanwhile.
            while delay is not None and not (delay and stopping.wait(delay)):
                delay = tick()

        in_context = contextvars.copy_context().run
        self._thread = threading.Thread(
            target=in_context, args=[run, delay], name=name, daemon=True
        )
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()


class Threads:
    is_async = False
    start_timer = _Timer

    def __init__(self) -> None:
        self.after_fork_in_child()
        forks.watch(self)

    def after_fork_in_child(self) -> None:
        self._mutex = threading.RLock()
        self._lines: dict[Hashable, _Line] = {}

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def shielded(self, work: Callable[[], T], variables: contextvars.Context | None = None) -> T:
        return work() if variables is None else variables.run(work)

    def offload(self, work: Callable[..., T], *arguments: Any) -> T:
        return work(*arguments)

    def wait_for(self, returned: Any) -> Any:
        return returned

    def new_lock(self) -> Lock:
        return threading.RLock()

    def submit(self, context: Context, job: Job) -> None:
        while not job.finished:
            key = line_for(context, job)
            try:
                self._stand_in_line(context, key, job)
                self._leave(key, job)
            except BaseException:
                job.withdrawn = True
                self._leave(key, job)
                raise

    def _stand_in_line(self, context: Context, key: Hashable, job: Job) -> None:
        """Return when the job is finished, or needs other locks than this line's."""
        patience, accounts = context.database.patience, job.accounts
        give_up = time.monotonic() + patience
        while not job.finished and job.accounts is accounts:
            with self._mutex:
                line, now = self._lines.get(key), time.monotonic()
                if line is None:
                    line = self._lines[key] = _Line()
                signal: threading.Lock | None = None
                line.callers[job] = None
                if job.finished:
                    return None
                if line.leader is None or now > line.overdue:
                    if line.is_deciding(job):
                        return _give_up_on(job)
                    line.depose()
                    line.thread = threading.get_ident()
                    line.overdue = now + _LONGEST_COMMIT * patience
                    alone = len(line.callers) == 1
                    batch = line.batch = [job] if alone else next_batch(line.waiting)
                    line.leader = job
                elif line.is_deciding(job):
                    signal, until = _sleeper(line, job), line.overdue
                elif now >= give_up or line.thread == threading.get_ident():
                    # The second is a finalizer or signal handler, inside this thread's own commit.
                    return job.fail(faults.locked())
                else:
                    signal, until = _sleeper(line, job), give_up
            if signal is not None:
                signal.acquire(timeout=min(until - now, threading.TIMEOUT_MAX))
                continue
            UnitOfWork(context, batch).run()
            if not job.finished:
                with self._mutex:
                    if line.leader is job:
                        line.leader = None
                        line.wake()
        return None

    def _leave(self, key: Hashable, job: Job) -> None:
        """Strand nobody behind, and learn the fate of a job that another thread is deciding."""
        with self._mutex:
            line = self._lines.get(key)
            if line is None:
                return
            undecided = job.outcomes is None and job.error is None
            deciding = undecided and line.leader is not job and line.is_deciding(job)
            signal = _sleeper(line, job) if deciding else None
            if signal is None:
                line.callers.pop(job, None)
                if line.leader is job:
                    line.leader = None
                if not line.callers:
                    del self._lines[key]
                elif line.leader is None:
                    line.wake()
                return
        left = min(max(0, line.overdue - time.monotonic()), threading.TIMEOUT_MAX)
        try:
            signal.acquire(timeout=left)
        finally:
            with self._mutex:
                line.batch = [each for each in line.batch if each is not job]
                self._leave(key, job)


def _give_up_on(job: Job) -> None:
    step = job.commands[0]
    job.fail(OutcomeUnknownError(step.event_id, step.request_id, step.hold_id))
    job.withdrawn = True  # so that a leader who does come back makes no new attempt at it


def _sleeper(line: _Line, job: Job) -> threading.Lock:
    signal = threading.Lock()
    signal.acquire()
    line.callers[job] = signal
    return signal
