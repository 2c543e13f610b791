"""What a Citus cluster needs beyond its functions. It has no snapshot that spans its nodes.

A transaction that writes on several nodes commits on them one after another, and a node that
crashes meanwhile keeps its part prepared, and locked, until Citus recovers it.
"""

from collections.abc import Collection, Sequence
from time import monotonic

from sqlalchemy import TableClause, column, func, literal_column, select, table
from sqlalchemy.dialects.postgresql import insert

from budgetstore.errors import TransactionError
from budgetstore.models import EARLY_PRUNED_IDS
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.faults import Fault
from budgetstore.storage.rows.tables import Record, Table
from budgetstore.storage.transaction import Intent, Transaction

SLOWER_BY = 30  # times, at worst, for a large write, which a cluster takes one row at a time
# What a worker says when it refuses. After any other error, it may have committed all the same.
_REFUSALS = ("55P03", "40P01", "40001", "23505", "25006", "42501", "42P01", "42703", "42883")

# One connection to each node, so that each has one snapshot and commits its part at once.
_ONE_EACH = "set_config('citus.max_adaptive_executor_pool_size', '1', true)"
_PREPARED = """
    SELECT coalesce(string_agg(DISTINCT virtualtransaction, ' '), '')
    FROM pg_locks JOIN pg_class ON oid = relation
    WHERE pid IS NULL AND starts_with(relname, 'budgetstore_')
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


def fault(tx: Transaction, state: str, cause: BaseException) -> Fault | None:
    """What an error means, where that differs from plain PostgreSQL."""
    if not tx.distributed:
        # A function that was already running when its tables were distributed. The next will do.
        overtaken = state == "0A000" and "could not create distributed plan" in str(cause)
        return Fault.COLLISION if overtaken else None
    if tx.in_doubt and state not in _REFUSALS:
        return Fault.UNSURE
    # All that Citus says when a LOCK TABLE times out on a worker.
    return Fault.LOCKED if "connection marked as essential" in str(cause) else None


def begin(tx: Transaction, settings: dict[str, str]) -> None:
    known, tx.database.distributed = tx.database.distributed, True
    if tx.intent is Intent.REPORT and not known:
        raise faults.TransientError("the report has to begin again, as one on a cluster")
    if tx.intent.writes:
        [(durability, _)] = tx.run(f"SELECT current_setting('synchronous_commit'), {_ONE_EACH}")
        settings = {**settings, "synchronous_commit": durability}
    set_everywhere(tx, settings)
    if tx.intent is Intent.SNAPSHOT:
        _take_snapshots(tx)


def set_everywhere(tx: Transaction, settings: dict[str, str]) -> None:
    """Only a SET LOCAL statement reaches the workers. The values are ours or the server's."""
    statements = "".join(f"SET LOCAL {name} = '{value}'; " for name, value in settings.items())
    tx.run(
        "DO $$DECLARE theirs text := current_setting('citus.propagate_set_commands'); BEGIN "
        f"PERFORM set_config('citus.propagate_set_commands', 'local', true); {statements}"
        "PERFORM set_config('citus.propagate_set_commands', theirs, true); END$$"
    )


def is_shared(tx: Transaction, account: str) -> bool:
    """Whether another account may have holds that count against this one."""
    return _noted(tx, account, "shared") is not False


def index_reached(tx: Transaction, accounts: Collection[str]) -> int:
    """Not the highest anywhere, which may come from a node whose clock is ahead."""
    floor = tx.connection.execute(select(_fence(tx).c.index_floor)).scalar() or 0
    return min(_noted(tx, account, "last_index") or floor for account in accounts)


def _noted(tx: Transaction, account: str, name: str) -> int | None:
    t = tx.repository.tables
    c = table(t.accounts.name, column("account"), column(name), schema=t.schema).c
    return tx.connection.execute(select(c[name]).where(c.account == account)).scalar()


def _fence(tx: Transaction) -> TableClause:
    t = tx.repository.tables
    return table(t.fence.name, column("index_floor"), schema=t.schema)


def continue_above(tx: Transaction, namespace: str, index: int) -> None:
    """The rows have come from outside, so also work out what a write would have noted."""
    tx.connection.execute(_fence(tx).update().values(index_floor=index))
    tx.connection.execute(select(literal_column(f"{namespace}budgetstore_mark_shared()")))


def copy_early_ids(tx: Transaction, digests: Sequence[Record]) -> None:
    """A digest with no account can belong to any, so every node has to have it."""
    if early := [{"digest": each["digest"]} for each in digests if not each["account"]]:
        copies = table(EARLY_PRUNED_IDS, column("digest"), schema=tx.repository.tables.schema)
        tx.connection.execute(insert(copies).values(early).on_conflict_do_nothing())


def _take_snapshots(tx: Transaction) -> None:
    """Start every node's snapshot while no commit is on its way across nodes.

    Such a commit locks the coordinator's own, empty, tables until it has finished. A call on one
    account does not, and carries on.
    """
    t = tx.repository.tables
    tx.run(
        f"SELECT {_ONE_EACH}, "
        # The coordinator's own snapshot is already too old.
        "set_config('citus.enable_local_execution', 'off', true), "
        "set_config('citus.enable_ddl_propagation', 'off', true)"
    )
    # Kept, since a shard that moved would be missing from its new node's snapshot.
    _hold_still(tx, t.checkpoints)
    tx.run("SAVEPOINT budgetstore_cut")
    _hold_still(tx, t.fence, t.journal, t.accounts)
    await_commits(tx)
    for key in (t.fence.c.id, t.accounts.c.account):
        tx.connection.execute(select(func.max(key)))
    tx.run("ROLLBACK TO SAVEPOINT budgetstore_cut")


def _hold_still(tx: Transaction, *tables: Table) -> None:
    name_of = tx.connection.dialect.identifier_preparer.format_table
    tx.run(f"LOCK TABLE {', '.join(name_of(each.clause) for each in tables)} IN SHARE MODE")


def await_commits(tx: Transaction) -> None:
    """Wait until whatever has committed on one node has on all. Raises BusyError otherwise."""
    deadline, unfinished = monotonic() + tx.wait, _prepared(tx)
    while unfinished:
        if monotonic() > deadline:
            raise faults.locked()
        tx.database.sleep(0.005)
        unfinished &= _prepared(tx)


def require_fresh_reads(tx: Transaction) -> None:
    [(isolation,)] = tx.run("SELECT current_setting('transaction_isolation')")
    if isolation != "read committed":
        raise TransactionError(
            f"at {isolation.upper()} a cluster's nodes show different instants, so spending cannot "
            "be added up for a new limit; make this call at READ COMMITTED, or without using()"
        )


def _prepared(tx: Transaction) -> set[tuple[int, str]]:
    answers = tx.run(
        f"SELECT nodeid, success, result FROM run_command_on_all_nodes($${_PREPARED}$$)"
    )
    for _, reached, result in answers:
        if not reached:
            raise faults.TransientError(f"a node of the cluster did not answer: {result}")
    return {(node, each) for node, _, result in answers for each in result.split()}
