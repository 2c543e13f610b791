"""Migrating the schema, and checking it."""

from contextlib import suppress

from budgetstore import migrations
from budgetstore.errors import BusyError, SchemaError
from budgetstore.migrations.functions import has_newest_functions
from budgetstore.models import REVISION
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks
from budgetstore.work.executor import Executor
from budgetstore.work.identity import require_schema

# Replicas queue behind whichever is migrating, and building an index can take minutes.
_MIGRATION_TIMEOUT = 600.0


def migrate(executor: Executor, *, distribute: bool) -> None:
    executor.require_unjoined("migrate", "budgetstore.migrations.upgrade(connection) is for that")
    checks.instance("distribute", distribute, bool)
    database = executor.context.database
    upgrade = executor.runtime.offload(lambda: migrations.upgrade)  # this imports Alembic, slowly

    def run(tx: Transaction) -> None:
        tx.allow_pauses()
        upgrade(tx.connection, schema=database.schema)
        if distribute:
            migrations.distribute(tx.connection, schema=database.schema)

    if database.repository.single_writer:
        with suppress(BusyError):  # migrate anyway if other connections keep WAL mode from starting
            executor.transact_unfenced(Intent.READ, lambda tx: tx.stop_readers_blocking())
    executor.transact_unfenced(Intent.WRITE, run, timeout=_MIGRATION_TIMEOUT)


def check(executor: Executor) -> None:
    def run(tx: Transaction) -> None:
        fence = tx.repository.fence(tx)
        require_schema(fence)
        # This version cannot know which functions a later revision should have.
        if fence.revision == REVISION and not has_newest_functions(tx.connection, schema):
            raise SchemaError(
                "budgetstore's functions are missing or name another schema, as after a restore of "
                "the tables alone or a rename; run `budgetstore migrate`, or call store.migrate()"
            )

    schema = executor.context.database.schema
    executor.transact_unfenced(Intent.READ, run)
