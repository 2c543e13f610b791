"""SIGKILL at a random moment, while other processes work on the same accounts."""

import time

import pytest

from tests.faults.workers import Worker


@pytest.mark.parametrize("face", ["sync", "async"])
def test_a_killed_workers_successor_charges_each_call_once(traffic, budget_url, budget_store, face):
    clients = [traffic.client() for _ in range(2)]
    workers = [Worker(client, budget_url, face) for client in clients]
    try:
        for _ in traffic.faults("SIGKILL", per_thousand=65, at_least=4):
            traffic.wait_for_progress(clients)
            time.sleep(traffic.random.uniform(0, 0.005))  # any moment will do
            victim = traffic.random.randrange(2)
            workers[victim].kill()
            workers[victim] = Worker(clients[victim], budget_url, face)
    finally:
        for worker in workers:
            worker.kill()
    traffic.audit(budget_store)
