"""A replica on the released code, which spends until an upgrade stops it. It prints its books."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from threading import Barrier

from budgetstore import BudgetStore, BusyError, Grant, SchemaError
from budgetstore.models import REVISION

WORKERS = 3


def patiently(call, *arguments, **options):
    while True:
        with suppress(BusyError):
            return call(*arguments, **options)


def settle(hold, actual, books):
    """A paid call's figure is charged, or is handed over for the new version to charge."""
    try:
        patiently(hold.commit, actual)
        books["charged"].append(hold.id)
    except SchemaError as error:
        books["handed_over"].append((error.hold_id, error.actual))
        books["errors"].append(type(error).__name__)


def work(store, name, under_way, books):
    tree = store.budget("acme")
    slow = patiently(tree.spend, {"cost": 5}, request_id=f"{name}-slow")
    for number in count():
        if number == 3:
            under_way.wait()
        try:
            hold = patiently(store.spend, Grant(name), str(number), exposure=5, budget=tree)
        except SchemaError as error:
            books["errors"].append(type(error).__name__)
            return settle(slow, {"cost": 2}, books)
        settle(hold, 2, books)
    return None


def main(url):
    assert REVISION in (4, 5)
    books = {"charged": [], "handed_over": [], "errors": []}
    under_way = Barrier(WORKERS, action=lambda: print("under way", flush=True))
    with BudgetStore(url) as store, ThreadPoolExecutor(WORKERS) as pool:
        store.migrate()
        store.create_budget("acme", limits={"cost": 10**9})
        for each in [pool.submit(work, store, f"w{n}", under_way, books) for n in range(WORKERS)]:
            each.result()
    print(json.dumps(books))


if __name__ == "__main__":
    main(sys.argv[1])
