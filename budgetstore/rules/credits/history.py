"""The periods of a budget's allowances that have ended, read from its `balance` events."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush, merge

from msgspec import convert
from msgspec.structs import replace

from budgetstore.rules.credits import journal
from budgetstore.rules.credits.wallet import allowances, release_0_2
from budgetstore.rules.credits.wallet.editor import EndedPeriods
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values.credits import Allowance
from budgetstore.values.paths import Place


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
