"""Reads of the store and of a subtree. They hold nothing, and only `follow` commits anything."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Literal

from budgetstore.api.faces import Handle, call
from budgetstore.api.hold import read_hold
from budgetstore.errors import InvalidInputError
from budgetstore.operations import follow
from budgetstore.operations.files_and_progress import Progress, checked_progress
from budgetstore.operations.reports import ranking, snapshots, spending
from budgetstore.operations.reports.report import Spending
from budgetstore.operations.statements.credit_report import CreditReport, credit_report
from budgetstore.rules import views
from budgetstore.storage.queries import listing
from budgetstore.storage.queries.paging import Scope
from budgetstore.storage.transaction import Intent
from budgetstore.values import checks
from budgetstore.values.calendars import zone_name
from budgetstore.values.grants import Grant
from budgetstore.values.groupings import (
    EVERYTHING,
    Selection,
    checked_grouping,
    checked_range,
    checked_selection,
    checked_top,
)
from budgetstore.values.paths import BudgetRef, Place, checked_place
from budgetstore.values.records import Event, HoldRecord, Page, Snapshot, Usage
from budgetstore.values.searches import checked_search
from budgetstore.vocabulary import Disposition, EventKind
from budgetstore.work.executor import Executor

PAGE = 1_000  # the default number of items in a page


class ReadCalls(Handle):
    @call
    def usage(self, grant: Grant) -> Usage | None:
        """Read a grant's counters, or None if no request on the grant was ever admitted."""
        terms = checks.instance("grant", grant, Grant).terms
        usage = self._executor.view(
            terms.account, lambda ledger: ledger.grant(terms.account).exact()
        )
        return views.usage_record(terms, usage)

    @call
    def hold(self, hold_id: str) -> HoldRecord:
        """Read a hold's current state. Raises NotFoundError, or HistoryPrunedError once pruned."""
        return views.hold_record(read_hold(self._executor, hold_id))

    @call
    def usages(
        self, *, capability_id: str | None = None, after: Usage | None = None, limit: int = PAGE
    ) -> list[Usage]:
        """Read a page of grants' counters, by capability id and index, starting after `after`."""
        named = None if capability_id is None else checks.text("capability_id", capability_id)
        start = None if after is None else checks.instance("after", after, Usage)
        size = checks.page_size(limit)
        return self._executor.transact(
            Intent.LIST, lambda tx, _: listing.usages(tx, named, start, size)
        )

    @call
    def snapshots(
        self,
        *,
        budget: BudgetRef | None = None,
        depth: int | None = None,
        search: str | None = None,
        order: Literal["path", "use"] = "path",
        after: str | None = None,
        limit: int = PAGE,
    ) -> list[Snapshot]:
        """Read a snapshot of `budget` and each budget below it, or by default of every budget.

        `depth` keeps the budgets at that depth, where a root's is 1. `search` keeps those whose
        own name contains that text, in any case. By "path", parents come before their children,
        and a page starts after the path `after`. By "use", the fullest `tightest` limit is first,
        and unused and cancelled budgets are left out. Raises NotFoundError for an unknown budget.
        """
        chosen, size = checked_search(budget, depth, search), checks.page_size(limit)
        start = None if after is None else checked_place("after", after)
        by_use = checks.choice("order", order, "path", "use") == "use"
        if by_use and start:
            raise InvalidInputError("after", 'needs order="path"; for more by use, raise the limit')
        self._require_budget(chosen.top)
        if by_use:
            return ranking.fullest(self._executor, chosen, size)
        return snapshots.snapshots(self._executor, chosen, start, size)

    @call
    def holds(
        self,
        *,
        grant: Grant | None = None,
        capability_id: str | None = None,
        budget: BudgetRef | None = None,
        request_id: str | None = None,
        disposition: str | None = None,
        tags: Mapping[str, str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        newest_first: bool = False,
        after: int = 0,
        limit: int = PAGE,
    ) -> list[HoldRecord]:
        """Read a page of holds in order of commit index, starting after the index `after`.

        `budget` matches holds on that budget or below it, also when named in `also`. `since` and
        `until` apply to the time of admission. `request_id` finds each attempt of that request.
        Raises NotFoundError for an unknown budget.
        """
        state = (
            None if disposition is None else checks.word("disposition", disposition, Disposition)
        )
        selection = checked_selection(capability_id, budget, tags, since, until)
        scope = _checked_scope(grant, selection, request_id, after, limit, newest_first)
        self._require_budget(selection.place)
        return _holds(self._executor, scope, state)

    @call
    def events(
        self,
        *,
        grant: Grant | None = None,
        capability_id: str | None = None,
        budget: BudgetRef | None = None,
        request_id: str | None = None,
        hold_id: str | None = None,
        kind: str | None = None,
        allowed: bool | None = None,
        among: Iterable[int] | None = None,
        tags: Mapping[str, str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        newest_first: bool = False,
        after: int = 0,
        limit: int = PAGE,
    ) -> list[Event]:
        """Read a page of events by commit index. To miss none while others write, use `follow`.

        The filters and errors are as for `holds`, but `since` and `until` apply to when an event
        was recorded. `among` selects certain commit indexes, such as those of a `follow` page.
        `request_id` also finds refusals, and a credit, top-up, revoke or `free`.
        """
        filters = (
            None if hold_id is None else checks.identifier("hold_id", hold_id),
            None if kind is None else checks.word("kind", kind, EventKind),
            None if allowed is None else checks.instance("allowed", allowed, bool),
            None if among is None else _indexes(among),
        )
        selection = checked_selection(capability_id, budget, tags, since, until)
        scope = _checked_scope(grant, selection, request_id, after, limit, newest_first)
        self._require_budget(selection.place)
        return self._executor.transact(
            Intent.LIST, lambda tx, fence: listing.events(tx, scope, *filters, fence.units)
        )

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
        top: int | None = None,
        resource: str | None = None,
        also: bool = True,
    ) -> Spending:
        """Add up calls, refusals and charges, dating each by its admission. It writes nothing.

        `by` takes "hour", "day", "week", "month", "budget", "grant" and "tag:KEY". `top` keeps only
        the rows of those that spent most of `resource`, largest first. `also=False` leaves out
        calls that only named `budget` in `also`. Raises NotFoundError, HistoryPrunedError if the
        range reaches pruned history, or InvalidInputError if the report would have too many rows.
        """
        selection = checked_selection(capability_id, budget, tags, since, until, also)
        grouping = checked_grouping(by, tz, depth)
        largest = checked_top(top, resource, grouping)
        self._require_budget(selection.place)
        return spending.spending(self._executor, selection, grouping, largest)

    @call
    def credit_report(
        self,
        resource: str,
        *,
        by: str = "month",
        since: datetime | None = None,
        until: datetime | None = None,
        tz: str = "UTC",
        progress: Progress | None = None,
    ) -> CreditReport:
        """Add up every budget's statement, with revenue earned and deferred. It writes nothing.

        `by` is "day", "week", "month", "quarter" or "year". `progress` is told how many more
        balances were read. Raises BusyError if a budget is being erased.
        """
        name, per = checks.text("resource", resource), checks.text("by", by)
        (start, end), zone = checked_range(since, until), zone_name(tz) or "UTC"
        tell = checked_progress(progress)
        return credit_report(self._executor, name, per, start, end, zone, tell)

    @call
    def follow(self, cursor: str | None = None, limit: int = PAGE) -> Page:
        """Return the events after `cursor`, and the cursor to store for next time.

        No event is missed or repeated, and each grant's or tree's events are in order. Commits a
        position for each new event. Raises HistoryPrunedError if unread events have been pruned.
        """
        return follow.follow(self._executor, cursor, checks.page_size(limit))


class BudgetJournalCalls(Handle):
    """A budget's short forms of the store's listings."""

    _place: Place

    @call
    def holds(
        self,
        *,
        request_id: str | None = None,
        newest_first: bool = False,
        after: int = 0,
        limit: int = PAGE,
    ) -> list[HoldRecord]:
        """`store.holds` for this budget, all below it, and calls that named them in `also`."""
        scope = self._scope(request_id, after, limit, newest_first)
        return _holds(self._executor, scope, None)

    @call
    def events(
        self,
        *,
        request_id: str | None = None,
        newest_first: bool = False,
        after: int = 0,
        limit: int = PAGE,
    ) -> list[Event]:
        """`store.events` for this budget, all below it, and calls that named them in `also`."""
        scope = self._scope(request_id, after, limit, newest_first)
        return self._executor.transact(
            Intent.LIST,
            lambda tx, fence: listing.events(tx, scope, None, None, None, None, fence.units),
        )

    def _scope(self, request_id: str | None, after: int, limit: int, newest_first: bool) -> Scope:
        selection = replace(EVERYTHING, place=self._place)
        scope = _checked_scope(None, selection, request_id, after, limit, newest_first)
        self._require_budget(self._place)
        return scope


def _holds(executor: Executor, scope: Scope, state: Disposition | None) -> list[HoldRecord]:
    found = executor.transact(Intent.LIST, lambda tx, _: listing.holds(tx, scope, state))
    return [*map(views.hold_record, found)]


def _checked_scope(
    grant: Grant | None,
    selection: Selection,
    request_id: str | None,
    after: int,
    limit: int,
    newest_first: bool,
) -> Scope:
    grant_index = None
    if grant is not None:
        if selection.capability_id is not None:
            raise InvalidInputError("capability_id", "cannot be combined with grant")
        _, capability_id, grant_index, *_ = checks.instance("grant", grant, Grant).terms
        selection = replace(selection, capability_id=capability_id)
    return Scope(
        selection,
        grant_index,
        checks.amount("after", after),
        checks.page_size(limit),
        checks.instance("newest_first", newest_first, bool),
        None if request_id is None else checks.text("request_id", request_id),
    )


def _indexes(among: Iterable[int]) -> list[int]:
    return [checks.amount("among", each) for each in checks.items("among", among, checks.MAX_PAGE)]
