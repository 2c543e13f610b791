"""One budget's statement, and its balance in the past."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate

from budgetstore.errors import InvalidInputError
from budgetstore.operations.files_and_progress import File
from budgetstore.operations.reports import spreadsheets
from budgetstore.operations.statements import reading
from budgetstore.rules.core.state import Fence
from budgetstore.rules.credits import rewinding
from budgetstore.rules.statements import lines, past
from budgetstore.rules.statements.periods import Periods
from budgetstore.rules.statements.usage import Usage
from budgetstore.storage.queries import wallets
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values.calendars import in_zone
from budgetstore.values.credits import Balance
from budgetstore.values.instants import to_datetime
from budgetstore.values.paths import Place
from budgetstore.values.units import Resource
from budgetstore.vocabulary import LineKind, Period
from budgetstore.work.executor import Executor


@dataclass(frozen=True, slots=True)
class StatementLine:
    """One change to a balance. `amount` is signed, and `balance` is what it left.

    `request_id` is that of a credit or a refunded call. `at` is in the statement's time zone.
    """

    at: datetime
    kind: LineKind
    amount: int
    balance: int
    request_id: str | None = None
    actor: str | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Statement:
    """How a balance went from `opening` to `closing`. It is the lots less debt, ignoring holds.

    `unit` is the resource's definition when the statement was read, if it had one.
    """

    opening: int
    lines: tuple[StatementLine, ...]
    closing: int
    tz: str
    unit: Resource | None = field(default=None, repr=False, compare=False)

    def to_csv(self, file: File) -> None:
        """Write the lines to a path or a text stream, as `Spending.to_csv` does."""
        spreadsheets.write(file, self._rows)

    def _rows(self) -> Iterator[list[object]]:
        figures, texts = ("amount", "balance"), ("request_id", "actor", "reason")
        yield ["at", "kind", *figures, *texts, *(f"decimal:{n}" for n in figures if self.unit)]
        for line in self.lines:
            amounts = line.amount, line.balance
            written = (spreadsheets.text(getattr(line, name) or "") for name in texts)
            decimals = (spreadsheets.decimal(self.unit, n) for n in amounts if self.unit)
            yield [line.at.isoformat(), line.kind.value, *amounts, *written, *decimals]


def statement(
    executor: Executor, place: Place, resource: str, since: int, until: int, tz: str | None
) -> Statement:
    def read(tx: Transaction, fence: Fence) -> Statement:
        usage, zone = _usage(executor, tx, fence, place, resource, since, until, tz)
        opening, found = lines.lines(usage)
        request_ids = wallets.request_ids(tx, {n for line in found if (n := line.hold_index)})
        balances = [*accumulate((line.amount for line in found), initial=opening)]
        records = (
            StatementLine(
                in_zone(line.at, zone),
                line.kind,
                line.amount,
                balance,
                request_ids.get(line.hold_index or 0, line.request_id),
                line.actor,
                line.reason,
            )
            for line, balance in zip(found, balances[1:], strict=True)
        )
        return Statement(opening, tuple(records), balances[-1], zone, fence.units.of(resource))

    return executor.transact(Intent.REPORT, read)


def past_balance(executor: Executor, place: Place, resource: str, at: int) -> Balance:
    """The balance after all that is dated up to and including `at`."""
    if rewinding.is_ahead(at, executor.context.now()):
        raise InvalidInputError("at", f"is in the future ({to_datetime(at).isoformat()})")

    def read(tx: Transaction, fence: Fence) -> int:
        usage, _ = _usage(executor, tx, fence, place, resource, at + 1, at + 1, "UTC")
        return lines.balance_before(usage)

    net = executor.transact(Intent.REPORT, read)
    return Balance(max(0, net), 0, max(0, -net), (), (), net=net)


def _usage(
    executor: Executor,
    tx: Transaction,
    fence: Fence,
    place: Place,
    resource: str,
    since: int,
    until: int,
    tz: str | None,
) -> tuple[Usage, str]:
    found = reading.pasts(executor.context, tx, [place], resource, since, past.of_customer)
    zone = tz or found[0].tz
    days = Periods(Period.DAY, zone, since, until)
    return reading.usages(tx, found, days, pruned=fence.pruned)[0], zone
