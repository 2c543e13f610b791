"""A small store with something for every page and action."""

from budgetstore import Allowance, Consume, Limit


def fill(store):
    """Acme has $100 a month and a pack of $20, and has spent $30 and reserved $5."""
    store.define_resource("cost", currency="USD", decimals=2)
    store.define_plan("free", {"cost": Limit(500, per="month", alert_at=(80,))})
    store.define_plan("pro", {"cost": Allowance(5_000, per="month")})
    store.define_plan("pro", {"cost": Allowance(10_000, per="month", rollover=2_500)})
    acme = store.create_budget("acme", plan="pro")
    acme.credit("cost", 2_000, request_id="pack")
    sales = acme.child("sales", limits={"cost": Limit(4_000, per="month")})
    with sales.spend({"cost": 3_500}, request_id="paid", tags={"model": "large"}) as hold:
        hold.commit({"cost": 3_000})
    sales.reserve({"cost": 500}, request_id="stuck")
    store.create_budget("globex", plan="free").consume({"cost": 450}, tags={"model": "small"})
    store.apply([Consume("globex", {"cost": 75}, request_id="refused")])
