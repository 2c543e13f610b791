"""A new serving owner claims the database while the old one is in full flow."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from budgetstore import FencedError
from tests.faults.faces import FACES
from tests.support.waiting import PATIENCE


def until_fenced(client, store):
    with pytest.raises(FencedError):
        client.advance(store, 1_000_000)


def read_on(store, cursor):
    """How many events have been committed since the cursor, and the cursor after them."""
    count = 0
    while (page := store.follow(cursor)).events:
        count, cursor = count + len(page.events), page.cursor
    return count, cursor


@pytest.mark.parametrize("face", FACES)
def test_no_write_of_the_old_owner_lands_after_a_claim(traffic, budget_url, face):
    def open_store(face="sync", **options):
        return FACES[face](budget_url, lock_timeout=PATIENCE, **options)

    clients = [traffic.client() for _ in range(3)]
    with open_store() as operator:
        authority = cursor = None
        for number in traffic.faults("takeover", share=15, at_least=3):
            with ExitStack() as stack:
                shared = stack.enter_context(open_store(authority=authority))
                alone = stack.enter_context(open_store(face, authority=authority))
                pool = stack.enter_context(ThreadPoolExecutor(3))
                threads = [*map(pool.submit, [until_fenced] * 3, clients, [shared, shared, alone])]
                try:
                    traffic.wait_for_progress(clients)
                finally:
                    authority = operator.claim(f"owner-{number}", force=True)
                _, cursor = read_on(operator, cursor)
                for thread in threads:
                    thread.result()
            assert read_on(operator, cursor)[0] == 0
        traffic.audit(operator)
