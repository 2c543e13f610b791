"""A process that spends at a steady rate on random customers, and times each cycle."""

import multiprocessing
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from benchmarks.console import customers
from budgetstore import BudgetExceededError, BudgetStore

RATE = 100  # cycles a second, which is 260 times the month's average
PAUSE = 5  # seconds


@dataclass
class Cycles:
    pipe: Connection

    def since_last_asked(self) -> list[float]:
        self.pipe.send(True)
        return self.pipe.recv()

    def during_a_pause(self) -> list[float]:
        time.sleep(PAUSE)
        self.since_last_asked()  # those include the process's start
        time.sleep(PAUSE)
        return self.since_last_asked()


@contextmanager
def spending(url: str, copies: int) -> Iterator[Cycles]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_spend, args=(url, copies, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Cycles(ours)
    finally:
        ours.send(False)
        process.join()


def _spend(url: str, copies: int, pipe: Connection) -> None:
    chance, taken, pause = random.Random(2), [], 0.0
    with BudgetStore(url) as store:
        while True:
            if pipe.poll(pause):
                if not pipe.recv():
                    return
                pipe.send(taken)
                taken = []
            budget, started = store.budget(customers.anyone(chance, copies)), time.perf_counter()
            with suppress(BudgetExceededError):
                budget.spend({"cost": 2}, tags={"model": "gpt-5"}).commit({"cost": 1})
            taken.append(time.perf_counter() - started)
            pause = max(0, 1 / RATE - taken[-1])
