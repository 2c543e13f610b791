"""Taking snapshots of many budgets at once, with a few statements for each 250 budgets."""

from collections.abc import Sequence
from functools import partial

from budgetstore.errors import BudgetCancelledError, NotFoundError
from budgetstore.rules import views
from budgetstore.rules.ledger.facts import NotLoaded
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.plans.missed_changes import up_to_date
from budgetstore.storage.queries import budgets
from budgetstore.storage.transaction import Intent
from budgetstore.values.paths import Place
from budgetstore.values.records import Snapshot
from budgetstore.values.searches import Search
from budgetstore.work.executor import Executor

_AT_ONCE = 250  # budgets; few enough that a read stays well within its timeout


def snapshots(
    executor: Executor, search: Search, after: Place | None, limit: int
) -> list[Snapshot]:
    places = executor.transact(
        Intent.READ, lambda tx, _: budgets.matching(tx, search, after, limit)
    )
    return snapshots_of(executor, places, search.top)


def snapshots_of(executor: Executor, places: Sequence[Place], top: Place | None) -> list[Snapshot]:
    found = []
    for start in range(0, len(places), _AT_ONCE):
        some = places[start : start + _AT_ONCE]
        accounts = sorted({place.account for place in some})
        found += executor.view(accounts, partial(_take_snapshots, places=some, top=top))
    return found


def _take_snapshots(ledger: Ledger, places: Sequence[Place], top: Place | None) -> list[Snapshot]:
    found, complete = [], True
    for place in places:
        savepoint = ledger.savepoint()
        try:
            found.append(up_to_date(ledger, partial(views.snapshot, place=place)))
        except NotLoaded:  # go on to the other budgets, so that one read fetches what they all lack
            ledger.roll_back(savepoint)
            complete = False
        except (BudgetCancelledError, NotFoundError):
            if place == top:  # a budget other than `top` was erased after it was listed, so skip it
                raise
    if not complete:
        raise NotLoaded
    return found
