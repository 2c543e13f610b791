"""Calls that a framework makes in threads of its own stay inside their block."""

import dspy
import litellm
import pytest

from budgetstore import BudgetExceededError
from budgetstore.llm import charging, refusal_in
from tests.frameworks.ways import CHATS, GPT, MESSAGES, PROMPT, Ask, dspy_lm, litellm_request

pytestmark = [pytest.mark.budgetstore_db("sqlite"), pytest.mark.usefixtures("instrumented")]
EXAMPLES = [dspy.Example(prompt=f"Say {number}.").with_inputs("prompt") for number in range(4)]


def langchain_batch(url):
    return CHATS["openai"](base_url=url).batch([PROMPT] * 4, return_exceptions=True)


def litellm_batch(url):
    return litellm.batch_completion(**litellm_request(url, GPT) | {"messages": [MESSAGES] * 4})


def dspy_batch(url):
    _, _, errors = Ask(dspy_lm(url)).batch(EXAMPLES, num_threads=4, return_failed_examples=True)
    return errors


@pytest.mark.parametrize("batch", [langchain_batch, litellm_batch, dspy_batch])
def test_a_batch_is_charged_until_it_is_refused(batch, provider, budget):
    budget.set_limits({"requests": 3})
    with charging(budget) as bill:
        [error] = [each for each in batch(provider.url) if isinstance(each, Exception)]
        assert isinstance(refusal_in(error), BudgetExceededError)
    assert len(provider.served) == len(bill.calls) == 3


def test_dspys_evaluation_is_charged(provider, budget):
    evaluate = dspy.Evaluate(devset=EXAMPLES, metric=lambda *_: 1, num_threads=4)
    with charging(budget) as bill:
        assert evaluate(Ask(dspy_lm(provider.url))).score == 100
    assert len(provider.served) == len(bill.calls) == 4
