"""The sum of what a balance has paid for the calls since an instant."""

from budgetstore import Allowance
from budgetstore.rules.credits.drawn import Drawings, Drawn
from budgetstore.values.instants import to_instant
from budgetstore.values.paths import place_of


def drawn(store, path, since):
    question = Drawn(place_of(path), "cost", to_instant(since))
    return store._executor.view(question.place.account, lambda ledger: ledger.ask(question))


def test_it_counts_the_subtree_and_also_net_of_refunds_and_without_debt(budget_store, budget_clock):
    org = budget_store.create_budget("org", limits={"cost": Allowance(1_000)})
    team = org.child("team", limits={"cost": Allowance(100, per="year")})
    team.credit("cost", 50, request_id="pack")
    team.consume({"cost": 1})
    budget_clock.advance(1)
    since = budget_clock()
    refunded = team.child("ann").consume({"cost": 30})
    budget_store.correct(refunded.hold_id, {"cost": 20}, event_id="refund", reason="goodwill")
    budget_store.create_budget("other").consume({"cost": 4}, also=[team])
    org.consume({"cost": 300})
    team.reserve({"cost": 5})
    team.spend({"cost": 10}).commit({"cost": 200}, overage="charge")

    assert drawn(budget_store, "org/team", since) == Drawings({"allowance:year": 99}, 144, 5, True)
    assert drawn(budget_store, "org", since) == Drawings({"allowance:lifetime": 524}, 524, 5, True)
