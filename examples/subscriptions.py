"""A subscription product: two plans, credit packs, and a payment provider that repeats itself.

python examples/subscriptions.py                              # in memory
python examples/subscriptions.py postgresql://host/database
"""

import sys
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from budgetstore import Allowance, BudgetExceededError, BudgetStore, Concurrent
from budgetstore.testing import Clock

MOST_FOR_AN_IMAGE = 10


class Product:
    def __init__(self, store: BudgetStore) -> None:
        self.store = store
        # At every start. Only a definition that has changed is written.
        store.define_plan("free", {"credits": Allowance(20, per="month"), "jobs": Concurrent(1)})
        pro = Allowance(100, per="month", rollover=50)
        store.define_plan("pro", {"credits": pro, "jobs": Concurrent(5)})

    def sign_up(self, customer: str, now: datetime) -> None:
        self.store.create_budget(customer, plan="free", anchor=now, if_exists="keep")

    def on_webhook(self, event: dict[str, Any]) -> str:
        """The provider's own id makes a second delivery harmless, however late it comes."""
        customer = self.store.budget(event["customer"])
        if event["type"] == "pack.paid":
            decision = customer.credit("credits", event["credits"], request_id=event["id"])
        elif event["type"] == "subscription.started":
            decision = customer.set_plan("pro", event_id=event["id"])
        else:  # cancelled, but paid for until the next reset
            ends = customer.snapshot().resources["credits"].resets_at
            decision = customer.set_plan("free", at=ends)
        return "seen before" if decision.replayed else "applied"

    def draw(self, customer: str) -> bool:
        """Hold the most that an image can cost, and settle to what this one did."""
        try:
            with self.store.budget(customer).spend(
                {"credits": MOST_FOR_AN_IMAGE, "jobs": 1}
            ) as job:
                job.commit({"credits": 8, "jobs": 1})
        except BudgetExceededError:
            return False
        return True


def main(url: str) -> None:
    clock = Clock(datetime(2027, 1, 17, 9, 30, tzinfo=UTC))  # only so that a month can pass
    with BudgetStore(url, clock=clock) as store:
        store.migrate()
        product, ann = Product(store), f"ann-{uuid4().hex[:8]}"

        def show(what: str) -> None:
            budget = store.budget(ann)
            print(f"{what}: {budget.snapshot().plan}, {budget.balance('credits').available} left")

        def draw_until_refused() -> None:
            images = 0
            while product.draw(ann):
                images += 1
            show(f"ran out after {images} images")

        def deliver(kind: str, times: int, **fields: int) -> None:
            event = {"id": f"{ann}:{kind}", "type": kind, "customer": ann, **fields}
            for _ in range(times):
                show(f"{kind} {product.on_webhook(event)}")

        product.sign_up(ann, clock())
        show("signed up")
        draw_until_refused()
        deliver("subscription.started", times=2)
        draw_until_refused()
        deliver("pack.paid", times=2, credits=50)
        product.draw(ann)
        show("drew again")
        deliver("subscription.cancelled", times=1)
        clock.advance(timedelta(days=31))
        show("a month later")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "sqlite://")
