"""Work with no request id, which cannot be repeated: a lease's rows, and a call to a model.

Each try is a job with a name of its own, which tags its holds and its request to the provider.
"""

import logging
from contextlib import suppress
from contextvars import ContextVar
from functools import partial

from budgetstore import BudgetExceededError
from budgetstore.llm import Price, async_http_client, charging, http_client
from tests.faults.faces import Awaited

BLOCK, ROWS = 3, 5  # so a job takes a second block, and gives part of it back
# The price is 0, to leave the cap on cost to other calls. Loading certificates would be slow.
HTTP = {"prices": {"model": Price(input=0)}, "verify": False, "trust_env": False}
_on_error = ContextVar("on_error", default=None)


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


def ask_a_model(store, tenant, job, note, *, provider, stream):
    url = f"{provider}/v1/chat/completions"
    body = {"model": "model", "max_tokens": 30, "messages": [], "stream": stream, "user": job}

    def paying(store):
        _on_error.set(partial(note, "put off"))
        return charging(store.budget(f"{tenant}/agent"), tags={"job": job}, wait=0.2)

    async def awaiting(store):
        async with async_http_client(**HTTP) as http, paying(store):
            (await http.post(url, json=body)).raise_for_status()

    if isinstance(store, Awaited):
        store.run(awaiting)
    else:
        with http_client(**HTTP) as http, paying(store):
            http.post(url, json=body).raise_for_status()
    return True


def _note_a_failed_settlement(record):
    """A caller gets its reply even so, and is told only by the log."""
    if record.msg.startswith("could not settle") and (note := _on_error.get()):
        note()
    return True


logging.getLogger("budgetstore").addFilter(_note_a_failed_settlement)
