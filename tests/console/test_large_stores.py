"""On a large store the overview answers at once, and the browser then fetches its totals."""

import pytest
from werkzeug.test import Client

from budgetstore import BudgetExceededError
from budgetstore.console import Access, wsgi_app
from budgetstore.console.pages import overview


def test_the_totals_follow_the_rest_of_a_large_overview(budget_store, monkeypatch):
    budget_store.create_budget("spender").consume({"cost": 4_321})
    with pytest.raises(BudgetExceededError):
        budget_store.create_budget("refused", limits={"cost": 1}).consume({"cost": 2})
    client = Client(wsgi_app(budget_store, authorize=lambda _: Access(actor="ann")))
    small = client.get("/?days=7")
    assert "4,321" in small.text and "Refresh" not in small.headers

    monkeypatch.setattr(overview, "LARGE", 3)
    first = client.get("/?days=7", base_url="http://localhost/budgets")
    assert "path=refused" in first.text and "4,321" not in first.text
    assert first.headers["Refresh"] == "0; url=/budgets/?days=7&whole=1"
    whole = client.get("/?days=7&whole=1")
    assert "4,321" in whole.text and "Refresh" not in whole.headers
    assert "whole=" not in whole.text  # so another range is again answered at once
