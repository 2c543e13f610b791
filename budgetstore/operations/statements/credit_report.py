"""The credit report: every customer's statement, added up by period."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import partial
from typing import overload

from budgetstore.errors import BusyError, InvalidInputError
from budgetstore.operations.files_and_progress import File, Progress
from budgetstore.operations.reports import spreadsheets
from budgetstore.operations.retention import erasing
from budgetstore.operations.statements import reading
from budgetstore.rules.core.state import Fence
from budgetstore.rules.statements import past
from budgetstore.rules.statements.periods import Periods
from budgetstore.rules.statements.totals import Totals
from budgetstore.storage.queries import wallets
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values.calendars import in_zone
from budgetstore.values.instants import BEGINNING, ONE_SECOND
from budgetstore.values.units import Resource
from budgetstore.vocabulary import PRICE, LineKind, Period
from budgetstore.work.executor import Executor
from budgetstore.work.memory import Memory

PERIODS = (Period.DAY, Period.WEEK, Period.MONTH, Period.QUARTER, Period.YEAR)
_LONGEST = 100 * 366 * 86_400 * ONE_SECOND
_AT_ONCE = 500  # budgets in one transaction


@dataclass(frozen=True, slots=True)
class CreditRow:
    """One period. Each kind is the sum of its statement lines, so they add up to `closing`.

    The last three are money, from the prices of credits: what was `paid` less what was revoked,
    what was `earned` as credit was used or lapsed, and what is still `deferred` at the end.
    """

    starts_at: datetime
    opening: int
    granted: int
    credited: int
    used: int
    refunded: int
    lapsed: int
    revoked: int
    billed: int
    closing: int
    paid: int
    earned: int
    deferred: int


FIGURES = [each.name for each in fields(CreditRow)][1:]
MONEY = ("paid", "earned", "deferred")


@dataclass(frozen=True, slots=True)
class CreditReport(Sequence[CreditRow]):
    """A row for each period, in order.

    `unit` is the resource's definition and `price_unit` that of prices, where they have one.
    """

    by: str
    tz: str
    rows: tuple[CreditRow, ...]
    unit: Resource | None = field(default=None, repr=False, compare=False)
    price_unit: Resource | None = field(default=None, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, at: int) -> CreditRow: ...
    @overload
    def __getitem__(self, at: slice) -> tuple[CreditRow, ...]: ...
    def __getitem__(self, at: int | slice) -> CreditRow | tuple[CreditRow, ...]:
        return self.rows[at]

    @property
    def total(self) -> CreditRow | None:
        """The whole range as one row, or None if there are no rows."""
        if not self.rows:
            return None
        summed = (*LineKind, "paid", "earned")
        sums = {str(name): sum(getattr(row, name) for row in self.rows) for name in summed}
        first = self.rows[0]
        return replace(self.rows[-1], starts_at=first.starts_at, opening=first.opening, **sums)

    def to_csv(self, file: File) -> None:
        """Write the rows to a path or a text stream, as `Spending.to_csv` does."""
        spreadsheets.write(file, self._lines)

    def _lines(self) -> Iterator[list[object]]:
        units = {name: self.price_unit if name in MONEY else self.unit for name in FIGURES}
        defined = {name: unit for name, unit in units.items() if unit}
        yield [self.by, *FIGURES, *(f"decimal:{name}" for name in defined)]
        for row in self.rows:
            decimals = (spreadsheets.decimal(unit, getattr(row, n)) for n, unit in defined.items())
            yield [row.starts_at.date().isoformat(), *(getattr(row, n) for n in FIGURES), *decimals]


def credit_report(
    executor: Executor, resource: str, by: str, since: int, until: int, tz: str, progress: Progress
) -> CreditReport:
    """Read some budgets at a time, each time in a short transaction that locks nothing."""
    if by not in PERIODS:
        raise InvalidInputError("by", f"takes {', '.join(PERIODS)}, not {by!r}")
    now = executor.context.now()
    if since > BEGINNING and now - since > _LONGEST:
        raise InvalidInputError("since", "is over 100 years ago; leave it out for all history")
    periods = Periods(by, tz, since, until)
    erasure, units = executor.transact(Intent.READ, lambda tx, f: (_last_erasure(tx), f.units))

    def add_up(after: str, tx: Transaction, fence: Fence) -> tuple[Totals, str | None]:
        places, last = wallets.budgets_with_wallets(tx, resource, after, _AT_ONCE)
        totals = Totals(periods)
        if places:
            # The store's own memory would fill up with these budgets, and lose its busy ones.
            context = replace(executor.context, memory=Memory())
            pasts = reading.pasts(context, tx, places, resource, since, past.of_any_budget)
            for usage in reading.usages(tx, pasts, periods, pruned=fence.pruned):
                totals.add(usage)
        if wallets.last_erasure(tx) != erasure:  # it has a new id, so could be missed or met twice
            raise BusyError("a budget was erased while the report was read; ask for it again")
        return totals, last

    totals, after = Totals(periods), ""
    while True:
        some, last = executor.transact(Intent.REPORT, partial(add_up, after))
        totals.merge(some)
        progress(some.customers)
        if last is None:
            break
        after = last
    rows = (CreditRow(in_zone(start, tz), **figures) for start, figures in totals.rows(now))
    return CreditReport(str(by), tz, tuple(rows), units.of(resource), units.of(PRICE))


def _last_erasure(tx: Transaction) -> int | None:
    last = wallets.last_erasure(tx)
    erasing.require_none_under_way(tx, "credit_report")
    return last
