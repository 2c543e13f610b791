"""Migrating the schema, and checking it."""

from contextlib import suppress

from budgetstore import migrations
from budgetstore.errors import BusyError
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks
from budgetstore.work.executor import Executor
from budgetstore.work.identity import require_schema

# Replicas queue behind whichever is migrating, and building an index can take minutes.
_PATIENCE = 600.0


def migrate(executor: Executor, *, distribute: bool) -> None:
    executor.require_unjoined("migrate", "budgetstore.migrations.upgrade(connection) is for that")
    checks.instance("distribute", distribute, bool)
    database = executor.context.database
    upgrade = executor.runtime.offload(lambda: migrations.upgrade)  # imports Alembic

    def run(tx: Transaction) -> None:
        tx.allow_pauses()
        upgrade(tx.connection, schema=database.schema)
        if distribute:
            migrations.distribute(tx.connection, schema=database.schema)

    if database.backend.repository.single_writer:
        with suppress(BusyError):  # a later call's BusyError says how to try again
            executor.transact_unfenced(Intent.READ, lambda tx: tx.stop_readers_blocking())
    executor.transact_unfenced(Intent.WRITE, run, timeout=_PATIENCE)


def check(executor: Executor) -> None:
    executor.transact_unfenced(Intent.READ, lambda tx: require_schema(tx.repository.fence(tx)))
