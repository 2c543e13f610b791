"""Eight processes, which use a framework in all its ways, stay under one cap."""

import traceback
from itertools import cycle, islice

import pytest

from budgetstore import BudgetExceededError, BudgetStore, usd
from budgetstore.llm import charging, instrument
from budgetstore.llm.loopback import Reply
from tests.frameworks.ways import PRICES, WAYS, call, prepare
from tests.llm.rig import INPUT, OUTPUT
from tests.support.offline import blocked_hosts
from tests.support.processes import run_in_processes

CAP = usd("0.10")  # about twenty calls


def call_until_refused(index, framework, database_url, provider_url):
    ways = [name for name in WAYS if name.startswith(f"{framework}-")]
    first = index * len(ways) // 8
    with BudgetStore(database_url, lock_timeout=60) as store, instrument(prices=PRICES):
        for way in islice(cycle(ways), first, first + 40):
            try:
                with charging(store.budget("acme")) as bill:
                    call(way, provider_url)
            except BudgetExceededError:
                return f"tried {blocked_hosts}" if blocked_hosts else "refused"
            except Exception:
                if not any(each.cut for each in bill.calls):  # some frameworks reject a cut answer
                    return f"{way}: {traceback.format_exc()}"
    return "never refused"


@pytest.mark.parametrize("framework", dict.fromkeys(name.partition("-")[0] for name in WAYS))
def test_the_providers_own_bill_stays_under_the_cap(framework, provider, budget, budget_url):
    budget.set_limits({"cost": CAP})
    provider.default = Reply(output_tokens=600)
    prepare(provider, framework)
    ends = run_in_processes(call_until_refused, 8, framework, budget_url, provider.url, timeout=150)
    assert ends == ["refused"] * 8, "\n".join(ends)
    billed = sum(
        each.input_tokens * INPUT + each.output_tokens * OUTPUT for each in provider.served
    )
    cost = budget.snapshot().resources["cost"]
    assert CAP * 0.7 < billed <= CAP
    assert (cost.consumed, cost.reserved, cost.unaccounted) == (billed, 0, 0)
