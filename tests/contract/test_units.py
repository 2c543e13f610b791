"""Units are stored, change no amount, and show in every message that states an amount."""

import json
import pickle

import pytest

from budgetstore import (
    BudgetExceededError,
    ConflictError,
    Grant,
    InvalidInputError,
    InvariantError,
    Limit,
    ReservationExceededError,
    Resource,
    usd,
)
from budgetstore.values import units

DOLLARS = Resource(9, "USD")


@pytest.fixture
def acme(store):
    store.define_resource("cost", currency="USD", decimals=9)
    return store.create_budget("acme", limits={"cost": usd(5)})


def refusal(budget, amounts):
    with pytest.raises(BudgetExceededError) as caught:
        budget.consume(amounts)
    return caught.value


def test_every_store_sees_a_definition(store, open_store):
    assert store.resources() == {}
    assert store.define_resource("cost", currency="usd", decimals=9) == DOLLARS
    store.define_resource("credits", decimals=3)
    assert open_store().resources() == {"cost": DOLLARS, "credits": Resource(3)}


def test_another_definition_has_to_be_asked_for(store, acme):
    acme.consume({"cost": 7})
    with pytest.raises(ConflictError, match=r"USD with 9 decimals.* USD with 2 decimals.*update"):
        store.define_resource("cost", currency="USD", decimals=2)
    with pytest.raises(ConflictError, match="EUR"):
        store.define_resource("cost", currency="EUR", decimals=9)
    assert store.define_resource("cost", decimals=2, if_exists="keep") == DOLLARS
    assert store.define_resource("cost", decimals=2, if_exists="update") == Resource(2)
    assert store.define_resource("new", decimals=1, if_exists="keep") == Resource(1)
    assert store.resources() == {"cost": Resource(2), "new": Resource(1)}
    assert acme.remaining("cost") == usd(5) - 7


def test_a_bad_definition_names_its_argument_and_stores_nothing(store):
    bad = {
        "name": ["", None, "a\0", "x" * 256],
        "decimals": [-1, 19, 2.0, True, "2", None, 10**5000],
        "currency": ["$", "", "US", "dollars", "ÜSD", "USD\n", 840],
        "if_exists": ["replace", None],
    }
    for argument, values in bad.items():
        for value in values:
            with pytest.raises(InvalidInputError) as caught:
                store.define_resource(**{"name": "cost", "decimals": 2, argument: value})
            assert caught.value.argument == argument
    assert store.resources() == {}


def test_definitions_are_bounded(store, monkeypatch):
    monkeypatch.setattr(units, "MAX_DEFINED", 2)
    for name in "ab":
        store.define_resource(name, decimals=1)
    with pytest.raises(InvalidInputError, match="over 2 defined"):
        store.define_resource("c", decimals=1)
    assert store.define_resource("b", decimals=2, if_exists="update") == Resource(2)


def test_a_refusal_is_in_the_unit_and_its_fields_are_ints(acme):
    acme.consume({"cost": usd("4.70")})
    error = refusal(acme, {"cost": usd("1200.5")})
    sent_as_json = type(error)(*json.loads(json.dumps(error.args)))
    for each in (error, pickle.loads(pickle.dumps(error)), sent_as_json):
        assert str(each).startswith(
            "'acme' has $0.30 of 'cost' left and $1,200.50 was requested "
            "(limit $5.00, consumed $4.70, reserved $0.00)"
        )
        assert (each.remaining, each.unit, each.blockers[0].unit) == (usd("0.3"), DOLLARS, DOLLARS)


def test_a_refusal_never_reads_as_if_the_amount_fitted(acme):
    message = str(refusal(acme, {"cost": usd(5) + 1}))
    assert "has $5.00 of 'cost' left and $5.000000001 was requested" in message


def test_a_running_store_learns_of_a_definition_by_its_next_call(store, org, open_store):
    assert "has 100 of 'cost' left and 1500 was" in str(refusal(org, {"cost": 1500}))
    open_store().define_resource("cost", currency="EUR", decimals=2)
    assert "has €1.00 of 'cost' left and €15.00 was" in str(refusal(org, {"cost": 1500}))


