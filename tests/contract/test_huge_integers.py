"""Python refuses to print an int of over 4,300 digits, so no message may try to."""

from datetime import UTC, datetime
from inspect import Parameter, getmembers, ismethod, signature
from io import StringIO

import pytest

import budgetstore
from budgetstore import Allowance, BudgetStore, BudgetStoreError, Grant, migrations
from budgetstore.testing import Clock

HUGE = 10**5000
SHAPES = {
    "alone": HUGE,
    "negative": -HUGE,
    "in a list": [HUGE],
    "as a key": {HUGE: 1},
    "as a value": {"cost": HUGE},
    "nested": {"cost": [HUGE]},
}
THEN = datetime(2020, 1, 1, tzinfo=UTC)
TEXTS = "name path request_id event_id reason owner_id capability_id authority_id lease_id actor"
NUMBERS = "amount epoch realized older_than ttl decimals seats"


def public_methods(handle):
    return [method for name, method in getmembers(handle, ismethod) if not name.startswith("_")]


def escapes(call, usual):
    """Each way in which a huge int, in one argument, gets an error that is not the library's."""
    named = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    parameters = [each for each in signature(call).parameters.values() if each.kind in named]
    required = {each.name: usual[each.name] for each in parameters if each.default is each.empty}
    for parameter in parameters:
        for shape, value in SHAPES.items():
            try:
                call(**required | {parameter.name: value})
            except BudgetStoreError as error:
                assert len(repr(error)) < 1_000
            except Exception as error:
                yield f"{call.__qualname__}({parameter.name} {shape}): {type(error).__name__}"


@pytest.mark.budgetstore_db("sqlite")
def test_a_huge_int_in_any_argument_gets_one_of_the_librarys_errors(budget_store, budget_url):
    acme = budget_store.create_budget("acme", limits={"cost": [100, Allowance(100)]})
    hold, amounts = acme.reserve({"cost": 1}), {"cost": 1}
    usual = dict.fromkeys(TEXTS.split(), "text") | dict.fromkeys(NUMBERS.split(), 1)
    usual |= dict.fromkeys(("amounts", "actual", "limits", "block"), amounts)
    usual |= dict.fromkeys(("until", "before", "now"), THEN)
    usual |= {"grant": Grant("api"), "hold_id": hold.id, "budget": acme, "resource": "cost"}
    usual |= {"commands": [], "file": StringIO(), "url_or_engine": budget_url, "by": 1}
    with budget_store.engine.connect() as connection, acme.lease(amounts) as lease:
        usual |= {"connection": connection, "transaction": connection, "revision": "0005"}
        values = ("Limit", "Allowance", "Concurrent", "Grant", "Authority", "usd")
        calls = [BudgetStore, migrations.upgrade]
        calls += [getattr(budgetstore, name) for name in values]
        for handle in (budget_store, acme, hold, lease, Clock()):
            calls += public_methods(handle)
        calls += [migrations.downgrade]
        found = [escape for call in calls for escape in escapes(call, usual)]
    assert not found, "\n".join(found)
