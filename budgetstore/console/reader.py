"""Every read that a page makes. Pages never touch the store, so nothing gets past `Privacy`."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from budgetstore import (
    BudgetStore,
    Event,
    EventKind,
    HoldRecord,
    LimitKind,
    Lot,
    Plan,
    Resources,
    Snapshot,
    Spending,
    Statement,
)
from budgetstore.console.access import Access
from budgetstore.console.display.limits import Declared, Rule
from budgetstore.console.privacy import Privacy, lineage, made_elsewhere
from budgetstore.console.problems import not_found

MOST_STEPS = 200  # the most calls, and events, that are shown for one request id
MOST_RANKED = 10_000  # the most budgets that are read to rank them without hidden resources


class Reader:
    """Paths are as the viewer sees them, and a path of None means all that is in view."""

    def __init__(self, store: BudgetStore, access: Access, under: str | None) -> None:
        self._store, self._access, self._privacy = store, access, Privacy(access)
        self._top = access.budget if access.is_customer else None
        # The budget whose children the front page and the list are about, or None for the roots.
        self.home = self._privacy.shown_path(self._top) if self._top else under

    def _stored(self, path: str | None) -> str | None:
        return self._top if path is None else self._privacy.stored_path(path)

    def _depth_below(self, path: str | None) -> int:
        stored = self._stored(path)
        return 1 if stored is None else stored.count("/") + 2

    @cached_property
    def units(self) -> Resources:
        return self._store.resources()

    def snapshot(self, path: str) -> Snapshot:
        budget = self._store.budget(stored := self._privacy.stored_path(path))
        snapshot, parent = budget.snapshot(), stored.rpartition("/")[0]
        # Under `each_child` even a misspelt name has a snapshot, but only a real one has events.
        is_unused = parent and stored != self._top and not budget.events(limit=1)
        if is_unused and self._store.budget(parent).snapshot().each_child:
            raise not_found("budget")
        return self._privacy.snapshot(snapshot)

    def budgets(
        self,
        parent: str | None,
        *,
        limit: int,
        search: str | None = None,
        fullest_first: bool = False,
        after: str | None = None,
    ) -> list[Snapshot]:
        """The children of `parent` or, with a search, the matches at any depth."""
        read = partial(
            self._store.snapshots,
            budget=self._stored(parent),
            depth=None if search else self._depth_below(parent),
            search=search,
            order="use" if fullest_first else "path",
            after=after and self._stored(after),
        )
        if not fullest_first or self._access.resources is None:
            return [*map(self._privacy.snapshot, read(limit=limit))]
        # The store ranks by hidden resources too, so read on until no later budget could be fuller.
        most = limit
        while True:
            found = read(limit=most)
            shown = filter(_share, map(self._privacy.snapshot, found))
            best = sorted(shown, key=lambda each: (-_share(each), each.path))[:limit]
            is_settled = len(best) == limit and _share(best[-1]) > _share(found[-1])
            if is_settled or len(found) < most or most == MOST_RANKED:
                return best
            most = min(4 * most, MOST_RANKED)

    def suspension(self, budget: Snapshot) -> tuple[str, Event | None] | None:
        """The highest suspended budget in view, from this one up, and the event that did it."""
        if not budget.suspended:
            return None
        above = (path for path in lineage(budget.path)[:-1] if self.snapshot(path).suspended)
        path = next(above, budget.path)
        events = self.events(path, kind=EventKind.BUDGET_SUSPENDED, limit=MOST_STEPS)
        return path, next((event for event in events if event.budget == path), None)

    def lots(self, path: str, resource: str) -> tuple[Lot, ...]:
        """The lots that have something left. They have prices, so never show them to a customer."""
        balance = self._store.budget(self._privacy.stored_path(path)).balance(resource)
        return balance.lots + balance.upcoming

    def limited(self, path: str, plan: str | None, without: Rule | None = None) -> set[str]:
        """The resources, hidden ones too, that a budget would cap with `plan` and its limits."""
        own = self._store.budget(self._privacy.stored_path(path)).limits()
        rules = [(n, r) for n, limits in own.items() for r in map(Rule.of, limits) if r != without]
        rules += [(n, Rule.of(each)) for n, limits in self._plan(plan).items() for each in limits]
        return {name for name, rule in rules if rule.enforced and rule.kind != LimitKind.CONCURRENT}

    def own_limits(self, path: str) -> Mapping[str, list[Declared]]:
        return self._privacy.resources(self._store.budget(self._privacy.stored_path(path)).limits())

    def plan_limits(self, budget: Snapshot) -> Mapping[str, list[Declared]]:
        return self._privacy.resources(self._plan(budget.plan))

    def _plan(self, name: str | None) -> Mapping[str, list[Declared]]:
        return next((each.limits for each in self._store.plans() if each.name == name), {})

    def limits(self, budget: Snapshot) -> dict[tuple[str, Rule], Declared]:
        """The plan's limits with the budget's own laid over them, by resource and rule."""
        layers = self.plan_limits(budget), self.own_limits(budget.path)
        return {(n, Rule.of(each)): each for layer in layers for n in layer for each in layer[n]}

    def plans(self, *, history: bool = False) -> list[Plan]:
        if self._access.is_customer:
            raise not_found("page")
        return [*map(self._privacy.plan, self._store.plans(history=history))]

    def spending(self, path: str | None, *, by: list[str], **options: Any) -> Spending:
        """Grouping by "budget" is by the children of `path`. A tag comes last in `by`."""
        if any(not self._access.shows_tag(each[4:]) for each in by if each.startswith("tag:")):
            raise not_found("tag")
        depth = self._depth_below(path) if "budget" in by else None
        add_up = partial(self._store.spending, budget=self._stored(path))
        if not (self._access.is_customer and by[-1].startswith("tag:")):
            return self._privacy.spending(add_up(by=by, depth=depth, **options))
        # Another tree's call has tags of its own, which are not this customer's to see.
        own = add_up(by=by, also=False, **options)
        dates = {name: each for name, each in options.items() if name not in ("top", "resource")}
        rest = made_elsewhere(*(add_up(by=by[:-1], also=also, **dates) for also in (True, False)))
        return self._privacy.spending(Spending(own.by, own.tz, [*own, *rest], own.resources))

    def statement(
        self, path: str, resource: str, since: datetime, until: datetime, tz: str
    ) -> Statement:
        budget = self._store.budget(self._privacy.stored_path(path))
        if not self._access.shows_resource(resource):
            raise not_found("balance")
        return self._privacy.statement(budget.statement(resource, since=since, until=until, tz=tz))

    def calls(self, path: str | None, *, limit: int, **filters: Any) -> list[HoldRecord]:
        budget = self._stored(path)
        found = self._store.holds(budget=budget, newest_first=True, limit=limit, **filters)
        return [*map(self._privacy.hold, found)]

    def events(self, path: str | None, *, limit: int, **filters: Any) -> list[Event]:
        budget = self._stored(path)
        found = self._store.events(budget=budget, newest_first=True, limit=limit, **filters)
        return [*self._privacy.events(found)]

    def last_index(self) -> int:
        """About how many events the whole store has. Never show it to a customer."""
        return sum(each.commit_index for each in self._store.events(newest_first=True, limit=1))

    def request(self, path: str | None, request_id: str) -> tuple[list[HoldRecord], list[Event]]:
        """The calls and events with this request id, newest first, but for other trees' calls."""
        calls = self.calls(path, request_id=request_id, limit=MOST_STEPS)
        events = self.events(path, request_id=request_id, limit=MOST_STEPS)
        return [call for call in calls if call.request_id], [e for e in events if e.request_id]

    def call(self, hold_id: str) -> HoldRecord:
        hold = self._store.hold(hold_id)
        if not self._privacy.covers(hold.budget):
            raise not_found("call")
        return self._privacy.hold(hold)


def _share(budget: Snapshot) -> float:
    return found[1].share if (found := budget.tightest) else 0
