"""Spending reports, on the store and on a budget."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial

from budgetstore.api.faces import Handle, call
from budgetstore.operations.reports import spending
from budgetstore.operations.reports.report import Spending
from budgetstore.rules import views
from budgetstore.values.groupings import Grouping, Selection, checked_grouping, checked_selection
from budgetstore.values.paths import BudgetRef, Place


class Selecting(Handle):
    def _require_budget(self, selection: Selection) -> None:
        if place := selection.place:
            self._executor.view(place.account, partial(views.require_budget, place=place))

    def _report(self, selection: Selection, grouping: Grouping) -> Spending:
        self._require_budget(selection)
        return spending.spending(self._executor, selection, grouping)


class StoreReportCalls(Selecting):
    @call
    def spending(
        self,
        *,
        by: str | Iterable[str] = (),
        budget: BudgetRef | None = None,
        capability_id: str | None = None,
        tags: Mapping[str, str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        tz: str = "UTC",
        depth: int | None = None,
    ) -> Spending:
        """Add up calls, refusals and charges, dating each by its admission. It writes nothing.

        `by` takes "hour", "day", "week", "month", "budget", "grant" and "tag:KEY". Raises
        NotFoundError, HistoryPrunedError if the range reaches pruned history, or
        InvalidInputError if the report would have too many rows.
        """
        selection = checked_selection(capability_id, budget, tags, since, until)
        return self._report(selection, checked_grouping(by, tz, depth))


class BudgetReportCalls(Selecting):
    _place: Place

    @call
    def spending(
        self,
        *,
        by: str | Iterable[str] = (),
        capability_id: str | None = None,
        tags: Mapping[str, str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        tz: str = "UTC",
        depth: int | None = None,
    ) -> Spending:
        """`store.spending` for this budget, all below it, and calls that named them in `also`.

        It writes nothing, and raises the same errors.
        """
        selection = checked_selection(capability_id, self, tags, since, until)
        return self._report(selection, checked_grouping(by, tz, depth))
