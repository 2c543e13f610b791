"""`AsyncBudget.run`: awaiting some work, and cancelling the work when its budget ends."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable
from functools import partial
from typing import TypeVar

from sqlalchemy.util import greenlet_spawn

from budgetstore.errors import BusyError, InvalidInputError, StorageError
from budgetstore.rules import views
from budgetstore.rules.limits import capacity
from budgetstore.values import checks
from budgetstore.values.checks import Duration
from budgetstore.values.instants import ONE_SECOND
from budgetstore.values.paths import Place
from budgetstore.work.executor import Executor
from budgetstore.work.waiting.tasks import outlast

logger = logging.getLogger("budgetstore")
T = TypeVar("T")

# At the deadline, wait this many seconds for one more poll: if the budget was also cancelled, the
# caller should get BudgetCancelledError rather than DeadlineExceededError.
_LAST_LOOK = 0.5


async def run_within(
    executor: Executor, place: Place, awaitable: Awaitable[T], poll_interval: Duration
) -> T:
    if not inspect.isawaitable(awaitable):
        raise InvalidInputError("awaitable", f"must be awaitable, not {checks.shown(awaitable)}")
    look = partial(executor.view, place.account, partial(views.require_budget, place=place))
    now = executor.context.now
    work: asyncio.Future[T] | None = awaitable if isinstance(awaitable, asyncio.Future) else None
    poll = None
    try:
        executor.require_unjoined("run", "its polls would race the work for your connection")
        interval = max(checks.duration("poll_interval", poll_interval), 1_000)
        lineage = await greenlet_spawn(look)
        capacity.require_live(lineage, now())
        deadline = capacity.earliest_deadline(lineage)
        work = asyncio.ensure_future(awaitable)

        def seconds_to_wait() -> float:
            wait = interval if deadline is None else min(interval, deadline[0] - now())
            return wait / ONE_SECOND

        while True:
            finished, _ = await asyncio.wait([work], timeout=seconds_to_wait())
            checked_at = now()
            poll = asyncio.ensure_future(greenlet_spawn(look))
            while not poll.done() and (seconds := seconds_to_wait()) > 0:
                await asyncio.wait([poll], timeout=seconds)
            if not poll.done():  # the deadline has come, so stop the work without the poll's answer
                checked_at = checked_at if finished else now()
                work.cancel()
                poll.cancel()  # its reading may predate a `cancel` of the budget, so poll afresh
                poll = asyncio.ensure_future(greenlet_spawn(look))
                await asyncio.wait([poll], timeout=_LAST_LOOK)
            try:
                lineage = poll.result() if poll.done() else lineage
            except (BusyError, StorageError) as error:
                # Let the work go on: stopping it for a brief outage would waste what it has cost.
                logger.warning("could not check whether %r is cancelled: %r", place.path, error)
            capacity.require_live(lineage, checked_at)
            if finished:
                return work.result()
    finally:
        if poll is not None and not poll.done():
            poll.cancel()
        if work is not None:
            work.cancel()
            await outlast(work)
        elif inspect.iscoroutine(awaitable):
            awaitable.close()
