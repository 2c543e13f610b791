"""Work with no request id, which cannot be repeated: a run in a slot, a lease, a model call.

Each try is a job with a name of its own, which tags its holds and its request to the provider.
"""

import asyncio
import logging
import time
from contextlib import suppress
from contextvars import ContextVar
from datetime import timedelta
from functools import partial

import httpx2

from budgetstore import BudgetExceededError
from budgetstore.llm import Price, async_http_client, charging, http_client, instrument
from tests.faults.faces import Awaited

BLOCK, ROWS = 3, 5  # so a job takes a second block, and gives part of it back
WAIT, RUN = 0.1, 0.01  # seconds, for a slot and in it
LONG_TTL = timedelta(days=3_650)  # so that not even a wrong clock ends the hold
PRICES = {"model": Price(input=0)}  # to leave the cap on cost to other calls
HTTP = {"verify": False, "trust_env": False}  # loading certificates would be slow
_on_error = ContextVar("on_error", default=None)


def instrumented():
    """Each process that has clients needs this once."""
    return instrument(prices=PRICES)


def wait_for_a_slot(store, tenant, job, note):
    """The times are by the monotonic clock, which all processes share and no fault moves."""

    def slot_on(store):
        amounts = {"slots": 1, "runs": 1}
        return store.budget(tenant).spend(amounts, ttl=LONG_TTL, wait=WAIT, tags={"job": job})

    async def awaiting(store):
        async with slot_on(store) as hold:
            note("entered", time.monotonic())
            await asyncio.sleep(RUN)
            note("left", time.monotonic())
            await hold.commit_all()

    note("asked", time.monotonic())
    try:
        if isinstance(store, Awaited):
            store.run(awaiting)
        else:
            with slot_on(store) as hold:
                note("entered", time.monotonic())
                time.sleep(RUN)
                note("left", time.monotonic())
                hold.commit_all()
    except BudgetExceededError:
        note("refused", time.monotonic())
        return False
    return True


def lease_rows(store, tenant, job, note):
    def lease_on(store):
        return store.budget(tenant).lease({"rows": BLOCK}, ttl=1, tags={"job": job})

    async def awaiting(store):
        async with lease_on(store) as lease:
            with suppress(BudgetExceededError):
                for _ in range(ROWS):
                    await lease.consume({"rows": 1})
                    note("used")
                return True
        return False

    if isinstance(store, Awaited):
        return store.run(awaiting)
    with lease_on(store) as lease, suppress(BudgetExceededError):
        for _ in range(ROWS):
            lease.consume({"rows": 1})
            note("used")
        return True
    return False


def ask_a_model(store, tenant, job, note, *, provider, stream, own_client):
    """An application's own client is metered only by `instrument`."""
    url = f"{provider}/v1/chat/completions"
    body = {"model": "model", "max_tokens": 30, "messages": [], "stream": stream, "user": job}

    def paying(store):
        _on_error.set(partial(note, "put off"))
        return charging(store.budget(f"{tenant}/agent"), tags={"job": job}, wait=0.2)

    async def awaiting(store):
        client = httpx2.AsyncClient if own_client else partial(async_http_client, prices=PRICES)
        async with client(**HTTP) as http, paying(store):
            (await http.post(url, json=body)).raise_for_status()

    if isinstance(store, Awaited):
        store.run(awaiting)
    else:
        client = httpx2.Client if own_client else partial(http_client, prices=PRICES)
        with client(**HTTP) as http, paying(store):
            http.post(url, json=body).raise_for_status()
    return True


def _note_a_failed_settlement(record):
    """A caller gets its reply even so, and is told only by the log."""
    if record.msg.startswith("could not settle") and (note := _on_error.get()):
        note()
    return True


logging.getLogger("budgetstore").addFilter(_note_a_failed_settlement)