def test_a_store_knows_its_own_definition_at_once(store, org):
    org.consume({"cost": 1})
    store.define_resource("cost", decimals=2)
    assert "15.00 was requested" in str(refusal(org, {"cost": 1500}))


def test_a_name_with_a_colon_takes_the_nearest_definition(store, acme):
    store.define_resource("cost:calls", decimals=0)
    acme.set_limits(dict.fromkeys(["cost:ft:gpt-5", "cost:calls:eu", "costly"], 0))
    assert "$1.00 was" in str(refusal(acme, {"cost:ft:gpt-5": usd(1)}))
    assert " 1,000 was" in str(refusal(acme, {"cost:calls:eu": 1000}))
    assert " 1000 was" in str(refusal(acme, {"costly": 1000}))


def test_a_grants_caps_on_cost_are_in_the_unit_of_cost(store, acme):
    grant = Grant("key", max_cost_per_invocation=usd(1), max_invocations=0)
    for _first_and_replayed in range(2):
        denial = store.authorize(grant, "r", exposure=usd(2)).denial
    shown = {each.resource: each.unit for each in denial.blockers}
    assert shown == {"invocations": None, "cost_per_invocation": DOLLARS}


def test_refusals_and_warnings_have_the_unit_wherever_they_are_read(store, acme):
    acme.set_limits({"cost": Limit(1, per="day", enforce=False)})
    assert acme.consume({"cost": 2}).warnings[0].unit == DOLLARS
    with acme.spend({"cost": 2}) as hold, pytest.raises(BudgetExceededError, match=r"\$6.00"):
        hold.grow({"cost": usd(6)})
    for events in (store.events(), store.follow().events):
        assert [event.denial.unit for event in events if event.denial] == [DOLLARS]


def test_an_overage_is_in_the_unit(acme):
    with pytest.raises(ReservationExceededError) as caught:
        acme.spend({"cost": usd(1)}).commit({"cost": usd("1.001")})
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error).startswith("$1.001 of 'cost' was used but $1.00 was held, so $0.001 is owed")
    assert (error.actual, error.unit) == (usd("1.001"), DOLLARS)


def test_a_leases_errors_are_in_the_unit(acme):
    with acme.lease({"cost": usd(1)}) as lease:
        with pytest.raises(ReservationExceededError, match=r"\$0.20 of 'cost' was used"):
            lease.spend({"cost": usd("0.1")}).commit({"cost": usd("0.2")})
        with pytest.raises(BudgetExceededError, match=r"\$9.00 was requested"):
            lease.consume({"cost": usd(9)})


def test_freeing_too_much_is_refused_in_the_unit(acme):
    acme.consume({"cost": usd(1)})
    with pytest.raises(InvariantError, match=r"has \$1.00 of 'cost' in use, so \$2.00 cannot"):
        acme.free({"cost": usd(2)}, request_id="f")


def test_a_step_with_the_wrong_amount_is_refused_in_the_unit(store, acme):
    hold_id = store.authorize(Grant("{key}"), "r", exposure=usd(1)).hold_id
    with pytest.raises(InvariantError, match=r"has \$1.00 remaining, less than .* \$1.000000001"):
        store.release(hold_id, usd(1) + 1, event_id="e")
    with pytest.raises(InvariantError, match=r"the reverse amount \$0.50;") as caught:
        store.reverse(hold_id, usd("0.5"))
    assert (type(caught.value), caught.value.hold_id) == (InvariantError, hold_id)

    hold = acme.spend({"cost": usd(1), "{tokens}": 2000})
    hold.commit({"cost": usd("0.5"), "{tokens}": 1000})
    settled = r"at \{'cost': \$0.50, '\{tokens\}': 1000\};"
    with pytest.raises(ConflictError, match=settled):
        store.attach(hold.id).commit({"cost": 1})
    with pytest.raises(InvariantError, match=settled):
        store.correct(hold.id, {"cost": usd(1)}, event_id="c", reason="more")
