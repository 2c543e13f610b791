"""The store's calls for deploys and operators."""

from datetime import datetime

from budgetstore.api.faces import Handle, call
from budgetstore.operations import fencing, plans, resources, schema
from budgetstore.operations.audit import verifying
from budgetstore.operations.files_and_progress import File, Progress, checked_progress
from budgetstore.operations.retention import pruning
from budgetstore.operations.transfer import exporting, importing
from budgetstore.rules.plans.creation import IfExists
from budgetstore.values import checks
from budgetstore.values.grants import Authority
from budgetstore.values.limits import Limits
from budgetstore.values.records import Plan, Pruned, Verification
from budgetstore.values.units import Resource, Resources


class OperatorCalls(Handle):
    @call
    def migrate(self, *, distribute: bool = False) -> None:
        """Commit any schema upgrade that is due. Any number of replicas may call it at once.

        `distribute` also spreads the tables over a Citus cluster, and raises SchemaError if it
        cannot. Raises SchemaTooNewError if a later release has migrated past this one.
        """
        schema.migrate(self._executor, distribute=distribute)

    @call
    def check(self) -> None:
        """Raise SchemaError unless this version of the library can use the schema."""
        schema.check(self._executor)

    @call
    def define_plan(self, name: str, limits: Limits, *, each_child: str | None = None) -> Plan:
        """Commit a new plan, or replace a whole plan. Budgets on it change at their next call.

        An unchanged plan writes nothing. Raises NotFoundError if `each_child` names no plan.
        """
        return plans.define(self._executor, name, limits, each_child)

    @call
    def plans(self, *, history: bool = False) -> list[Plan]:
        """Read the latest revision of each plan, by name, or with `history` every revision."""
        return plans.listed(self._executor, history=checks.instance("history", history, bool))

    @call
    def define_resource(
        self,
        name: str,
        *,
        decimals: int,
        currency: str | None = None,
        if_exists: IfExists = "verify",
    ) -> Resource:
        """Commit how a resource's amounts are shown and typed. Returns the definition that stands.

        No stored amount changes, and an unchanged definition writes nothing. If the resource is
        defined otherwise, `if_exists="verify"` raises ConflictError, "keep" leaves it as it is, and
        "update" replaces it, which changes what every stored amount means.
        """
        return resources.define(self._executor, name, Resource(decimals, currency), if_exists)

    @call
    def resources(self) -> Resources:
        """Read the defined resources."""
        return resources.listed(self._executor)

    @call
    def claim(self, owner_id: str, *, force: bool = False) -> Authority:
        """Commit a claim that makes this store the database's owner. Others then get FencedError.

        Raises FencedError if the database is already claimed, unless `force` takes it over.
        """
        return fencing.claim(self._executor, checks.text("owner_id", owner_id), force=force)

    @call
    def unclaim(self) -> None:
        """Commit the end of this store's claim. Any store may then settle the open holds.

        Raises FencedError unless this store is the owner.
        """
        fencing.unclaim(self._executor)

    @call
    def verify(self, *, progress: Progress | None = None) -> Verification:
        """Rebuild every hold and counter from the journal, and compare them with the stored rows.

        Commits nothing, and returns any differences. Raises TransactionError on a joined handle.
        """
        return verifying.verify(self._executor, checked_progress(progress))

    @call
    def export_to(self, file: File, *, progress: Progress | None = None) -> int:
        """Write a consistent copy of the database as JSON Lines, and count the events written.

        Commits nothing. Raises TransactionError on a joined handle.
        """
        return exporting.export(self._executor, file, checked_progress(progress))

    @call
    def import_from(self, file: File, *, progress: Progress | None = None) -> int:
        """Commit a whole export into an empty database, and count the events added.

        Importing it again adds none. Raises InvalidExportError, with the line, for a bad file
        and ConflictError for a database that holds other data. Either way nothing is written.
        """
        return importing.restore(self._executor, file, checked_progress(progress))

    @call
    def prune(self, before: datetime, *, progress: Progress | None = None) -> Pruned:
        """Remove holds settled, and refusals made, before this time, committing batch by batch.

        Balances do not change, a limit set later still counts the pruned calls, and a pruned
        request id is never charged again. Raises TransactionError on a joined handle.
        """
        return pruning.prune(
            self._executor, checks.instant("before", before), checked_progress(progress)
        )
