"""Running an awaitable for as long as a budget lives."""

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
from budgetstore.values.paths import Place
from budgetstore.work.executor import Executor
from budgetstore.work.tasks import outlast

logger = logging.getLogger("budgetstore")
T = TypeVar("T")


async def run_within(
    executor: Executor, place: Place, awaitable: Awaitable[T], poll_interval: Duration
) -> T:
    if not inspect.isawaitable(awaitable):
        raise InvalidInputError("awaitable", f"must be awaitable, not {checks.shown(awaitable)}")
    look = partial(executor.view, place.account, partial(views.require_budget, place=place))
    now = executor.context.now
    work: asyncio.Future[T] | None = awaitable if isinstance(awaitable, asyncio.Future) else None
    try:
        executor.require_unjoined("run", "its polls would race the work for your connection")
        interval = max(checks.duration("poll_interval", poll_interval), 1_000)
        lineage = await greenlet_spawn(look)
        capacity.require_live(lineage, now())
        deadline = capacity.earliest_deadline(lineage)
        work = asyncio.ensure_future(awaitable)
        while True:
            wait = interval if deadline is None else min(interval, deadline[0] - now())
            finished, _ = await asyncio.wait([work], timeout=wait / 1e6)
            checked_at = now()
            try:
                lineage = await greenlet_spawn(look)
            except (BusyError, StorageError) as error:
                # Stopping paid work over a blip would waste it, and the deadline needs no query.
                logger.warning("could not check whether %r is cancelled: %r", place.path, error)
            capacity.require_live(lineage, checked_at)
            if finished:
                return work.result()
    finally:
        if work is not None:
            work.cancel()
            await outlast(work)
        elif inspect.iscoroutine(awaitable):
            awaitable.close()
