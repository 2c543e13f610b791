"""Every public name. Import them from `budgetstore`, whose `__all__` is made from this module.

`import X as X` is how a module tells type checkers that it exports `X`.
"""

# ruff: noqa: I001 - sorting would give each name a statement of its own

from budgetstore.api.budget import AsyncBudget as AsyncBudget, Budget as Budget
from budgetstore.api.hold import AsyncHold as AsyncHold, Hold as Hold
from budgetstore.api.reaper import AsyncReaper as AsyncReaper, Reaper as Reaper
from budgetstore.api.store import AsyncBudgetStore as AsyncBudgetStore, BudgetStore as BudgetStore
from budgetstore.errors import (
    BudgetCancelledError as BudgetCancelledError,
    BudgetExceededError as BudgetExceededError,
    BudgetOverflowError as BudgetOverflowError,
    BudgetStoreError as BudgetStoreError,
    BudgetSuspendedError as BudgetSuspendedError,
    BusyError as BusyError,
    ChangedRequestError as ChangedRequestError,
    ClockError as ClockError,
    ConflictError as ConflictError,
    DeadlineExceededError as DeadlineExceededError,
    DuplicateRequestError as DuplicateRequestError,
    FencedError as FencedError,
    HistoryPrunedError as HistoryPrunedError,
    HoldExpiredError as HoldExpiredError,
    InvalidExportError as InvalidExportError,
    InvalidInputError as InvalidInputError,
    InvariantError as InvariantError,
    NotFoundError as NotFoundError,
    OutcomeUnknownError as OutcomeUnknownError,
    ReservationExceededError as ReservationExceededError,
    SchemaError as SchemaError,
    SchemaTooNewError as SchemaTooNewError,
    StorageError as StorageError,
    TransactionError as TransactionError,
    UnknownResourceError as UnknownResourceError,
)
from budgetstore.leases.hold import AsyncLeaseHold as AsyncLeaseHold, LeaseHold as LeaseHold
from budgetstore.leases.lease import AsyncLease as AsyncLease, Lease as Lease
from budgetstore.operations.reports.report import Spending as Spending, SpendingRow as SpendingRow
from budgetstore.operations.statements.credit_report import (
    CreditReport as CreditReport,
    CreditRow as CreditRow,
)
from budgetstore.operations.statements.statement import (
    Statement as Statement,
    StatementLine as StatementLine,
)
from budgetstore.rules.budgets.changes import (
    Cancel as Cancel,
    SetLimits as SetLimits,
    TopUp as TopUp,
)
from budgetstore.rules.budgets.credits import Credit as Credit, Revoke as Revoke
from budgetstore.rules.budgets.freeing import Free as Free
from budgetstore.rules.holds.admission import (
    Authorize as Authorize,
    Consume as Consume,
    Grow as Grow,
    Reserve as Reserve,
    Spend as Spend,
    SpendGrant as SpendGrant,
)
from budgetstore.rules.holds.overage import Overage as Overage
from budgetstore.rules.holds.recording import Record as Record
from budgetstore.rules.holds.settlement import (
    Commit as Commit,
    Correct as Correct,
    Reconcile as Reconcile,
)
from budgetstore.rules.holds.transitions import (
    CancelBeforeDispatch as CancelBeforeDispatch,
    Capture as Capture,
    Extend as Extend,
    MarkReserved as MarkReserved,
    Release as Release,
    Reverse as Reverse,
)
from budgetstore.rules.ledger.command import Command as Command
from budgetstore.rules.plans.commands import (
    Resume as Resume,
    Rewind as Rewind,
    Suspend as Suspend,
)
from budgetstore.rules.plans.moving import SetPlan as SetPlan, SetSeats as SetSeats
from budgetstore.rules.plans.creation import CreateBudget as CreateBudget
from budgetstore.values.checks import Amounts as Amounts, Duration as Duration
from budgetstore.values.credits import Allowance as Allowance, Balance as Balance, Lot as Lot
from budgetstore.values.grants import Authority as Authority, Grant as Grant
from budgetstore.values.limits import Concurrent as Concurrent, Limit as Limit, Limits as Limits
from budgetstore.values.money import usd as usd
from budgetstore.values.records import (
    Decision as Decision,
    Denial as Denial,
    Event as Event,
    HoldRecord as HoldRecord,
    Page as Page,
    Plan as Plan,
    Pruned as Pruned,
    Reaped as Reaped,
    ResourceSnapshot as ResourceSnapshot,
    Snapshot as Snapshot,
    Usage as Usage,
    Verification as Verification,
    Window as Window,
)
from budgetstore.values.units import Resource as Resource, Resources as Resources
from budgetstore.vocabulary import (
    AuthorityProfile as AuthorityProfile,
    Disposition as Disposition,
    EventKind as EventKind,
    GuaranteeLevel as GuaranteeLevel,
    InvocationState as InvocationState,
    LimitKind as LimitKind,
    LineKind as LineKind,
    MeteringProfile as MeteringProfile,
    MonetaryState as MonetaryState,
    Per as Per,
    Period as Period,
    Reason as Reason,
)
