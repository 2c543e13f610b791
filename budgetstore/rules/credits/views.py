"""A balance as callers see it, and its ended periods, which are read from `balance` events."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush, merge

from msgspec import convert
from msgspec.structs import replace

from budgetstore.errors import InvalidInputError
from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Node
from budgetstore.rules.credits import journal, rewinding
from budgetstore.rules.credits.wallet import allowances, release_0_2
from budgetstore.rules.credits.wallet.editor import EndedPeriods
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values.credits import Allowance, Balance, Lot
from budgetstore.values.instants import BEGINNING, FOREVER, to_datetime
from budgetstore.values.paths import Place


def no_allowance(lineage: Sequence[Node], resource: str) -> InvalidInputError:
    """The error for a budget with no balance. If an ancestor has one, it names that ancestor."""
    problem = f"{resource!r} has no balance on {lineage[-1].place.path!r}"
    for node in reversed(lineage[:-1]):
        if allowances.of(node, resource):
            advice = f"its calls draw on the balance of {node.place.path!r}, so use that budget"
            return InvalidInputError("resource", f"{problem}; {advice}")
    advice = "declare an Allowance for it in the budget's limits, such as Allowance(0)"
    return InvalidInputError("resource", f"{problem}; {advice} for an empty wallet")


def balance(ledger: Ledger, place: Place, resource: str) -> Balance:
    lineage = ledger.lineage((place,), (resource,), ledger.now)
    if resource not in lineage[-1].wallets:
        raise no_allowance(lineage, resource)
    return balance_of(ledger, lineage[-1], resource)


def balance_of(ledger: Ledger, node: Node, resource: str) -> Balance:
    rewinding.require_not_ahead(node.wallets[resource], node.place, resource, ledger.now)
    editor = journal.open_wallet(ledger, ledger.meter(node.place, resource, ledger.now))
    upcoming = [lot for lot in editor.lots.values() if lot.starts_at > editor.as_of]
    return Balance(
        editor.available,
        editor.reserved,
        editor.debt.amount,
        tuple(map(_lot_record, editor.live())),
        tuple(map(_lot_record, sorted(upcoming, key=lambda lot: lot.starts_at))),
    )


def _lot_record(lot: wallets.Lot) -> Lot:
    return Lot(
        lot.request_id,
        lot.amount + lot.used_earlier,
        lot.remaining,
        None if lot.expires_at == FOREVER else to_datetime(lot.expires_at),
        lot.priority,
        None if lot.starts_at == BEGINNING else to_datetime(lot.starts_at),
        lot.carried,
        lot.id,
    )


def used_periods(
    ledger: Ledger, place: Place, resource: str, ended_by: int
) -> Iterator[EndedPeriods]:
    """Each ended allowance period in which something was spent, newest first."""
    # By allowance, a heap of the charges and refunds made after their period ended, newest hold
    # first.
    late: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for details in journal.newest_first(ledger, place, resource):
        for name, amount in details.get("late", {}).get("drawn", {}).items():
            heappush(late[name], (-details["late"]["admitted_at"], amount))
        if "edition" in details["wallet"]:
            recorded = convert(details.get("periods", ()), list[EndedPeriods])
        else:
            recorded = release_0_2.ended_periods(details)
        singles = (_one_by_one(each, ended_by) for each in recorded)
        for period in merge(*singles, key=lambda period: -period.ends_at):
            drawn, steps = period.drawn, late[period.allowance]
            while steps and -steps[0][0] >= period.starts_at:
                minus_admitted_at, amount = heappop(steps)
                drawn += amount if -minus_admitted_at < period.ends_at else 0
            if drawn > 0 and period.ends_at <= ended_by:
                yield replace(period, drawn=drawn)


def _one_by_one(run: EndedPeriods, ended_by: int) -> Iterator[EndedPeriods]:
    if run.count == 1:
        yield run
    elif run.drawn:
        terms = Allowance.restored(run.allowance, run.terms)
        at = min(run.ends_at, ended_by) - 1
        while at >= run.starts_at:
            starts_at, ends_at = allowances.period(terms, at, run.ends_at)
            drawn = run.drawn // run.count
            yield replace(run, starts_at=starts_at, ends_at=ends_at, drawn=drawn, count=1)
            at = starts_at - 1
