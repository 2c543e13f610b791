"""Four processes spend against one grant until its cap refuses them.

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

from budgetstore import BudgetExceededError, BudgetStore, Grant, usd

WORKERS = 4
CAP, MOST_FOR_A_CALL = usd(3), usd("0.50")


def call_paid_api() -> int:
    """Stands in for a call whose price is known only afterwards."""
    time.sleep(0.05)
    return randint(10, 50) * usd("0.01")


def work(url: str, grant: Grant, worker: int) -> str:
    with BudgetStore(url) as store:
        calls = count()
        while True:
            call = next(calls)
            try:
                with store.spend(grant, f"worker-{worker}-call-{call}") as hold:
                    hold.commit(call_paid_api())
            except BudgetExceededError as refusal:
                return f"worker {worker} stopped after {call} calls: {refusal}"


def main(url: str) -> None:
    # A new name each run, so that the example can be repeated on one database.
    grant = Grant(
        f"search-{uuid4().hex[:6]}", max_cost_per_invocation=MOST_FOR_A_CALL, max_total_cost=CAP
    )
    with BudgetStore(url) as store, ProcessPoolExecutor(WORKERS) as pool:
        store.migrate()
        money = store.define_resource("cost", currency="USD", decimals=9).format
        print(*pool.map(work, repeat(url), repeat(grant), range(WORKERS)), sep="\n")

        print("\nThe journal: a call is held (authorize), sent (capture) and settled (reconcile).")
        print("Exposure is its worst case, realized its cost, and committed all held or spent.")
        print("\nindex  event      exposure  realized  committed  hold")
        for event in store.events(grant=grant):
            kind = event.kind if event.allowed else "refused"
            committed = event.usage.committed if event.usage else 0
            figures = (
                f"{money(event.exposure):>8}  {money(event.realized):>8}  {money(committed):>9}"
            )
            print(f"{event.commit_index:>5}  {kind:<9}  {figures}  {event.hold_id}")

        usage = store.usage(grant)
        assert usage is not None
        print(f"\n{usage.invocation_count} calls spent {money(usage.realized)} of {money(CAP)}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(sys.argv[1] if len(sys.argv) > 1 else f"sqlite:///{folder}/budget.db")
