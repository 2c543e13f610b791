"""An error that an erasure causes says so."""

import pytest

from budgetstore import BudgetCancelledError, HistoryPrunedError


@pytest.mark.parametrize("request_id", ["chat", None])
def test_correcting_an_erased_hold_says_that_it_was_erased(budget_store, request_id):
    ann = budget_store.create_budget("acme").child("ann")
    old_id = ann.consume({"cost": 7}, request_id=request_id).hold_id
    ann.erase(request_id="ticket")
    [renamed] = budget_store.holds()
    for hold_id, kind in ((old_id, HistoryPrunedError), (renamed.hold_id, BudgetCancelledError)):
        with pytest.raises(kind, match=r" erased\b(?!-)") as error:
            budget_store.correct(hold_id, {"cost": 1}, event_id="refund", reason="asked")
        assert "cancelled" not in str(error.value)
