"""A name that is a slip for a limited resource is an error, since it would be unlimited."""

import pytest

from budgetstore import Allowance, BudgetExceededError, Grant, InvalidInputError, Limit
from tests.contract.helpers import nothing_written, raises, used

SLIPS = {
    "tokens": ["Tokens", "token", "tokens ", " TOKEN", "to kens"],
    "input_token": ["input tokens", "inputToken", "input-tokens"],
    "queries": ["query"],
    "search": ["searches"],
    "Größe": ["GRÖSSE"],
}


@pytest.fixture
def team(store):
    return store.create_budget("org", limits={"tokens": 10}).child("team")


def test_case_spacing_and_plurals_are_slips(store):
    budget = store.create_budget("b", limits=dict.fromkeys(SLIPS, 10))
    with nothing_written(store):
        for limited, slips in SLIPS.items():
            for slip in slips:
                with raises(InvalidInputError, f"{slip!r}.* {limited!r}", argument="amounts"):
                    budget.consume({slip: 5})


def test_other_names_are_unlimited(store):
    budget = store.create_budget("b", limits=dict.fromkeys(["tokens", "m", "gpt-4-1", "rat"], 1))
    assert budget.consume(dict.fromkeys(["tokns", "tokens2", "ms", "gpt-41", "rates"], 5))


def test_every_way_to_ask_checks_the_name(store, team):
    hold, other = team.spend({"cost": 1}), store.create_budget("other")
    asks = [team.consume, team.spend, team.reserve, hold.grow]
    asks.append(lambda amounts: other.consume(amounts, also=[team]))
    asks.append(lambda amounts: team.lease(amounts).consume(amounts))
    with nothing_written(store):
        for ask in asks:
            with raises(InvalidInputError, "'tokens'"):
                ask({"Tokens": 5})
        with raises(InvalidInputError):
            team.spend({"cost": 1, "Tokens": 0})
    assert other.consume({"Tokens": 5})


def test_a_read_checks_the_name(team):
    for read in (team.remaining, team.history):
        with raises(InvalidInputError, "'tokens'", argument="resource"):
            read("Tokens")
    assert team.remaining("cost") is None


def test_a_plans_balance_counts_as_a_limit(store):
    store.define_plan("pro", limits={"credits": Allowance(5, per="month")})
    with raises(InvalidInputError, "'credits'"):
        store.create_budget("b", plan="pro").consume({"credit": 1})


def test_a_request_that_names_both_means_both(team):
    hold = team.spend({"tokens": 1, "Tokens": 50})
    assert hold.grow({"Tokens": 50})
    with team.lease({"tokens": 20, "Tokens": 1}) as lease:
        lease.consume({"tokens": 9})
        lease.consume({"Tokens": 5})  # in a block without "tokens", which is used up
        with raises(BudgetExceededError):
            lease.consume({"tokens": 1})


def test_a_trial_makes_a_name_known_and_fails_no_call(team):
    trial = Limit(1, enforce=False)
    team.set_limits({"Tokens": trial, "calls": trial})
    assert team.consume({"Tokens": 50, "call": 50})


def test_a_hold_from_before_the_limit_settles_and_is_freed(team):
    hold = team.spend({"call": 5})
    team.set_limits({"calls": 1})
    hold.commit({"call": 7}, overage="charge")
    team.free({"call": 3}, request_id="f")
    assert used(team, "call") == (4, 0)


def test_a_grants_own_names_are_no_slips(store):
    budget = store.create_budget("b", limits={"costs": 1, "invocation": 1})
    assert store.spend(Grant("api"), "r", exposure=5, budget=budget).commit(5)
