from budgetstore import BudgetExceededError, BudgetStore, usd
from budgetstore.llm import Price, charging, http_client
from budgetstore.llm.loopback import Loopback, Reply
from tests.support.processes import run_in_processes

CAP = usd("0.05")


def call_until_refused(index, database_url, provider_url):
    # The SDKs would take each process longer to import than the test takes.
    prices = {"m": Price(input=2, output=8)}
    body = {"model": "m", "max_tokens": 150, "stream": index % 2 == 1, "messages": ["word" * 100]}
    path = "/v1/messages" if index % 4 < 2 else "/v1/chat/completions"
    with BudgetStore(database_url, lock_timeout=60) as store, http_client(prices=prices) as client:
        for _ in range(100):
            try:
                with charging(store.budget("acme"), shrink=index >= 4):
                    response = client.post(provider_url + path, json=body)
                    if response.status_code != 429:
                        response.raise_for_status()
            except BudgetExceededError:
                return True
    return False


def test_eight_processes_keep_the_providers_bill_under_one_cap(budget_store, budget_url):
    budget = budget_store.create_budget("acme", limits={"cost": CAP})
    # The model would go on far past its cap, and its tokens are nearly a byte each.
    wordy = Reply(input_tokens=450, output_tokens=10_000)
    with Loopback(wordy) as provider:
        provider.script(*[wordy, Reply(status=429), Reply(output_tokens=9, gzip=True)] * 8)
        assert run_in_processes(call_until_refused, 8, budget_url, provider.url) == [True] * 8
    billed = sum(each.input_tokens * 2_000 + each.output_tokens * 8_000 for each in provider.served)
    cost = budget.snapshot().resources["cost"]
    assert CAP / 2 < billed <= CAP
    assert (cost.consumed, cost.reserved, cost.unaccounted) == (billed, 0, 0)
