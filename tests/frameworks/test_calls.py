"""Every way of calling, under `instrument()`."""

import pytest

from budgetstore import BudgetExceededError
from budgetstore.llm import charging, refusal_in
from tests.frameworks.ways import WAYS, call, prepare
from tests.llm.rig import INPUT, OUTPUT

pytestmark = [
    pytest.mark.budgetstore_db("sqlite"),
    pytest.mark.usefixtures("instrumented"),
    pytest.mark.parametrize("way", WAYS),
]


@pytest.fixture(autouse=True)
def _prepared(provider, way):
    prepare(provider, way)


def test_a_call_is_charged_once_inside_a_block_and_not_outside(way, provider, budget):
    with charging(budget) as bill:
        answer = call(way, provider.url)
    assert "tok tok" in answer
    assert call(way, provider.url) == answer
    assert len(provider.served) == 2
    assert [each.estimated for each in bill.calls] == [False]
    assert budget.snapshot().resources["cost"].consumed == bill.cost == 25 * INPUT + 15 * OUTPUT


def test_a_refusal_sends_nothing_and_reaches_the_caller(way, provider, budget):
    budget.set_limits({"cost": 1})
    with pytest.raises(BudgetExceededError) as left_the_block, charging(budget):
        try:
            call(way, provider.url)
        except Exception as error:
            found = refusal_in(error)
            raise
    assert found is left_the_block.value
    assert provider.served == []
    assert [row.refusals for row in budget.spending()] == [1]
