"""`snapshots` searches, pages and ranks budgets."""

from datetime import timedelta

import pytest

from budgetstore import Allowance, InvalidInputError, Limit, NotFoundError

NAMES = ["Émile", "ÉMILIE", "ΟΔΥΣΣΕΥΣ", "50%", "a_b", "a*b", "a?b", "[ab]", "a^b", "a\\b", "a.b"]
NAMES += ["a-b", "a\x01b", "a b", "a", "O'Neil"]


def paths(snapshots):
    return [each.path for each in snapshots]


@pytest.fixture
def store(budget_store):
    for root in ("a", "a-b", "a\x01b"):
        budget_store.create_budget(root)
    for name in NAMES:
        budget_store.budget("a").child(name, limits={"cost": 10}).consume({"cost": 1})
    budget_store.budget("a/a").child("emil")
    return budget_store


def test_search_ignores_case_and_has_no_wildcards(store):
    assert paths(store.snapshots(search="émil")) == ["a/ÉMILIE", "a/Émile"]
    assert paths(store.snapshots(search="ευς")) == paths(store.snapshots(search="ευσ")) != []
    everything = paths(store.snapshots(search=""))
    for text in [*"%_*?[]^\\.-' $(", "[ab]", "A*B", "a/", "MIL"]:
        expected = [p for p in everything if text.lower() in p.rpartition("/")[2].lower()]
        assert paths(store.snapshots(search=text)) == expected
        ranked = store.snapshots(search=text, order="use")
        assert paths(ranked) == [p for p in expected if p.count("/") == 1]


@pytest.mark.parametrize("budget", [None, "a", "a/a"])
def test_pages_list_each_budget_once_and_in_order(store, budget):
    everything = store.snapshots(budget=budget)
    for depth in (None, 1, 2, 3):
        found = page = store.snapshots(budget=budget, depth=depth, limit=3)
        while page:
            page = store.snapshots(budget=budget, depth=depth, limit=3, after=page[-1].path)
            found = found + page
        assert found == [s for s in everything if depth in (None, s.path.count("/") + 1)]


def test_a_page_may_start_after_any_path(store):
    assert paths(store.snapshots(depth=1, after="a/gone")) == ["a\x01b", "a-b"]


def test_idle_budgets_are_ranked_as_they_stand_now(budget_store, budget_clock):
    store, hour = budget_store, timedelta(hours=1)
    store.define_plan("pro", {"cost": Limit(1000, per_seat=True)})
    org = store.create_budget("org", limits={"cost": 10_000})
    org.child("seated", plan="pro", seats=2).consume({"cost": 100})
    org.child("hourly", limits={"cost": Limit(100, per=hour)}).consume({"cost": 90})
    org.child("trial", limits={"cost": Limit(1, enforce=False)}).consume({"cost": 5})
    org.child("barred", limits={"cost": 0})
    packs = org.child("packs", limits={"cost": Allowance(0)})
    packs.credit("cost", 100, request_id="pack", expires=budget_clock() + hour)
    packs.consume({"cost": 20})
    done = org.child("done", limits={"cost": 1})
    done.child("step", limits={"cost": 1}).consume({"cost": 1})
    done.cancel()

    def ranked():
        found = store.snapshots(budget="org", depth=2, order="use")
        return [(each.path.removeprefix("org/"), each.tightest[1].share) for each in found]

    assert ranked() == [("hourly", 0.9), ("packs", 0.2), ("seated", 0.05)]
    assert store.snapshots(depth=3, order="use") == []
    store.define_plan("pro", {"cost": Limit(100, per_seat=True)})
    budget_clock.advance(2 * hour)
    assert ranked() == [("packs", 1.0), ("seated", 0.5)]
    assert store.budget("org/trial").snapshot().tightest is None


@pytest.mark.parametrize(
    "asked",
    [
        {"depth": 0},
        {"depth": 129},
        {"search": 0},
        {"search": "a\0"},
        {"search": "x" * 256},
        {"order": "name"},
        {"after": "a//b"},
        {"after": "a", "order": "use"},
    ],
)
def test_bad_arguments_are_named(budget_store, asked):
    with pytest.raises(InvalidInputError, match=next(iter(asked))):
        budget_store.snapshots(**asked)


@pytest.mark.parametrize("asked", [{"search": "a"}, {"order": "use"}])
def test_an_unknown_budget_is_an_error(budget_store, asked):
    with pytest.raises(NotFoundError):
        budget_store.snapshots(budget="nobody", **asked)
