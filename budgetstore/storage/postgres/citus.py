"""The repository for tables that are distributed over a Citus cluster.

A cluster has no snapshot that spans its nodes. A transaction that writes on several nodes commits
on them one after another. A node that crashes meanwhile keeps its part prepared, with its locks,
until Citus recovers it.
"""

from collections.abc import Sequence
from time import monotonic

from sqlalchemy import Boolean, Dialect, column, func, literal_column, select, table
from sqlalchemy.dialects.postgresql import insert

from budgetstore.errors import TransactionError
from budgetstore.models import EARLY_PRUNED_IDS
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.faults import Fault
from budgetstore.storage.postgres.repository import PostgresRepository
from budgetstore.storage.rows.tables import Record, Table
from budgetstore.storage.sql_runner import SqlRunner

# The SQLSTATEs with which a worker refuses a write. After any other error it may have committed.
_REFUSALS = ("55P03", "40P01", "40001", "23505", "25006", "42501", "42P01", "42703", "42883")
# With a single connection, each node has one snapshot and commits its whole part at once.
_ONE_CONNECTION_A_NODE = "set_config('citus.max_adaptive_executor_pool_size', '1', true)"
# A lock that no process holds belongs to a prepared transaction.
_PREPARED_ON_OUR_TABLES = """
    SELECT coalesce(string_agg(DISTINCT virtualtransaction, ' '), '')
    FROM pg_locks JOIN pg_class ON oid = relation
    WHERE pid IS NULL AND starts_with(relname, 'budgetstore_')
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


class CitusRepository(PostgresRepository):
    reads_one_instant = False
    ids_are_per_account = True
    # Otherwise a node that had not yet committed the change would admit calls under the old plan.
    plan_changes_pause_calls = True
    # A write on several accounts sends each row to its worker in a command of its own.
    bytes_a_second = PostgresRepository.bytes_a_second // 30

    def __init__(self, dialect: Dialect, schema: str | None) -> None:
        super().__init__(dialect, schema)
        # Distributing adds these columns and this table, so the models do not have them.
        shared = column("shared", Boolean)
        self._accounts = table(self.tables.accounts.name, column("account"), shared, schema=schema)
        self._fence = table(self.tables.fence.name, column("index_floor"), schema=schema)
        self._early_ids = table(EARLY_PRUNED_IDS, column("digest"), schema=schema)

    def begin_on_workers(self, tx: SqlRunner, settings: dict[str, str]) -> None:
        if tx.writes and not tx.joined:
            [(durability, _)] = tx.run(
                f"SELECT current_setting('synchronous_commit'), {_ONE_CONNECTION_A_NODE}"
            )
            settings = {**settings, "synchronous_commit": durability}
        self.set_local(tx, settings)
        if tx.is_snapshot and not tx.joined:
            self._take_snapshots(tx)

    def set_local(self, tx: SqlRunner, settings: dict[str, str]) -> None:
        """Citus passes a SET LOCAL statement on to the workers, but not `set_config`."""
        statements = "".join(f"SET LOCAL {name} = '{value}'; " for name, value in settings.items())
        tx.run(
            "DO $$DECLARE theirs text := current_setting('citus.propagate_set_commands'); BEGIN "
            f"PERFORM set_config('citus.propagate_set_commands', 'local', true); {statements}"
            "PERFORM set_config('citus.propagate_set_commands', theirs, true); END$$"
        )

    def special_fault(self, tx: SqlRunner, sqlstate: str, message: str) -> Fault | None:
        if tx.in_doubt and sqlstate not in _REFUSALS:
            return Fault.UNSURE
        # The call reached a worker that its shard has just left. Inside a transaction that worker
        # cannot pass the call on, but a later attempt is sent to the new worker.
        if "cannot execute a distributed query from a query on a shard" in message:
            return Fault.COLLISION
        # This message is all that Citus reports when a LOCK TABLE times out on a worker.
        return Fault.LOCKED if "connection marked as essential" in message else None

    def home_of(self, tx: SqlRunner, account: str, *, complete: bool) -> str | None:
        # `shared` is true once a write has covered this account and another, and null if unknown.
        c = self._accounts.c
        if tx.connection.scalar(select(c.shared).where(c.account == account)) is False:
            return account
        if complete:
            _require_read_committed(tx)
            _await_prepared_commits(tx)
        return None

    def continue_above(self, tx: SqlRunner, index: int) -> None:
        """After an import, have new indexes start above `index`, and set each account's `shared`.

        That flag says whether other accounts may have holds that count against the account.
        """
        tx.connection.execute(self._fence.update().values(index_floor=index))
        tx.connection.execute(select(literal_column(f"{self._namespace}budgetstore_mark_shared()")))

    def put(self, tx: SqlRunner, table: Table, records: Sequence[Record], *only: str) -> None:
        super().put(tx, table, records, *only)
        if table is self.tables.pruned_ids:
            # A digest with no account may match a call on any account, so every node needs a copy.
            early = [{"digest": each["digest"]} for each in records if not each["account"]]
            if early:
                adding = insert(self._early_ids).values(early)
                tx.connection.execute(adding.on_conflict_do_nothing())

    def _take_snapshots(self, tx: SqlRunner) -> None:
        """Start every node's snapshot while no commit has reached only some of its nodes.

        A write on several accounts locks the coordinator's own (empty) tables until it has
        committed everywhere, so locking those tables waits for it. Calls on one account go on.
        """
        tables, names = self.tables, self.names
        tx.run(
            f"SELECT {_ONE_CONNECTION_A_NODE}, "
            # This statement takes its snapshot before the locks, so the coordinator's copies of
            # the reference tables have to be read through a new connection.
            "set_config('citus.enable_local_execution', 'off', true), "
            "set_config('citus.enable_ddl_propagation', 'off', true)"
        )
        # This lock lasts until the commit, to hold up shard moves. A shard that moved would be
        # missing from its new node's snapshot.
        tx.run(f"LOCK TABLE {names['checkpoints']} IN SHARE MODE")
        tx.run("SAVEPOINT budgetstore_cut")
        tx.run("LOCK TABLE {fence}, {journal}, {accounts} IN SHARE MODE".format_map(names))
        _await_prepared_commits(tx)
        for key in (tables.fence.c.id, tables.accounts.c.account):
            tx.connection.execute(select(func.max(key)))
        tx.run("ROLLBACK TO SAVEPOINT budgetstore_cut")


def _require_read_committed(tx: SqlRunner) -> None:
    [(isolation,)] = tx.run("SELECT current_setting('transaction_isolation')")
    if isolation != "read committed":
        raise TransactionError(
            f"at {isolation.upper()} a cluster's nodes show different instants, so spending cannot "
            "be added up for a new limit; make this call at READ COMMITTED, or without using()"
        )


def _await_prepared_commits(tx: SqlRunner) -> None:
    """Wait for the transactions that are now prepared on any node to end, or raise BusyError."""
    deadline, unfinished = monotonic() + tx.wait, _prepared_transactions(tx)
    while unfinished:
        if monotonic() > deadline:
            raise faults.locked()
        tx.sleep(0.005)
        unfinished &= _prepared_transactions(tx)


def _prepared_transactions(tx: SqlRunner) -> set[tuple[int, str]]:
    on_every_node = f"run_command_on_all_nodes($${_PREPARED_ON_OUR_TABLES}$$)"
    answers = tx.run(f"SELECT nodeid, success, result FROM {on_every_node}")
    for _, reached, result in answers:
        if not reached:
            raise faults.TransientError(f"a node of the cluster did not answer: {result}")
    return {(node, each) for node, _, result in answers for each in result.split()}
