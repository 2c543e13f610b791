"""An error rebuilds from its `args` after a trip through JSON, as Celery's backend makes it."""

import inspect
import json
from datetime import timedelta
from decimal import Decimal
from types import MappingProxyType

import pytest

from budgetstore import (
    BudgetExceededError,
    BudgetStoreError,
    BusyError,
    Denial,
    Disposition,
    Limit,
    errors,
)
from tests.contract.helpers import utc

ERRORS = [
    kind for _, kind in inspect.getmembers(errors, inspect.isclass) if issubclass(kind, Exception)
]


def carried(error):
    return type(error)(*json.loads(json.dumps(error.args)))


@pytest.mark.parametrize("kind", ERRORS, ids=lambda kind: kind.__name__)
def test_every_error_rebuilds_whatever_its_constructor_takes(kind):
    original = BusyError("the message")
    original.hold_id = "h"
    copy = carried(kind(*original.args))
    assert (type(copy), copy.hold_id) == (kind, "h")
    assert str(copy).startswith("the message")


def test_a_refusal_keeps_its_message_and_fields(budget_store):
    budget = budget_store.create_budget("acme", limits={"cost": Limit(5, per="day")})
    with pytest.raises(BudgetExceededError) as raised:
        budget.consume({"cost": 6})
    copy = carried(raised.value)
    assert (str(copy), vars(copy)) == (str(raised.value), vars(raised.value))
    assert copy.resets_at.tzinfo is not None


def test_a_field_of_any_of_the_librarys_types_keeps_its_type():
    class LaterError(BudgetStoreError):
        def __init__(self, *, state):
            super().__init__(f"it is {state}")
            self.state = state

    error = LaterError(state=Disposition.OPEN)
    error.actual = MappingProxyType({"cost": 2**63 - 1})
    error.others = (timedelta(seconds=1.5), Decimal("0.10"), [None, True], frozenset("a"))
    error.denials = (Denial("acme", "cost", 6, 5, 0, 0, 5, utc("2030-01-01")),)
    error.add_note("a note")
    copy = carried(error)
    assert (str(copy), vars(copy)) == ("it is open", vars(error))
    assert copy.state is Disposition.OPEN


def test_args_can_name_no_type_but_the_librarys_values():
    fields = ["dict", {"store": ["BudgetStore", ["dict", {"url": "sqlite://"}]]}]
    assert BusyError("busy", {"budgetstore.fields": fields}).store == {"url": "sqlite://"}


def test_setting_args_changes_the_message():
    error = BusyError("busy")
    error.args = (f"while saving: {error.args[0]}", *error.args[1:])
    assert str(error) == "while saving: busy"
