"""Under `instrument()`, work that a block hands to another thread is paid for by that block."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import httpx2
import pytest

from budgetstore.llm import UnmeteredError, charging, instrument, refusal_in
from tests.llm.asking import PATH, chat
from tests.llm.sdks import PRICES

pytestmark = pytest.mark.budgetstore_db("sqlite")


@pytest.fixture
def ask(provider):
    with instrument(prices=PRICES), httpx2.Client(base_url=provider.url) as client:
        yield lambda: client.post(PATH, json=chat()).raise_for_status()


@pytest.fixture
def ann(budget_store):
    return budget_store.create_budget("ann", limits={"requests": 10})


@pytest.fixture
def pool():
    with ThreadPoolExecutor(1) as pool:
        yield pool


def test_a_thread_is_inside_the_block_that_started_it(ask, ann):
    with charging(ann) as bill:
        for thread in (threading.Thread(target=ask), threading.Timer(0, ask)):
            thread.start()
            thread.join()
    assert len(bill.calls) == 2


def test_each_job_in_a_pool_is_paid_by_the_block_that_submitted_it(ask, ann, budget_store, pool):
    bob = budget_store.create_budget("bob", limits={"requests": 10})
    gate = threading.Event()
    with ThreadPoolExecutor(1) as outside:
        submit_from_outside = outside.submit(lambda: gate.wait(30) and pool.submit(ask).result())
        with charging(ann):
            pool.submit(ask).result()  # this starts the pool's only thread
            with charging(bob):
                pool.submit(ask).result()
            gate.set()
            submit_from_outside.result()
    pool.submit(ask).result()
    assert (ann.remaining("requests"), bob.remaining("requests")) == (9, 9)


def test_a_job_that_outlasts_its_block_is_refused(ask, ann, pool, provider):
    ended = threading.Event()
    with charging(ann):
        job = pool.submit(lambda: ended.wait(30) and ask())
    ended.set()
    assert isinstance(refusal_in(job.exception()), UnmeteredError)
    assert provider.served == []


def test_a_job_gets_its_own_arguments_and_no_other_context(ask, ann, pool):
    pool.submit(int).result()  # on some builds of Python, a new thread inherits the whole context
    users = ContextVar("user", default="nobody")
    users.set("ann")
    with charging(ann):
        assert pool.submit(users.get).result() == "nobody"
        assert pool.submit(dict, work=1, fn=2).result() == {"work": 1, "fn": 2}


# Sentry also replaces a thread's `run`, for good, so this runs in a process of its own.
WITH_SENTRY = """
import threading, sentry_sdk
from sentry_sdk.integrations.threading import ThreadingIntegration
from budgetstore import BudgetStore, llm

def sentry():
    sentry_sdk.init(dsn="", default_integrations=False, integrations=[ThreadingIntegration()])

{}(), {}()
with BudgetStore({!r}) as store, llm.charging(store.budget("ann")):
    threading.Thread(target=lambda: print(llm.payers.current.get().budget.path)).start()
"""


@pytest.mark.parametrize("order", [("sentry", "llm.instrument"), ("llm.instrument", "sentry")])
def test_a_thread_is_covered_beside_sentrys_patch(order, ann, budget_url):
    command = [sys.executable, "-c", WITH_SENTRY.format(*order, str(budget_url))]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "ann\n", result.stderr
