"""Makes `0.2.0/wallets_v2.jsonl` and `wallet_edges_v2.jsonl`, with that release on the path.

Each story is one customer's balance over a few months. It yields the date of its next calls.
"""

from datetime import UTC, datetime, timedelta
from heapq import merge
from tempfile import TemporaryDirectory

from budgetstore import Allowance, BudgetStore
from budgetstore.models import REVISION
from budgetstore.testing import Clock
from tests.released.loading import HERE

EXPORT = HERE / "0.2.0/wallets_v2.jsonl"
EDGES = HERE / "0.2.0/wallet_edges_v2.jsonl"
LONG = timedelta(days=99)


def on(month, day):
    return datetime(2025, month, day, tzinfo=UTC)


def use(budget, amount, request_id=None):
    return budget.consume({"cost": amount}, request_id=request_id).hold_id


def refund(store, hold_id, to):
    store.correct(hold_id, {"cost": to}, event_id=f"{hold_id} to {to}", reason="refund")


def pruned(store):
    budget = store.create_budget("pruned", limits={"cost": Allowance(0)})
    budget.credit("cost", 20, request_id="first")
    budget.credit("cost", 100, request_id="second")
    yield on(1, 2)
    call = use(budget, 50)
    yield on(1, 3)
    refund(store, call, 15)
    yield on(1, 4)
    assert store.prune(on(1, 4)).holds == 1


def idle(store):
    budget = store.create_budget("idle", limits={"cost": Allowance(100, "month", rollover=150)})
    yield on(1, 5)
    use(budget, 30)
    yield on(4, 1)
    use(budget, 7)


def packs(store):
    budget = store.create_budget("packs", limits={"cost": Allowance(0)})
    budget.credit("cost", 40, request_id="trial", expires=on(2, 1))
    yield on(1, 2)
    budget.credit("cost", 500, request_id="pack", starts=on(1, 1))
    budget.credit("cost", 90, request_id="later", starts=on(3, 1))
    budget.credit("cost", 60, request_id="last", starts=on(4, 1))
    yield on(1, 5)
    use(budget, 11)
    yield on(1, 9)
    use(budget, 1)
    yield on(2, 1)
    use(budget, 13)
    yield on(3, 10)
    use(budget, 8)
    yield on(3, 15)
    use(budget, 2)
    yield on(4, 1)
    budget.credit("cost", 5, request_id="gift", starts=on(5, 1))
    yield on(4, 12)
    budget.revoke("later")


def refunded(store):
    budget = store.create_budget("refunded", limits={"cost": Allowance(0, per="month")})
    budget.credit("cost", 100, request_id="pack")
    yield on(1, 5)
    call = use(budget, 50, "call")
    yield on(1, 6)
    use(budget, 4)
    yield on(1, 9)
    refund(store, call, 15)
    yield on(1, 10)
    budget.credit("cost", 20, request_id="trial", expires=on(2, 1))
    yield on(1, 12)
    use(budget, 3)
    yield on(2, 7)
    refund(store, call, 9)


def running(store):
    budget = store.create_budget("running", limits={"cost": Allowance(100, per="month")})
    yield on(1, 31)
    call = use(budget, 15, "call")
    slow, slower = budget.spend({"cost": 60}, ttl=LONG), budget.spend({"cost": 10}, ttl=LONG)
    yield on(2, 1)
    use(budget, 9)
    yield on(2, 3)
    slow.commit({"cost": 45})
    yield on(2, 20)
    refund(store, call, 11)
    yield on(2, 25)
    slower.commit({"cost": 1})


def owing(store):
    budget = store.create_budget("owing", limits={"cost": Allowance(100, per="month")})
    yield on(1, 5)
    budget.spend({"cost": 90}).commit({"cost": 330}, overage="charge")
    yield on(1, 8)
    call = budget.reserve({"cost": 0}, request_id="call")
    call.commit({"cost": 12}, overage="charge")
    yield on(1, 9)
    refund(store, call.id, 10)
    yield on(4, 10)
    use(budget, 7)


def resized(store):
    budget = store.create_budget("resized", limits={"cost": Allowance(100, "month", rollover=50)})
    yield on(1, 5)
    use(budget, 70)
    yield on(2, 10)
    budget.set_limits({"cost": Allowance(400, per="month", rollover=50)})
    yield on(2, 12)
    use(budget, 25)
    yield on(2, 15)
    budget.set_limits({"cost": [Allowance(None, per="month"), Allowance(900, per="year")]})
    yield on(3, 10)
    use(budget, 6)
    budget.set_limits({"cost": Allowance(901, per="year")})


def still_running(store):
    budget = store.create_budget("still-running", limits={"cost": Allowance(100, per="month")})
    yield on(3, 31)
    budget.spend({"cost": 80}, request_id="march", ttl=LONG)
    yield on(4, 2)
    use(budget, 4)
    budget.spend({"cost": 15}, request_id="april", ttl=LONG)


def pruned_between_calls(store):
    budget = store.create_budget("pruned", limits={"cost": Allowance(0)})
    budget.credit("cost", 20, request_id="first")
    budget.credit("cost", 100, request_id="second")
    yield on(1, 2)
    call = use(budget, 20)
    use(budget, 7)
    use(budget, 3)
    yield on(1, 3)
    refund(store, call, 5)
    yield on(1, 4)
    assert store.prune(on(1, 4)).holds == 3


def at_the_reset(store):
    budget = store.create_budget("edges", limits={"cost": Allowance(100, "month", rollover=30)})
    yield on(1, 5)
    use(budget, 4)
    yield on(1, 8)
    call = use(budget, 50, "call")
    yield on(1, 9)
    refund(store, call, 49)
    yield on(2, 28)
    slow = budget.spend({"cost": 60}, ttl=LONG)
    yield on(3, 1)
    use(budget, 9)
    budget.set_limits({"cost": [Allowance(None, per="month"), Allowance(900, per="year")]})
    slow.commit({"cost": 45})


def write(export, *stories):
    clock = Clock(on(1, 1))
    with (
        TemporaryDirectory() as folder,
        BudgetStore(f"sqlite:///{folder}/budget.db", clock=clock) as store,
    ):
        store.migrate()
        for at in merge(*(story(store) for story in stories)):
            clock.set(at)
        assert store.verify().problems == []
        store.export_to(export)


def main():
    assert REVISION == 5, "release 0.2.0 is not on the path"
    write(EXPORT, pruned, idle, packs, refunded, running, owing, resized, still_running)
    write(EDGES, pruned_between_calls, at_the_reset)


if __name__ == "__main__":
    main()
