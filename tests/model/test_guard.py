"""Any stored state that a guard accepts leads to the same events and the same differences."""

from random import Random

import pytest
from msgspec.structs import replace

from budgetstore import BudgetStoreError
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Counter
from budgetstore.rules.ledger.facts import LocksNeeded, Wanted
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.transaction import Intent
from budgetstore.work.unit import load_and_decide
from tests.model.workload import Workload

pytestmark = pytest.mark.budgetstore_db("sqlite")
FIGURES = ("consumed", "reserved", "unaccounted", "owed")
STEPS = (-13, -5, -2, -1, 1, 1, 2, 5, 13)


def decisions(commands, ledger):
    """All that a write would store or tell, less a grant's usage, which the database shifts."""
    errors = []
    for command in commands:
        savepoint = ledger.savepoint()
        try:
            errors.append(repr(command.decide(ledger).error))
        except BudgetStoreError as error:
            errors.append(repr(error))
            ledger.roll_back(savepoint)
    nothing = shares.NO_SHARE
    return {
        "errors": errors,
        "events": [replace(event, usage=None) for event in ledger.events.values()],
        "holds": ledger.holds,
        "budgets": ledger.nodes,
        "counters": {
            (each.budget_id, each.resource, each.key): each
            for meter in ledger.meters.values()
            for each in meter.differences()
            if any(getattr(each, figure) for figure in FIGURES)
        },
        "grants": {
            key: shares.plus(meter.believed or nothing, meter.stored or nothing, -1)
            for key, meter in ledger.grants.items()
        },
    }


def decided_on(store, commands):
    executor = store._executor
    accounts = {key for command in commands for key in command.accounts}

    def read(tx):
        wanted = Wanted(sorted(accounts))
        return load_and_decide(
            executor.context, tx, wanted, lambda ledger: decisions(commands, ledger)
        )

    while True:
        try:
            return executor.transact_unfenced(Intent.VIEW, read)
        except LocksNeeded as more:
            accounts.update(more.accounts)


def wandered(ledger, random, *, guarded):
    """The facts after other workers have moved the figures, and how many moves were made."""
    facts = replace(ledger.facts, budgets={**ledger.facts.budgets})
    facts.accounts, moves = {**facts.accounts}, 0
    for (budget_id, resource), meter in ledger.meters.items():
        counters, place = dict(meter.stored), meter.place
        keys = [*counters, *(each.key for each in meter.differences())]
        for key in random.choices(keys, k=12) if keys and facts.budgets[budget_id] else ():
            # One that is not stored may have been opened by another worker, on the same terms.
            span = meter.get(key)
            if key not in counters and place.id in ledger.nodes:
                continue
            counter = counters.get(key) or Counter(
                place.account, budget_id, resource, *key, span.window_limit
            )
            figure = random.choice(FIGURES)
            value = max(0, getattr(counter, figure) + random.choice(STEPS))
            moved = counters | {key: replace(counter, **{figure: value})}
            if not guarded or all(
                r.low <= g.read(moved) <= r.high for g, r in meter.ranges.items()
            ):
                counters, moves = moved, moves + 1
        if known := facts.budgets[budget_id]:
            by_resource = {**known.counters}
            by_resource[resource] = replace(by_resource[resource], by_key=counters)
            facts.budgets[budget_id] = replace(known, counters=by_resource)
    for key, meter in ledger.grants.items():
        for _ in range(12 if meter.stored and not (guarded and meter.pinned) else 0):
            usage = [*facts.accounts[key].usage]
            at = random.randrange(4)
            usage[at] = max(0, usage[at] + random.choice(STEPS))
            within = (
                r.low <= shares.grant_used(usage, n) <= r.high for n, r in meter.ranges.items()
            )
            if not guarded or all(within):
                facts.accounts[key], moves = (
                    replace(facts.accounts[key], usage=(*usage,)),
                    moves + 1,
                )
    return facts, moves


def again(commands, ledger, facts):
    wanted = replace(ledger.wanted, lineages=[])
    return decisions(
        commands, Ledger(facts, wanted, ledger.now, ledger.authority, ledger.default_ttl)
    )


def batches(url, seed, count):
    """Commands on a history that grows, each with what they decide as things stand."""
    workload, random = Workload(url), Random(seed)
    try:
        for number in range(count):
            workload.run(seed * 1_000 + number, 2, without=("prune",))
            calls = [workload.command() for _ in range(random.choice((1, 1, 3)))]
            commands = [call.command for call in calls if not call.command.error]
            if commands:
                yield commands, *decided_on(workload.store, commands)
    finally:
        workload.close()


@pytest.mark.parametrize("seed", range(3))
def test_any_state_within_the_ranges_gives_the_same_decisions(budget_url, seed):
    random, moved, upset = Random(seed), 0, 0
    for commands, ledger, first in batches(budget_url, seed, 120):
        for _ in range(6):
            facts, moves = wandered(ledger, random, guarded=True)
            assert again(commands, ledger, facts) == first, commands
            moved += moves
        try:
            upset += again(commands, ledger, wandered(ledger, random, guarded=False)[0]) != first
        except Exception:  # it now wants what was never read
            upset += 1
    # The ranges leave room to move, and moves beyond them do change decisions.
    assert moved > 2_000 and upset > 10
