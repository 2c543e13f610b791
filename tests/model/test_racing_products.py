"""Processes race under every kind of limit at once, and the model then judges every answer.

Commit indexes give the one order in which the calls must have been decided. The clock moves, and
the plans are revised, between rounds. Holds stay open across those, and across moves between plans.
"""

from collections import Counter
from contextlib import nullcontext
from random import Random

import pytest
from sqlalchemy import create_engine

import budgetstore as lib
from budgetstore.testing import Clock
from tests.model.calls import moment
from tests.model.product import Product
from tests.model.terms import Calendar, Key, Term
from tests.model.traffic import DAY, HOUR, START
from tests.model.translation import command_for, declared_plan, judge_in_order, seen_in
from tests.support.processes import CONTEXT, run_in_processes
from tests.support.seeds import seeds
from tests.support.waiting import PATIENCE

WORKERS, CALLS = 4, 14
ROUNDS = [START + after for after in (10, 40 * 60, 2 * HOUR, 6 * HOUR, DAY + HOUR, 4 * DAY)]
PAYERS = (("shop/ann",), ("shop/bob",), ("shop/ann", "person"))
SEAT = {Key("cost", "first_use", 5 * HOUR): Term(260), Key("runs", "concurrent"): Term(3)}
LEAN = {Key("cost", "balance", "day"): Term(40, rollover=10, alert_below=(20,))}


def paid_plan(at):
    return {
        Key("cost", "rolling", HOUR): Term(330),
        Key("cost", "calendar", "day", False): Term(100),
        Key("cost", "balance", "day"): Term(100 + at % 7 * 30, rollover=60, alert_below=(20,)),
    }


def next_call(random, name, now, held, charged, lots):
    roll, cost = random.random(), random.randint(5, 30)
    if held and roll < 0.3:
        hold_id = held.pop(random.randrange(len(held)))
        charged.append((hold_id, cost))
        return "commit", hold_id, {"cost": cost, "runs": 1}, "charge"
    if held and roll < 0.36:
        return "grow", random.choice(held), {"cost": cost}
    if charged and roll < 0.42:
        hold_id, cost = charged.pop()
        return "refund", hold_id, {"cost": cost // 2, "runs": 1}
    if 0.42 <= roll < 0.52:
        lots.append(name)
        expires = random.choice([None, now + HOUR, now + DAY])
        return "credit", "shop", "cost", name, 2 * cost, random.choice([10, 100]), None, expires
    if lots and 0.52 <= roll < 0.54:
        return "revoke", "shop", lots.pop()
    if 0.54 <= roll < 0.57:
        return "set_plan", "shop/bob", random.choice(["member", None]), None
    how, ttl = random.choice(["consume", "spend", "reserve"]), random.choice([None, HOUR])
    return "admit", how, random.choice(PAYERS), {"cost": cost, "runs": 1}, ttl


def work(index, url, seed, barrier):
    random, clock, answered = Random(f"{seed}/{index}"), Clock(), []
    held, charged, lots = [], [], []
    options = {"clock": clock, "lock_timeout": PATIENCE, "default_ttl": None}
    with lib.BudgetStore(create_engine(url), **options) as store:
        for now in ROUNDS:
            clock.set(moment(now))
            barrier.wait()
            store.define_plan("paid", declared_plan(paid_plan(now)), each_child="member")
            for number in range(CALLS):
                name = f"{index}-{now}-{number}"
                if number == 3 * index:  # so the move comes while the others are at work
                    call = "set_plan", "shop", ["lean", "paid"][index % 2], None
                else:
                    call = next_call(random, name, now, held, charged, lots)
                [result] = store.apply([command_for(call, name)()])
                if call[0] == "grow" and isinstance(result, lib.HoldExpiredError):
                    continue  # an error has no place in the order
                assert isinstance(result, lib.Decision), (call, result)
                answered += [(now, call, result)] if result.commit_index else []
                held += [result.hold_id] if result and call[1] in ("spend", "reserve") else []
    return answered


def outlasted(answered):
    """What came between the admission of some hold and its settlement."""
    admitted, moves, found = {}, 0, set()
    for now, call, result in answered:
        moves += call[:2] == ("set_plan", "shop")
        if call[0] == "admit":
            admitted[result.hold_id] = now // DAY, moves
        elif call[0] == "commit":
            day, moves_before = admitted[call[1]]
            found |= {"a reset"} if day < now // DAY else set()
            found |= {"a move"} if moves_before < moves else set()
    return found


@pytest.mark.parametrize("seed", seeds(1))
def test_every_answer_to_racing_customers_is_the_models(budget_url, seed):
    clock = Clock()
    with lib.BudgetStore(budget_url, clock=clock) as store:
        product = Product(seed, clock, store, [lambda: nullcontext(store)])
        model = product.model
        product.define("member", SEAT, None)
        product.define("paid", paid_plan(START), "member")
        product.define("lean", LEAN, "member")
        product.create("shop", "paid", Calendar())
        product.create("person", "member", Calendar())
        product.new_events()

        results = run_in_processes(work, WORKERS, budget_url, seed, CONTEXT.Barrier(WORKERS))
        answered = sorted((a for each in results for a in each), key=lambda a: a[2].commit_index)
        events = product.new_events()
        for now in ROUNDS:
            model.wait(now)
            model.define_plan("paid", paid_plan(now), "member")
            written = [event for event in events if event.recorded_at == moment(now)]
            judge_in_order(model, [each[1:] for each in answered if each[0] == now], written)
        clock.set(moment(model.now))
        product.compare_all()

    drawn = Counter()
    for draw in (draw for event in events for draw in event.details.get("draws", ())):
        drawn[draw.get("lot")] += draw["amount"]
    for payment in (event.details for event in events if event.kind == "debt_paid"):
        drawn[payment["lot"]] += payment["amount"]
        drawn[None] -= payment["amount"]
    credits = (event.details for event in events if event.kind == "credit")
    assert all(0 <= drawn[credit["lot"]] <= credit["amount"] for credit in credits)
    assert drawn.total() == sum(hold.charged["cost"] for hold in model.holds) > 500
    assert drawn[None] == len(model.budgets["shop"].wallets["cost"].debt())
    refusers = {key.kind for *_, result in answered for _, key in seen_in(result).blockers}
    assert len(refusers) >= 2
    assert outlasted(answered) == {"a reset", "a move"}
