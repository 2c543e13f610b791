"""An agent works until its budget stops it. It needs no key, as a local server plays the models.

pip install ".[llm]" openai
python examples/llm_agent.py                              # in memory
python examples/llm_agent.py postgresql://host/database
"""

import sys
from uuid import uuid4

from openai import OpenAI

from budgetstore import BudgetExceededError, BudgetStore, llm, usd
from budgetstore.llm.loopback import Loopback, Reply


def work(client: OpenAI) -> None:
    """Plan with a dear model and carry out with a cheap one, for ever. It knows of no budget."""
    notes = [{"role": "user", "content": "Find out everything."}]
    while True:
        for model in ("gpt-5", "gpt-5-mini", "gpt-5-mini"):
            stream = client.chat.completions.create(
                model=model, messages=notes, max_completion_tokens=500, stream=True
            )
            said = "".join(chunk.choices[0].delta.content or "" for chunk in stream)
            notes.append({"role": "assistant", "content": said})


def main(url: str) -> None:
    with BudgetStore(url) as store, Loopback(Reply(output_tokens=200)) as provider:
        store.migrate()
        budget = store.create_budget(f"agent-{uuid4().hex[:6]}", limits={"cost": usd("0.05")})
        client = OpenAI(base_url=provider.url, api_key="unused")
        try:
            with llm.instrument(), llm.charging(budget):
                work(client)
        except BudgetExceededError as refusal:
            print(f"stopped: {refusal}")

        dollars = store.resources()["cost"]
        for row in budget.spending(by=["tag:model"]):
            print(
                f"{row.key[0]}: {row.calls} calls, {dollars.format(row.spent['cost'], exact=True)}"
            )


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "sqlite://")
