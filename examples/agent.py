"""An agent fans out into sub-tasks that share its token, call and time limits.

python examples/agent.py                              # in memory
python examples/agent.py postgresql://host/database
"""

import asyncio
import sys
from uuid import uuid4

from budgetstore import AsyncBudget, AsyncBudgetStore, BudgetExceededError, DeadlineExceededError

MAX_TOKENS = 1_000


async def ask_model(seconds: float) -> int:
    """Stands in for a model call, and returns the tokens that it used."""
    await asyncio.sleep(seconds)
    return 700


async def research(budget: AsyncBudget, steps: int, seconds_each: float) -> None:
    for _ in range(steps):
        # The worst case is held during the call. Cut short, the call is charged in full.
        async with budget.spend({"tokens": MAX_TOKENS, "calls": 1}) as hold:
            used = await ask_model(seconds_each)
            await hold.commit({"tokens": used, "calls": 1}, overage="charge")


async def sub_task(budget: AsyncBudget, steps: int, seconds_each: float) -> str:
    try:
        await budget.run(research(budget, steps, seconds_each))
    except BudgetExceededError as refusal:
        return f"{budget.name}: out of {refusal.resource}"
    except DeadlineExceededError:
        return f"{budget.name}: out of time"
    return f"{budget.name}: finished"


async def main(url: str) -> None:
    async with AsyncBudgetStore(url) as store:
        await store.migrate()
        name = f"agent-{uuid4().hex[:6]}"
        agent = await store.create_budget(name, limits={"tokens": 20_000, "calls": 25}, timeout=60)
        outcomes = await asyncio.gather(
            sub_task(await agent.child("summarise"), 2, 0.01),
            sub_task(await agent.child("search", limits={"calls": 3}), 10, 0.01),
            sub_task(await agent.child("read", limits={"tokens": 3_000}), 10, 0.01),
            sub_task(await agent.child("ponder", timeout=1), 1, 30),
        )
        print(*outcomes, sep="\n")
        for resource, used in (await agent.snapshot()).resources.items():
            print(f"{resource}: {used.consumed} of {used.limit}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "sqlite://"))
