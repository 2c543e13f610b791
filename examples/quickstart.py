"""Four processes spend from one budget until its cap refuses them.

python examples/quickstart.py                              # a temporary SQLite file
python examples/quickstart.py postgresql://host/database
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count, repeat
from random import randint
from tempfile import TemporaryDirectory
from uuid import uuid4

from budgetstore import BudgetExceededError, BudgetStore, usd

WORKERS = 4
CAP, MOST_FOR_A_CALL = usd(3), usd("0.50")


def call_paid_api() -> int:
    """Stands in for a call whose price is known only afterwards."""
    time.sleep(0.05)
    return randint(10, 50) * usd("0.01")


def work(url: str, name: str, worker: int) -> str:
    with BudgetStore(url) as store:
        budget, calls = store.budget(name), count()
        while True:
            call = next(calls)
            request_id = f"worker-{worker}-call-{call}"
            try:
                with budget.spend({"cost": MOST_FOR_A_CALL}, request_id=request_id) as hold:
                    hold.commit({"cost": call_paid_api()})
            except BudgetExceededError as refusal:
                return f"worker {worker} stopped after {call} calls: {refusal}"


def main(url: str) -> None:
    name = f"acme-{uuid4().hex[:6]}"  # new each run, so that this can be repeated on one database
    with BudgetStore(url) as store, ProcessPoolExecutor(WORKERS) as pool:
        store.migrate()
        money = store.define_resource("cost", currency="USD", decimals=9).format
        budget = store.create_budget(name, limits={"cost": CAP})
        print(*pool.map(work, repeat(url), repeat(name), range(WORKERS)), sep="\n")

        print(f"\nEach call held {money(MOST_FOR_A_CALL)} while it ran, and was then charged:")
        for call in budget.holds():
            print(f"  {call.request_id}  {money(call.realized['cost'])}")

        total = budget.spending().total
        spent = f"{money(total.spent['cost'])} of {money(CAP)}"
        print(f"\n{total.calls} calls spent {spent}, and {total.refusals} were refused.")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(sys.argv[1] if len(sys.argv) > 1 else f"sqlite:///{folder}/budget.db")
