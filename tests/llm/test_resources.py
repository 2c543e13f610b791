"""Which resources a model call holds and is charged."""

import pytest

from budgetstore import BudgetExceededError
from budgetstore.llm import Price, cost
from budgetstore.llm.loopback import Reply
from tests.llm.rig import both_modes, figure, on_sqlite
from tests.llm.sdks import MODEL

pytestmark = on_sqlite


@both_modes
@pytest.mark.parametrize("stream", [False, True])
async def test_a_free_model_runs_when_the_money_is_gone(rig, provider, stream):
    rig.budget.set_limits({"cost": 0})
    with pytest.raises(BudgetExceededError):
        await rig.ask(stream=stream)
    rig.connect(prices={MODEL: Price(input=0, output=0)})
    provider.script(Reply(input_tokens=25, output_tokens=90))
    await rig.ask(stream=stream)
    assert rig.charged() == figure(25, 90, cost=0)


@both_modes
async def test_a_free_request_that_a_paid_model_answers_is_charged(rig, provider):
    free, paid = "new/model:free", "gpt-5"
    assert cost(free, input_tokens=25, output_tokens=90) == 0
    provider.script(Reply(input_tokens=25, output_tokens=90, model=paid))
    await rig.ask(model=free)
    assert rig.charged() == figure(25, 90, cost(paid, input_tokens=25, output_tokens=90))


async def test_the_names_that_metering_uses_are_not_taken_for_slips(rig, provider):
    rig.budget.set_limits({"request": 0, "Tokens": 0, "cost": 10**12})
    provider.script(Reply(input_tokens=25, output_tokens=20_000))
    await rig.ask(stream=True, cap=None)  # so that its hold grows
    assert rig.charged() == figure(25, 20_000)
