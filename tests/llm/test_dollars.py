"""Model metering and the unit of `cost`."""

import secrets

import pytest
from sqlalchemy import make_url

from budgetstore import BudgetExceededError, BudgetStore, Resource, usd
from budgetstore.llm import UnmeteredError, charging
from tests.llm.asking import COST, consumed
from tests.llm.rig import every_mode
from tests.migrations.commands import run_sql


@every_mode
@pytest.mark.anyio
async def test_the_very_first_refusal_is_in_dollars(rig):
    rig.budget.set_limits({"cost": usd(5)})
    with pytest.raises(BudgetExceededError, match=r"has \$5.00 of 'cost' left and \$8.00"):
        await rig.ask(cap=1_000_000)
    assert rig.store.resources() == {"cost": Resource(decimals=9, currency="USD")}


def test_a_cost_in_another_unit_refuses_model_calls_at_once(budget_store, provider, ask):
    acme = budget_store.create_budget("acme")
    with charging(acme):
        ask()
    budget_store.define_resource("cost", currency="EUR", decimals=2, if_exists="update")
    with pytest.raises(UnmeteredError, match=r"defines it as .*EUR"), charging(acme):
        ask()
    assert len(provider.served) == 1


@pytest.mark.budgetstore_db("postgresql")
def test_a_role_that_may_not_define_it_still_makes_calls(budget_store, budget_url, ask, caplog):
    acme, role = budget_store.create_budget("acme"), f"app_{secrets.token_hex(8)}"
    run_sql(budget_store.engine, f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")
    try:
        for right in (
            "GRANT ALL ON ALL TABLES IN SCHEMA public TO",
            "GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO",
            "REVOKE UPDATE, DELETE, TRUNCATE ON budgetstore_fence FROM",
        ):
            run_sql(budget_store.engine, f"{right} {role}")
        with BudgetStore(make_url(budget_url).set(username=role, password=role)) as store:
            for _ in range(2):
                with charging(store.budget("acme")):
                    ask()
    finally:
        run_sql(budget_store.engine, f"DROP OWNED BY {role}")
        run_sql(budget_store.engine, f"DROP ROLE {role}")
    assert (consumed(acme), budget_store.resources()) == (2 * COST, {})
    assert caplog.text.count("could not be defined") == 1
