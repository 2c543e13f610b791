"""The runtime for threads. A caller who finds its line idle leads: it commits for all who wait.

A signal handler can raise between any two statements, so every step that other threads depend on
is safe to repeat. `threading` and `time` are looked up at each use, as gevent may patch them later.
"""

from __future__ import annotations

import contextvars
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from msgspec import Struct

from budgetstore.errors import OutcomeUnknownError
from budgetstore.storage.connections import faults, forks
from budgetstore.storage.connections.pool import Waiter
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job
from budgetstore.work.unit import UnitOfWork
from budgetstore.work.waiting.runtime import Lock, Tick
from budgetstore.work.waiting.sharing import line_for, next_batch

T = TypeVar("T")

_LONGEST_COMMIT = 10  # times the network timeout; a leader who takes longer is replaced


class _Line(Struct):
    # Each caller's job, with what the caller sleeps on. A caller removes its own entry.
    callers: dict[Job, Waiter | None] = {}
    leader: Job | None = None
    # While there is a leader: the jobs that it is committing, its thread, and its time limit.
    batch: list[Job] = []
    thread: int = 0
    overdue: float = 0.0

    @property
    def waiting(self) -> list[Job]:
        return [job for job in self.callers if not (job.finished or self.is_deciding(job))]

    def is_deciding(self, job: Job) -> bool:
        return self.leader is not None and job in self.batch

    def remove_leader(self, leader: Job) -> None:
        """An overdue leader may yet commit, so its batch is failed as unknown and not retried."""
        self.callers.pop(leader, None)
        for job in self.batch:
            if not (job is leader or job.finished):
                _fail_as_unknown(job)
        self.leader = None

    def wake(self) -> None:
        """Wake the callers of the last batch, and the first waiting caller to lead the next."""
        for job in [*self.batch, *self.waiting[:1]]:
            if wakeup := self.callers.get(job):
                wakeup.wake()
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


class Threads(forks.PerProcess):
    is_async = False
    start_timer = _Timer

    def after_fork_in_child(self) -> None:
        self._mutex = threading.RLock()
        self._lines: dict[Hashable, _Line] = {}

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def shielded(self, work: Callable[[], T], variables: contextvars.Context | None = None) -> T:
        return work() if variables is None else variables.run(work)

    def offload(self, work: Callable[..., T], *arguments: Any) -> T:
        return work(*arguments)

    def new_lock(self) -> Lock:
        return threading.RLock()

    def submit(self, context: Context, job: Job) -> None:
        while True:
            key = line_for(context, job)
            try:
                self._stand_in_line(context, key, job)
                self._leave(key, job)
            except BaseException:
                job.withdrawn = True
                self._leave(key, job)
                raise
            if job.finished:
                return

    def _stand_in_line(self, context: Context, key: Hashable, job: Job) -> None:
        """Return once the job is finished, or must change lines, as for more accounts."""
        timeout, accounts = context.database.network_timeout, job.accounts
        give_up = time.monotonic() + timeout
        destination = job.destination
        while job.accounts is accounts and job.destination is destination:
            with self._mutex:
                line, now = self._lines.get(key), time.monotonic()
                if line is None:
                    line = self._lines[key] = _Line()
                line.callers[job] = None
                if job.finished:
                    return None
                if line.leader is None or now > line.overdue:
                    if line.leader is not None:
                        if job in line.batch:
                            return _fail_as_unknown(job)
                        line.remove_leader(line.leader)
                    line.thread = threading.get_ident()
                    line.overdue = now + _LONGEST_COMMIT * timeout
                    alone = len(line.callers) == 1
                    batch = line.batch = [job] if alone else next_batch(line.waiting)
                    line.leader = job
                else:
                    deciding = line.is_deciding(job)
                    # A finalizer or signal handler in the leader's thread would wait for itself.
                    if not deciding and (now >= give_up or line.thread == threading.get_ident()):
                        return job.fail(faults.locked())
                    line.callers[job], until = Waiter(job), line.overdue if deciding else give_up
                wakeup = line.callers[job]
            if wakeup is None:
                UnitOfWork(context, batch).run()
            else:
                wakeup.wait(until - now)
            if job.finished:
                break
            with self._mutex:
                if line.leader is job:
                    line.leader = None
                    line.wake()
        return None

    def _leave(self, key: Hashable, job: Job) -> None:
        """Leave the line and wake the next leader. First wait out any commit that has this job."""
        with self._mutex:
            line = self._lines.get(key)
            if line is None:
                return
            undecided = job.outcomes is None and job.error is None
            if not (undecided and line.leader is not job and line.is_deciding(job)):
                line.callers.pop(job, None)
                if line.leader is job:
                    line.leader = None
                if not line.callers:
                    del self._lines[key]
                elif line.leader is None:
                    line.wake()
                return
            wakeup = line.callers[job] = Waiter(job)
        try:
            wakeup.wait(line.overdue - time.monotonic())
        finally:
            with self._mutex:
                line.batch = [each for each in line.batch if each is not job]
                self._leave(key, job)


def _fail_as_unknown(job: Job) -> None:
    step = job.commands[0]
    job.fail(OutcomeUnknownError(step.event_id, step.request_id, step.hold_id))
    job.withdrawn = True  # so that the stalled leader, if it resumes, does not retry this job
