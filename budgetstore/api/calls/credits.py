"""A budget's calls on its balances."""

from datetime import datetime
from functools import partial

from budgetstore.api.faces import Handle, call
from budgetstore.rules.budgets.credits import Credit, Revoke
from budgetstore.rules.credits import views
from budgetstore.rules.plans.rewind import Rewind
from budgetstore.values import checks
from budgetstore.values.credits import DEFAULT_PRIORITY, Balance
from budgetstore.values.paths import Place
from budgetstore.values.records import Decision


class CreditCalls(Handle):
    _place: Place

    @call
    def credit(
        self,
        resource: str,
        amount: int,
        *,
        request_id: str,
        expires: datetime | None = None,
        starts: datetime | None = None,
        priority: int = DEFAULT_PRIORITY,
    ) -> Decision:
        """Commit a lot of credit, usable from `starts` until `expires`. It pays any debt first.

        Raises InvalidInputError if the resource has no Allowance here or `expires` has passed, and
        ConflictError if the request id comes again with another resource, amount or priority.
        """
        command = Credit(
            self._place.path,
            resource,
            amount,
            request_id=request_id,
            expires=expires,
            starts=starts,
            priority=priority,
        )
        return self._decide(command)

    @call
    def revoke(self, request_id: str) -> Decision:
        """Commit the removal of the unspent part of a credit or top-up. A repeat is a replay.

        Raises NotFoundError if this budget has had no credit or top-up with that request id.
        """
        return self._decide(Revoke(self._place.path, request_id))

    @call
    def rewind(self) -> Decision:
        """Commit a repair that undoes the resets, expiries and plan moves caused by a fast clock.

        It repairs this budget and its ancestors, taking this store's clock to be right. If nothing
        is dated in the future, it writes nothing.
        """
        return self._decide(Rewind(self._place.path))

    @call
    def balance(self, resource: str) -> Balance:
        """Read this budget's own lots of credit and its debt, ignoring its ancestors' limits.

        Raises InvalidInputError if the resource has never had an Allowance here.
        """
        name = checks.text("resource", resource)
        look = partial(views.balance, place=self._place, resource=name)
        return self._executor.view(self._place.account, look)
